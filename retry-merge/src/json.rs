//! Objects as JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Goes through text as `Api::replace` does. `to_value` would widen an `f32` of 0.3 to 0.300000012.
pub fn of(object: &impl Serialize) -> serde_json::Result<Value> {
    serde_json::from_slice(&serde_json::to_vec(object)?)
}

pub fn retype<K: Serialize + DeserializeOwned>(json: &Value) -> serde_json::Result<Value> {
    of(&K::deserialize(json)?)
}

/// A field of the metadata, unless it is absent or empty.
pub fn meta<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object["metadata"][field].as_str().filter(|text| !text.is_empty())
}

/// A copy with no field that is `null`, at any depth.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !value.is_null()))
            .map(|(key, value)| (key.clone(), without_nulls(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// Each key that either value has, once.
pub fn keys_of_both<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    let keys = |value: &'a Value| value.as_object().into_iter().flatten().map(|(key, _)| &**key);
    keys(old).chain(keys(new).filter(|key| old.get(key).is_none()))
}

/// The JSON pointer to the field `key` of what `parent` points to.
pub fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}
