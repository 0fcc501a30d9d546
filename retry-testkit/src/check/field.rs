//! Places inside an object: fields by their keys, and the items of a list by what names them.

use serde_json::Value;

pub(super) use crate::json::{entries, items};

/// The fields that tell the items of a list apart. The last six are merge keys of built-in kinds.
#[rustfmt::skip]
pub(super) const IDENTIFYING: [&str; 11] = [
    "uid", "name", "id", "key", "type",
    "mountPath", "devicePath", "containerPort", "port", "ip", "topologyKey",
];

/// Those of a JSON pointer.
pub(super) fn keys(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

pub(super) fn pointer(keys: &[String]) -> String {
    keys.iter().flat_map(|key| ["/".into(), key.replace('~', "~0").replace('/', "~1")]).collect()
}

pub(super) fn inside(keys: &[String], key: &(impl ToString + ?Sized)) -> Vec<String> {
    [keys, &[key.to_string()]].concat()
}

/// `Null` if it is absent.
pub(super) fn get<'a>(value: &'a Value, keys: &[String]) -> &'a Value {
    value.pointer(&pointer(keys)).unwrap_or(&Value::Null)
}

/// The field, or the first list on the way to it. `None` if it is absent.
pub(super) fn up_to_list<'a>(value: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter()
        .try_fold(value, |value, key| if value.is_object() { value.get(key) } else { Some(value) })
}

/// Those of `keys` that lead to the first list on the way.
pub(super) fn before_list<'a>(mut value: &Value, keys: &'a [String]) -> &'a [String] {
    let in_maps = keys.iter().take_while(|key| {
        let is_map = !value.is_array();
        value = &value[key];
        is_map
    });
    &keys[..in_maps.count()]
}

pub(super) fn remove(object: &mut Value, pointer: &str) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
        fields.remove(&key.replace("~1", "/").replace("~0", "~"));
    } else if let Some(item) = object.pointer_mut(pointer) {
        item.take();
    }
}

/// The field that tells `item` from the rest of its `list`.
pub(super) fn identity(item: &Value, list: &[Value]) -> Option<&'static str> {
    IDENTIFYING.into_iter().find(|&key| {
        !item[key].is_null() && list.iter().filter(|it| it[key] == item[key]).count() == 1
    })
}
