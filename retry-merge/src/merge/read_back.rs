//! Compares what the closure made with what the next reader will get.

use serde_json::Value;

use super::pairing;
use crate::json::keys_of_both;

/// Whether they are equal, but for `null` fields and the order of items, which a set doesn't keep.
pub(super) fn is_same(expected: &Value, read: &Value) -> bool {
    expected == read || canonical(expected) == canonical(read)
}

/// The path of the first change from `before` to `after` that `read` lacks.
pub(super) fn missing_change(before: &Value, after: &Value, read: &Value) -> Option<String> {
    match (after, read) {
        _ if before == after || is_same(after, read) => None,
        (Value::Object(_), Value::Object(_)) => keys_of_both(before, after).find_map(|key| {
            Some(format!(".{key}{}", missing_change(&before[key], &after[key], &read[key])?))
        }),
        (Value::Array(items), Value::Array(read)) if items.len() == read.len() => {
            let before = before.as_array().map_or(&[][..], Vec::as_slice);
            let origins = pairing::pair(before, items).origins;
            origins.into_iter().enumerate().find_map(|(index, old)| {
                let old = old.map_or(&Value::Null, |old| &before[old]);
                Some(format!("[{index}]{}", missing_change(old, &items[index], &read[index])?))
            })
        }
        _ => Some(String::new()),
    }
}

fn canonical(value: &Value) -> String {
    let (mut parts, brackets): (Vec<_>, _) = match value {
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, value)| !value.is_null());
            (fields.map(|(key, value)| format!("{key:?}:{}", canonical(value))).collect(), "{}")
        }
        Value::Array(items) => (items.iter().map(canonical).collect(), "[]"),
        scalar => return scalar.to_string(),
    };
    parts.sort_unstable();
    format!("{brackets}({})", parts.join(","))
}
