//! The difference between two JSON values, as a merge patch (RFC 7386).

use serde_json::{Map, Value};

/// The patch that turns `old` into `new`, or `None` if they are the same.
/// A merge patch can't tell `null` from absent, so neither does this.
pub(super) fn between(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(old_fields), Value::Object(new_fields)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let added = new_fields.keys().filter(|key| !old_fields.contains_key(*key));
    let patch: Map<_, _> = (old_fields.keys().chain(added))
        .filter_map(|key| Some((key.clone(), between(&old[key], &new[key])?)))
        .collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

#[cfg(test)]
mod tests {
    use super::between;
    use serde_json::json;

    #[test]
    fn only_what_differs_is_sent() {
        let old = json!({"same": 1, "gone": 2, "map": {"a": 1, "b": 2}, "list": [1, 2]});
        let new = json!({"same": 1, "map": {"a": 1, "b": 3}, "list": [1], "empty": {}});
        let patch = json!({"gone": null, "map": {"b": 3}, "list": [1], "empty": {}});
        assert_eq!(between(&old, &new), Some(patch));
    }

    #[test]
    fn null_and_absent_are_the_same() {
        assert_eq!(between(&json!({"a": null, "m": {}}), &json!({"b": null, "m": {}})), None);
    }
}
