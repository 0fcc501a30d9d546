//! Asks the user's type about the value at a path, with no stored JSON to go by.
//!
//! For the path `["spec"]`, `Probe` plays the JSON `{"spec": …}`. When the type asks it for a
//! struct there, it fails with the names that serde passed along, aliases included. When it asks
//! for anything else, it fails with that.

use std::fmt::{self, Display};

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Expected, IntoDeserializer, MapAccess, Visitor};
use serde_json::{Value, json};

type Names = &'static [&'static str];

/// The questions, for one type.
pub(super) struct Shape {
    /// What the type takes at a path.
    pub found: fn(&[&str]) -> Found,
    /// Whether two names are one field of the struct at a path, for which the value is valid.
    pub are_one: fn(&[&str], [&str; 2], &Value) -> bool,
}

impl Shape {
    pub(super) fn of<K: DeserializeOwned>() -> Self {
        Self { found: found::<K>, are_one: are_one::<K> }
    }
}

fn found<K: DeserializeOwned>(path: &[&str]) -> Found {
    K::deserialize(Probe(path)).err().unwrap_or(Found::Other)
}

fn are_one<K: DeserializeOwned>(path: &[&str], names: [&str; 2], value: &Value) -> bool {
    let fields = json!({names[0]: value, names[1]: value});
    let object = path.iter().rev().fold(fields, |inner, key| json!({*key: inner}));
    // serde meets a repeated field before it misses any.
    K::deserialize(&object).is_err_and(|error| error.to_string().starts_with("duplicate field"))
}

#[derive(Clone, Copy)]
struct Probe<'a>(&'a [&'a str]);

#[derive(Debug)]
pub(super) enum Found {
    Struct(Names),
    /// One whose variant is the object's only key.
    Enum,
    /// A list, a map, a struct with a flattened field, another enum, or a type that takes anything.
    Parts,
    /// A scalar, or a path that the type doesn't have.
    Other,
}

impl Probe<'_> {
    /// An object that has the path's next key alone.
    fn next_key<'de>(self) -> Result<impl MapAccess<'de, Error = Found>, Found> {
        let (key, rest) = self.0.split_first().ok_or(Found::Parts)?;
        Ok(MapDeserializer::new(std::iter::once((*key, Probe(rest)))))
    }
}

macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
            Err(Found::Other)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Found;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_map(self.next_key()?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Found> {
        if !self.0.is_empty() {
            return self.deserialize_any(visitor);
        }
        // Such an enum asks for a struct of its tag and its content.
        let is_enum = (&visitor as &dyn Expected).to_string().starts_with("adjacently tagged enum");
        Err(if is_enum { Found::Parts } else { Found::Struct(names) })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: Names,
        visitor: V,
    ) -> Result<V::Value, Found> {
        if self.0.is_empty() {
            return Err(Found::Enum);
        }
        visitor.visit_enum(MapAccessDeserializer::new(self.next_key()?))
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

    scalars! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_bytes
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f64
        deserialize_byte_buf deserialize_unit deserialize_ignored_any
    }

    serde::forward_to_deserialize_any! { unit_struct seq tuple tuple_struct map identifier }
}

impl IntoDeserializer<'_, Found> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl serde::de::Error for Found {
    fn custom<T: Display>(_: T) -> Self {
        Self::Other
    }
}

impl std::error::Error for Found {}

impl Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the probe has ended")
    }
}
