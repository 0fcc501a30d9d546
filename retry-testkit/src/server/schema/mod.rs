//! The shape of a kind's objects: which fields it has, how its lists merge, and what is left out.

mod decode;
mod openapi;
mod quantity;
pub(super) mod table;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

pub(super) use decode::{Fault, decode, decode_with_nulls, zero};
pub(super) use openapi::{from_openapi, schemaless};
pub(super) use quantity::amount;
pub(super) use validate::validate;

/// Any JSON. Its maps merge key by key, and its lists are atomic.
pub(super) static ANY: Schema = Schema { shape: Shape::Any, empty: Empty::Kept, default: None };

#[derive(Clone)]
pub(super) struct Schema {
    pub shape: Shape,
    pub empty: Empty,
    pub default: Option<Value>,
}

#[derive(Clone)]
pub(super) enum Shape {
    Any,
    Scalar(Scalar),
    Object(Arc<Object>),
    List(Arc<List>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    String,
    Bytes,
    Integer,
    Number,
    Boolean,
    IntegerOrString,
    Quantity,
}

#[derive(Clone, Default)]
pub(super) struct Object {
    pub fields: BTreeMap<String, Schema>,
    /// That of every other key, if it takes any.
    pub others: Option<Schema>,
    /// Whether one manager owns all of it.
    pub is_atomic: bool,
    /// Whether a strategic patch replaces it whole.
    pub is_replaced: bool,
}

#[derive(Clone)]
pub(super) struct List {
    pub item: Schema,
    /// What tells items apart for apply. `None` for an atomic list.
    pub identity: Option<Identity>,
    /// The same for a strategic patch.
    pub merge: Option<Identity>,
}

#[derive(Clone)]
pub(super) enum Identity {
    Value,
    Keys(Vec<String>),
}

/// What is stored for a field that is absent, `null`, or a zero such as `0`, `""` or `[]`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Empty {
    /// Nothing.
    Omitted,
    /// A zero as it is, and else nothing.
    NullOmitted,
    /// The zero of its type.
    Zero,
    /// `null`.
    Null,
    /// What was sent.
    Kept,
}

impl Schema {
    pub(super) fn new(shape: Shape, empty: Empty) -> Self {
        Self { shape, empty, default: None }
    }

    pub(super) fn object(&self) -> Option<&Object> {
        if let Shape::Object(object) = &self.shape { Some(object) } else { None }
    }

    pub(super) fn list(&self) -> Option<&List> {
        if let Shape::List(list) = &self.shape { Some(list) } else { None }
    }

    /// That of a field that the schema names, as a struct does and a map doesn't.
    pub(super) fn named(&self, key: &str) -> Option<&Self> {
        self.object()?.fields.get(key)
    }

    /// That of whatever is under `key`.
    pub(super) fn field(&self, key: &str) -> &Self {
        self.named(key).or_else(|| self.object()?.others.as_ref()).unwrap_or(&ANY)
    }

    pub(super) fn item(&self) -> &Self {
        self.list().map_or(&ANY, |list| &list.item)
    }
}

impl Shape {
    /// The type that `value` should have, if it has another. It doesn't look inside.
    pub(super) fn wanted_for(&self, value: &Value) -> Option<&'static str> {
        let is_whole = || value.as_f64().is_some_and(|it| it.fract() == 0.0);
        let (fits, name) = match self {
            Self::Any => return None,
            Self::Object(_) => (value.is_object(), "object"),
            Self::List(_) => (value.is_array(), "array"),
            Self::Scalar(Scalar::String | Scalar::Bytes) => (value.is_string(), "string"),
            Self::Scalar(Scalar::Integer) => (is_whole(), "integer"),
            Self::Scalar(Scalar::Number) => (value.is_number(), "number"),
            Self::Scalar(Scalar::Boolean) => (value.is_boolean(), "boolean"),
            Self::Scalar(Scalar::IntegerOrString) => {
                (is_whole() || value.is_string(), "integer,string")
            }
            Self::Scalar(Scalar::Quantity) => (value.is_number() || value.is_string(), "quantity"),
        };
        (!fits).then_some(name)
    }
}
