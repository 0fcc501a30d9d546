//! The request that turns the stored object into the merged one, and only while it is current.

use serde_json::{Map, Value, json};

use crate::go_json;
use crate::json::{has_null_field, keys_of_both, pointer};

/// The body of a `PATCH`.
pub struct Patch(Kind);

enum Kind {
    /// RFC 7386.
    Merge(Value),
    /// RFC 6902.
    Json(Vec<Operation>),
}

/// Each has a JSON pointer.
pub(crate) enum Operation {
    Test(String, Value),
    Add(String, Value),
    Remove(String),
}

impl Patch {
    pub(crate) const VERSION: &str = "/metadata/resourceVersion";

    /// A merge patch if one can say it. Either kind gets a 409 unless `version` is the stored one.
    pub fn between(stored: &Value, merged: &Value, version: &str) -> Self {
        if let Some(mut patch) = merge_patch(stored, merged) {
            patch["metadata"]["resourceVersion"] = version.into();
            return Self(Kind::Merge(patch));
        }
        // These apply to any object, so a lost race is never the 422 of a path that has gone.
        let mut operations = Vec::new();
        for key in keys_of_both(stored, merged).filter(|key| stored.get(key) != merged.get(key)) {
            operations.push(Operation::Add(pointer("", key), merged[key].clone()));
            if merged.get(key).is_none() {
                operations.push(Operation::Remove(pointer("", key)));
            }
        }
        Self::at_version(operations, version)
    }

    pub(crate) fn at_version(mut operations: Vec<Operation>, version: &str) -> Self {
        operations.push(Operation::Add(Self::VERSION.to_owned(), version.into()));
        Self(Kind::Json(operations))
    }

    /// The request's `Content-Type`.
    pub fn content_type(&self) -> &'static str {
        match self.0 {
            Kind::Merge(_) => "application/merge-patch+json",
            Kind::Json(_) => "application/json-patch+json",
        }
    }

    /// The request's body.
    pub fn into_body(self) -> Vec<u8> {
        match self.0 {
            Kind::Merge(patch) => patch.to_string(),
            Kind::Json(operations) => {
                let operations: Vec<_> = operations.into_iter().map(Operation::into_text).collect();
                format!("[{}]", operations.join(","))
            }
        }
        .into_bytes()
    }
}

impl Operation {
    fn into_text(self) -> String {
        let with = |op, path, value| -> Value {
            [("op", json!(op)), ("path", Value::String(path)), ("value", value)]
                .into_iter()
                .collect()
        };
        match self {
            // The server compares bytes, with what it has just written itself.
            Self::Test(path, value) => go_json::to_string(&with("test", path, value)),
            Self::Add(path, value) => with("add", path, value).to_string(),
            Self::Remove(path) => json!({"op": "remove", "path": path}).to_string(),
        }
    }
}

/// `None` if it would have to carry a `null` field, which the server drops, even inside a list.
fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    if !(old.is_object() && new.is_object()) {
        return (!new.is_null() && !has_null_field(new)).then(|| new.clone());
    }
    let changed = keys_of_both(old, new).filter(|key| old.get(key) != new.get(key));
    let fields = changed.map(|key| {
        let patch = new.get(key).map_or(Some(Value::Null), |new| merge_patch(&old[key], new))?;
        Some((key.to_owned(), patch))
    });
    fields.collect::<Option<Map<_, _>>>().map(Value::Object)
}

#[cfg(test)]
mod tests {
    use super::merge_patch;
    use serde_json::json;

    #[test]
    fn only_what_differs_is_sent() {
        let old = json!({"same": 1, "gone": 2, "map": {"a": 1, "b": 2}, "list": [1, 2]});
        let new = json!({"same": 1, "map": {"a": 1, "b": 3}, "list": [1], "empty": {}});
        let patch = json!({"gone": null, "map": {"b": 3}, "list": [1], "empty": {}});
        assert_eq!(merge_patch(&old, &new), Some(patch));
    }

    #[test]
    fn a_merge_patch_cannot_keep_a_null_in_a_list_that_it_changes() {
        let old = json!({"list": [{"a": null}]});
        assert_eq!(merge_patch(&old, &json!({"list": [{"a": null}, {}]})), None);
        assert_eq!(
            merge_patch(&old, &json!({"list": [{"a": null}], "b": 1})),
            Some(json!({"b": 1}))
        );
    }
}
