//! Objects as JSON.

use std::fmt;

use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::Value;

/// Goes through text as `Api::replace` does. `to_value` would widen an `f32` of 0.3 to 0.300000012.
pub fn of(object: &impl Serialize) -> serde_json::Result<Value> {
    serde_json::from_slice(&serde_json::to_vec(object)?)
}

/// How the type reads `json`, as it writes that.
pub fn retype<K: Serialize + DeserializeOwned>(json: &Value) -> serde_json::Result<Value> {
    of(&K::deserialize(json)?)
}

/// The object in `text`, with only its metadata. It skips the rest, which is much quicker than parsing it.
pub fn head(text: &str) -> serde_json::Result<Value> {
    struct Head;

    impl<'de> Visitor<'de> for Head {
        type Value = Value;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a Kubernetes object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
            let mut head = Value::Null;
            while let Some(key) = fields.next_key::<String>()? {
                match &*key {
                    "metadata" => head[key] = fields.next_value()?,
                    _ => _ = fields.next_value::<IgnoredAny>()?,
                }
            }
            Ok(head)
        }
    }
    serde_json::Deserializer::from_str(text).deserialize_map(Head)
}

/// A field of the metadata, unless it is absent or empty.
pub fn meta<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object["metadata"][field].as_str().filter(|text| !text.is_empty())
}

/// An object's fields. Any other value has none.
pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().map(|it| it.iter()).into_iter().flatten().map(|(key, it)| (&**key, it))
}

/// A list's items. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The object or list that a string holds as JSON.
pub(crate) fn embedded(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str().filter(|it| it.trim_start().starts_with(['{', '[']))?).ok()
}

/// Whether it is a list or an object with nothing in it.
pub fn is_empty(value: &Value) -> bool {
    (value.is_object() || value.is_array()) && is_leaf(value)
}

/// Whether it is a scalar or an empty container. A `null` is neither.
pub(crate) fn is_leaf(value: &Value) -> bool {
    !value.is_null() && fields(value).next().is_none() && items(value).is_empty()
}

/// Whether it holds nothing but `null`, `false`, zero and what is empty.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(it) => !it,
        Value::Number(it) => it.as_f64() == Some(0.0),
        Value::String(it) => it.is_empty(),
        Value::Array(it) => it.is_empty(),
        Value::Object(it) => it.values().all(is_zero),
    }
}

/// A copy with no field that is `null`, at any depth.
pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !value.is_null()))
            .map(|(key, value)| (key.clone(), without_nulls(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// Whether a field is `null`, at any depth.
pub(crate) fn has_null_field(value: &Value) -> bool {
    fields(value).any(|(_, it)| it.is_null() || has_null_field(it))
        || items(value).iter().any(has_null_field)
}

/// Whether `whole` has every value of `part` in the same place, `null` fields apart.
pub(crate) fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(_)) => {
            fields(part).all(|(key, it)| it.is_null() || contains(&whole[key], it))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| contains(a, b))
        }
        _ => whole == part,
    }
}

/// Whether `whole` has every key of `part` in the same place, whatever its value.
pub(crate) fn has_keys_of(whole: &Value, part: &Value) -> bool {
    fields(part).all(|(key, it)| whole.get(key).is_some_and(|whole| has_keys_of(whole, it)))
        && items(part).iter().enumerate().all(|(index, it)| has_keys_of(&whole[index], it))
}

/// Each key that either value has, once.
pub fn keys_of_both<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    let keys = |value| fields(value).map(|(key, _)| key);
    keys(old).chain(keys(new).filter(|key| old.get(key).is_none()))
}

/// The JSON pointer to the field `key` of what `parent` points to.
pub(crate) fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}
