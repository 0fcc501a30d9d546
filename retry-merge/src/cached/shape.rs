//! Asks the user's type about the struct at a path, with no stored JSON to go by.
//!
//! For the path `["spec"]`, `Probe` plays the JSON `{"spec": …}`. When the type asks it for a
//! struct there, it fails with the names that serde passed along, aliases included.

use std::fmt::{self, Display};

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::{Value, json};

/// The names that the struct at `path` takes. `None` if a map, an enum or a flattened struct is there.
pub(super) fn field_names<K: DeserializeOwned>(path: &[&str]) -> Option<&'static [&'static str]> {
    K::deserialize(Probe(path)).err()?.0
}

/// Whether both `names` are one field of the struct at `path`, for which `value` is valid.
pub(super) fn are_one<K: DeserializeOwned>(path: &[&str], names: [&str; 2], value: &Value) -> bool {
    let fields = json!({names[0]: value, names[1]: value});
    let object = path.iter().rev().fold(fields, |inner, key| json!({*key: inner}));
    // serde meets a repeated field before it misses any.
    K::deserialize(&object).is_err_and(|error| error.to_string().starts_with("duplicate field"))
}

#[derive(Clone, Copy)]
struct Probe<'a>(&'a [&'a str]);

#[derive(Debug)]
struct Found(Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Found;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        let (key, rest) = self.0.split_first().ok_or(Found(None))?;
        visitor.visit_map(MapDeserializer::new(std::iter::once((*key, Probe(rest)))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Found> {
        if self.0.is_empty() { Err(Found(Some(names))) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Found> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Found> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl serde::de::Error for Found {
    fn custom<T: Display>(_: T) -> Self {
        Self(None)
    }
}

impl std::error::Error for Found {}

impl Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the probe has ended")
    }
}
