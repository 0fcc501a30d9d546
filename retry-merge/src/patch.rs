//! The request that turns the stored object into the merged one, and only while it is current.

use serde_json::{Map, Value, json};

use super::json::{keys_of_both, pointer};

pub enum Patch {
    /// RFC 7386.
    Merge(Value),
    /// RFC 6902.
    Json(Vec<Value>),
}

impl Patch {
    /// A merge patch if one can say it. Either kind gets a 409 unless `version` is the stored one.
    pub fn between(stored: &Value, merged: &Value, version: &str) -> Self {
        if let Some(mut patch) = merge_patch(stored, merged) {
            patch["metadata"]["resourceVersion"] = version.into();
            return Self::Merge(patch);
        }
        // These apply to any object, so a lost race is never the 422 of a path that has gone.
        let mut operations = Vec::new();
        for key in keys_of_both(stored, merged).filter(|key| stored.get(key) != merged.get(key)) {
            let path = pointer("", key);
            operations.push(json!({"op": "add", "path": path, "value": merged[key]}));
            if merged.get(key).is_none() {
                operations.push(json!({"op": "remove", "path": path}));
            }
        }
        Self::at_version(operations, version)
    }

    pub fn at_version(mut operations: Vec<Value>, version: &str) -> Self {
        let path = "/metadata/resourceVersion";
        operations.push(json!({"op": "replace", "path": path, "value": version}));
        Self::Json(operations)
    }

    pub fn content_type(&self) -> &'static str {
        match self {
            Self::Merge(_) => "application/merge-patch+json",
            Self::Json(_) => "application/json-patch+json",
        }
    }

    pub fn into_body(self) -> Vec<u8> {
        match self {
            Self::Merge(patch) => patch,
            Self::Json(operations) => operations.into(),
        }
        .to_string()
        .into_bytes()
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

fn has_null_field(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|it| it.is_null() || has_null_field(it)),
        Value::Array(items) => items.iter().any(has_null_field),
        _ => false,
    }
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
