//! Reads and changes JSON in which any part may be absent.

use serde_json::Value;

pub(crate) fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The items of the list at that pointer.
pub(crate) fn items_mut<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Empty if it is no text.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The value at a path such as `spec.replicas`, or `Null`.
pub(crate) fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, key| &value[key])
}

/// Sets the value at such a path, or removes it for `Null`.
pub(crate) fn set(value: &mut Value, path: &str, new: Value) {
    if value.is_null() && !new.is_null() {
        *value = Value::Object(serde_json::Map::new());
    }
    let Some(fields) = value.as_object_mut() else { return };
    match path.split_once('.') {
        Some((key, _)) if new.is_null() && !fields.contains_key(key) => {}
        Some((key, rest)) => set(fields.entry(key).or_insert(Value::Null), rest, new),
        None if new.is_null() => _ = fields.remove(path),
        None => _ = fields.insert(path.to_owned(), new),
    }
}

/// Sets it unless it is there.
pub(crate) fn fill(value: &mut Value, path: &str, default: impl Into<Value>) {
    if at(value, path).is_null() {
        set(value, path, default.into());
    }
}

/// The same for one key of a map, which may have dots in it.
pub(crate) fn fill_key(map: &mut Value, key: &str, default: impl Into<Value>) {
    if map.get(key).is_none() {
        map[key] = default.into();
    }
}

/// Makes each of `paths` as `source` has it or lacks it.
pub(crate) fn copy(target: &mut Value, source: &Value, paths: &[&str]) {
    for path in paths {
        set(target, path, at(source, path).clone());
    }
}

/// A text of the object's metadata, unless it is empty.
pub(crate) fn meta<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object["metadata"][field].as_str().filter(|text| !text.is_empty())
}

pub(crate) fn finalizers(object: &Value) -> &[Value] {
    items(&object["metadata"]["finalizers"])
}

/// Whether it is `null`, or a map or a list with nothing in it.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

/// Removes the fields that are `null`, at any depth.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
