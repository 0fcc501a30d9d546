//! Does what a helper and a server do with this crate, with neither.

use retry_merge::{Items, Part, Patch, Views, cached, json, merge};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_slice, from_value, json};

#[derive(Serialize, Deserialize)]
struct Object<Body> {
    metadata: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Body>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Body>,
}

/// The end of a write.
#[derive(Debug)]
pub struct Written {
    /// The spec or the status as it is now stored, or the refusal.
    pub result: Result<Value, String>,
    pub requests: usize,
}

/// Has `change` change a spec or a status that is stored as `body`.
pub fn write<Body: Serialize + DeserializeOwned>(
    body: &Value,
    part: Part,
    is_cached: bool,
    change: impl Fn(&mut Body),
) -> Written {
    write_as(None, body, part, is_cached, change)
}

/// As [`write`], with `match_items`. This server has no defaults.
pub fn write_as<Body: Serialize + DeserializeOwned>(
    meaning: Option<Items>,
    body: &Value,
    part: Part,
    is_cached: bool,
    change: impl Fn(&mut Body),
) -> Written {
    let key = if part == Part::Status { "status" } else { "spec" };
    let stored = json!({"metadata": {"resourceVersion": "1"}, key: body});
    let edit = || {
        let mut object = Object::<Body>::deserialize(&stored).unwrap();
        let before = json::of(&object).unwrap();
        change(object.spec.as_mut().or(object.status.as_mut()).unwrap());
        (before, json::of(&object).unwrap())
    };
    let mut requests = 0;
    let mut send = |patch: Patch| {
        let (kind, text) = (patch.content_type(), patch.into_body());
        requests += 1;
        apply(stored.clone(), kind, from_slice(&text).unwrap()).map(|mut it| it[key].take())
    };

    if is_cached {
        let (before, after) = edit();
        if let Some(body) = cached::patch::<Object<Body>>(&before, &after, part).and_then(&mut send)
        {
            return Written { result: Ok(body), requests };
        }
    }
    let (before, after) = &edit();
    let meaning = &mut meaning.into();
    let confirmed = loop {
        let merged = merge::<Object<Body>>(Views { stored: &stored, before, after }, part, meaning);
        let confirmed = merged.and_then(|merged| {
            let mut replies = Vec::new();
            while let Some(trial) = merged.next_trial(&stored, &replies) {
                replies.push(trial);
            }
            merged.confirmed(&stored, &replies, meaning)
        });
        if let Some(confirmed) = confirmed.transpose() {
            break confirmed;
        }
    };
    let result = match confirmed {
        Ok(merged) if merged == stored => Ok(body.clone()),
        Ok(merged) => Ok(send(Patch::between(&stored, &merged, "1")).expect("the patch applies")),
        Err(refusal) => Err(refusal.to_string()),
    };
    Written { result, requests: requests + 1 }
}

/// What `change` stores, or the refusal. A cached copy must give the same.
pub fn stores<Body>(stored: &Value, change: impl Fn(&mut Body)) -> Result<Value, String>
where
    Body: Serialize + DeserializeOwned,
{
    let [read, cached] = [false, true].map(|it| write(stored, Part::Object, it, &change).result);
    assert_eq!(read, cached);
    read
}

/// What `change` stores with `match_items`, or the refusal.
pub fn stores_as<Body>(
    meaning: Items,
    stored: &Value,
    change: impl Fn(&mut Body),
) -> Result<Value, String>
where
    Body: Serialize + DeserializeOwned,
{
    write_as(Some(meaning), stored, Part::Object, false, change).result
}

/// `None` if a JSON patch fails. To the server's `test`, an absent field of an object is `null`.
pub fn apply(mut object: Value, kind: &str, patch: Value) -> Option<Value> {
    if kind == "application/merge-patch+json" {
        json_patch::merge(&mut object, &patch);
        return Some(object);
    }
    for operation in from_value::<Vec<json_patch::PatchOperation>>(patch).unwrap() {
        if let json_patch::PatchOperation::Test(test) = &operation {
            let parent = test.path.parent().and_then(|it| object.pointer(it.as_str()));
            if test.value.is_null()
                && parent.is_some_and(Value::is_object)
                && object.pointer(test.path.as_str()).is_none()
            {
                continue;
            }
        }
        json_patch::patch(&mut object, &[operation]).ok()?;
    }
    Some(object)
}
