//! Places inside an object: fields by their keys, and the items of a list by what names them.

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::Value;

/// The fields that tell the items of a list apart. The last six are merge keys of built-in kinds.
#[rustfmt::skip]
pub(crate) const IDENTIFYING: [&str; 11] = [
    "uid", "name", "id", "key", "type",
    "mountPath", "devicePath", "containerPort", "port", "ip", "topologyKey",
];

/// Those of a JSON pointer. `None` if it is no pointer.
pub(crate) fn keys(pointer: &str) -> Option<Vec<String>> {
    Some(Pointer::parse(pointer).ok()?.tokens().map(|key| key.decoded().into_owned()).collect())
}

pub(crate) fn pointer(keys: &[String]) -> String {
    PointerBuf::from_tokens(keys).to_string()
}

pub(crate) fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.to_owned()).collect()
}

pub(crate) fn inside(keys: &[String], key: &(impl ToString + ?Sized)) -> Vec<String> {
    [keys, &[key.to_string()]].concat()
}

/// `Null` if it is absent.
pub(crate) fn get<'a>(value: &'a Value, keys: &[String]) -> &'a Value {
    value.pointer(&pointer(keys)).unwrap_or(&Value::Null)
}

/// The field, or the first list on the way to it. `None` if it is absent.
pub(crate) fn up_to_list<'a>(value: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter()
        .try_fold(value, |value, key| if value.is_object() { value.get(key) } else { Some(value) })
}

/// Those of `keys` that lead to the first list on the way.
pub(crate) fn before_list<'a>(mut value: &Value, keys: &'a [String]) -> &'a [String] {
    let in_maps = keys.iter().take_while(|key| {
        let is_map = !value.is_array();
        value = &value[key];
        is_map
    });
    &keys[..in_maps.count()]
}

/// An item of a list becomes `Null`, so that the others keep their places.
pub(crate) fn remove(value: &mut Value, keys: &[impl AsRef<str>]) {
    let Some((key, rest)) = keys.split_first() else { return *value = Value::Null };
    let inner = match value {
        Value::Object(fields) if rest.is_empty() => return drop(fields.remove(key.as_ref())),
        Value::Object(fields) => fields.get_mut(key.as_ref()),
        Value::Array(items) => key.as_ref().parse().ok().and_then(|it: usize| items.get_mut(it)),
        _ => None,
    };
    if let Some(inner) = inner {
        remove(inner, rest);
    }
}

/// The field that tells `item` from the rest of its `list`.
pub(crate) fn identity(item: &Value, list: &[Value]) -> Option<&'static str> {
    IDENTIFYING.into_iter().find(|&key| {
        !item[key].is_null() && list.iter().filter(|it| it[key] == item[key]).count() == 1
    })
}
