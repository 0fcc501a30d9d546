//! The schema of a custom resource.

use std::sync::Arc;

use serde_json::{Value, json};

use super::table::TABLE;
use super::{ANY, Empty, Identity, List, Object, Scalar, Schema, Shape};
use crate::json::{entries, items, text};

/// From the `openAPIV3Schema` of a CRD.
pub(in crate::server) fn from_openapi(root: &Value) -> Schema {
    Schema::new(object(root, true), Empty::Zero)
}

/// For a kind of which only the metadata is known.
pub(in crate::server) fn schemaless() -> Schema {
    from_openapi(&json!({"x-kubernetes-preserve-unknown-fields": true}))
}

fn schema(node: &Value) -> Schema {
    let shape = match text(&node["type"]) {
        "object" => object(node, node["x-kubernetes-embedded-resource"] == true),
        "array" => list(node),
        "string" => Shape::Scalar(Scalar::String),
        "integer" => Shape::Scalar(Scalar::Integer),
        "number" => Shape::Scalar(Scalar::Number),
        "boolean" => Shape::Scalar(Scalar::Boolean),
        _ if node["x-kubernetes-int-or-string"] == true => Shape::Scalar(Scalar::IntegerOrString),
        _ => Shape::Any,
    };
    let empty = if node["nullable"] == true { Empty::Kept } else { Empty::NullOmitted };
    Schema { shape, empty, default: node.get("default").filter(|it| !it.is_null()).cloned() }
}

fn object(node: &Value, is_resource: bool) -> Shape {
    let more = &node["additionalProperties"];
    let is_open = *more == true || node["x-kubernetes-preserve-unknown-fields"] == true;
    let mut object = Object {
        fields: entries(&node["properties"]).map(|(key, it)| (key.clone(), schema(it))).collect(),
        others: if more.is_object() { Some(schema(more)) } else { is_open.then(|| ANY.clone()) },
        is_atomic: node["x-kubernetes-map-type"] == "atomic",
        is_replaced: false,
    };
    if is_resource {
        let string = Schema::new(Shape::Scalar(Scalar::String), Empty::NullOmitted);
        object.fields.extend(["apiVersion", "kind"].map(|key| (key.to_owned(), string.clone())));
        let metadata = Schema::new(TABLE.metadata.shape.clone(), Empty::NullOmitted);
        object.fields.insert("metadata".to_owned(), metadata);
    }
    Shape::Object(Arc::new(object))
}

fn list(node: &Value) -> Shape {
    let keys = items(&node["x-kubernetes-list-map-keys"]).iter().map(|it| text(it).to_owned());
    let identity = match text(&node["x-kubernetes-list-type"]) {
        "map" => Some(Identity::Keys(keys.collect())),
        "set" => Some(Identity::Value),
        _ => None,
    };
    Shape::List(Arc::new(List { item: schema(&node["items"]), identity, merge: None }))
}
