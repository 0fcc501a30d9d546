//! What the server makes of a body before it looks at it: prunes it, and fills in defaults.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::{ANY, Empty, Object, Scalar, Schema, Shape, quantity};
use crate::json::is_empty;

/// Each has the field's path, such as `spec.ports[0].name`.
pub(in crate::server) enum Fault {
    /// It was dropped.
    Unknown(String),
    /// It should have had this type, and was left as it is.
    Mistyped(String, &'static str),
}

pub(in crate::server) fn decode(value: &mut Value, schema: &Schema) -> Vec<Fault> {
    Decoder::default().run(value, schema)
}

/// For an apply of a custom resource, which leaves its `null`s for validation to refuse.
pub(in crate::server) fn decode_with_nulls(value: &mut Value, schema: &Schema) -> Vec<Fault> {
    Decoder { keeps_nulls: true, ..Decoder::default() }.run(value, schema)
}

/// What Go has for a value of that type that nobody has set, with no defaults.
pub(in crate::server) fn zero(schema: &Schema) -> Value {
    match &schema.shape {
        Shape::Object(object) => {
            let fields = object.fields.iter().filter_map(|(key, field)| match field.empty {
                Empty::Zero => Some((key.clone(), zero(field))),
                Empty::Null => Some((key.clone(), Value::Null)),
                Empty::Omitted | Empty::NullOmitted | Empty::Kept => None,
            });
            Value::Object(fields.collect())
        }
        Shape::Scalar(Scalar::String) => json!(""),
        Shape::Scalar(Scalar::Quantity) => json!("0"),
        Shape::Scalar(Scalar::Boolean) => json!(false),
        Shape::Scalar(Scalar::Integer | Scalar::Number | Scalar::IntegerOrString) => json!(0),
        Shape::Scalar(Scalar::Bytes) | Shape::List(_) | Shape::Any => Value::Null,
    }
}

#[derive(Default)]
struct Decoder {
    keeps_nulls: bool,
    path: String,
    faults: Vec<Fault>,
}

impl Decoder {
    fn run(mut self, value: &mut Value, schema: &Schema) -> Vec<Fault> {
        self.value(value, schema);
        self.faults
    }

    fn value(&mut self, value: &mut Value, schema: &Schema) {
        if value.is_null() {
            return;
        }
        let wanted = schema.shape.wanted_for(value).or_else(|| match (&schema.shape, value) {
            (Shape::Scalar(Scalar::Quantity), value) => {
                let canonical = quantity::canonical(value).map(|it| *value = it.into());
                canonical.is_none().then_some("quantity")
            }
            (Shape::Scalar(Scalar::Bytes), Value::String(text)) => {
                BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_err().then_some("base64")
            }
            (_, Value::Object(fields)) => {
                match schema.object() {
                    Some(object) => self.object(fields, object),
                    None => fields.values_mut().for_each(|it| self.value(it, &ANY)),
                }
                None
            }
            (_, Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.inside(&["[", &index.to_string(), "]"], item, schema.item());
                }
                None
            }
            (_, value) => {
                // Go writes 1.0 as 1.
                let whole = value.as_f64().filter(|_| value.is_f64()).map(|it| it.to_string());
                *value =
                    whole.and_then(|it| it.parse::<i64>().ok()).map_or(value.take(), Into::into);
                None
            }
        });
        self.faults.extend(wanted.map(|it| Fault::Mistyped(self.path.clone(), it)));
    }

    fn object(&mut self, fields: &mut Map<String, Value>, object: &Object) {
        for (key, field) in &object.fields {
            let is_written = [Empty::Zero, Empty::Null].contains(&field.empty);
            if (is_written || field.default.is_some()) && !fields.contains_key(key) {
                fields.insert(key.clone(), field.default.clone().unwrap_or_default());
            }
        }
        fields.retain(|key, value| {
            let dot = if self.path.is_empty() { "" } else { "." };
            let Some(field) = object.fields.get(key).or(object.others.as_ref()) else {
                self.faults.push(Fault::Unknown(format!("{}{dot}{key}", self.path)));
                return false;
            };
            self.inside(&[dot, key], value, field);
            !value.is_null()
                || ![Empty::Omitted, Empty::NullOmitted].contains(&field.empty)
                || (self.keeps_nulls && !self.path.contains("metadata"))
        });
    }

    /// A field or an item. It is left `null` if it is to be omitted.
    fn inside(&mut self, step: &[&str], value: &mut Value, schema: &Schema) {
        let is_zero = |it: &Value| is_empty(it) || it == "" || *it == 0 || *it == false;
        let is_unset = match schema.empty {
            Empty::Omitted | Empty::Zero => {
                is_zero(value) && schema.shape.wanted_for(value).is_none()
            }
            Empty::Null => value.as_array().is_some_and(Vec::is_empty),
            Empty::NullOmitted | Empty::Kept => false,
        };
        if is_unset || (value.is_null() && schema.empty != Empty::Kept) {
            *value = match &schema.default {
                Some(default) => default.clone(),
                None if schema.empty != Empty::Zero => Value::Null,
                None if is_unset => value.take(),
                None => zero(schema),
            };
        }
        let length = self.path.len();
        self.path.extend(step.iter().copied());
        self.value(value, schema);
        self.path.truncate(length);
    }
}
