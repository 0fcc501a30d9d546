//! Tests that no part of a copy was cleared.
//!
//! A reflector may drop what is large, such as the annotations or the status, and the closure may
//! decide by what it doesn't find. So each list, map and struct that the copy lacks, or has empty,
//! must be so on the server. What is inside a list or a map isn't tested, so that the request stays
//! small however large the object is.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::shape::Shape;
use crate::ask::{NOVEL_KEY, Place};
use crate::json::{fields, is_leaf, pointer};

/// Tried for an object whose type doesn't name its fields, as one with a flattened `TypeMeta` doesn't.
const USUAL_PARTS: [&str; 4] = ["spec", "status", "data", "binaryData"];

/// Adds a test for each such part of the object at `place`, which `keys` lead to.
pub(super) fn test(
    place: &Place<'_>,
    keys: &[&str],
    shape: &Shape,
    tests: &mut Vec<(String, Value)>,
) {
    let declared = (shape.field_names)(keys);
    let is_read = |key: &&str| {
        let read = place.read_with(key, Some(json!([[{NOVEL_KEY: true}]])));
        read.ok().is_none_or(|read| read.get(key).is_some())
    };
    let mut names: BTreeSet<_> = fields(place.held).map(|(key, _)| key).collect();
    match (declared, names.first()) {
        (Some(declared), _) => names.extend(declared),
        (None, _) if keys.is_empty() => names.extend(USUAL_PARTS.into_iter().filter(is_read)),
        // A struct with a flattened field, or an enum, shows at least the fields that it has.
        (None, Some(key)) if !place.is_entry(key) => {}
        (None, _) => return,
    }

    let path = keys.iter().fold(String::new(), |parent, key| pointer(&parent, key));
    for key in names {
        let (keys, held) = ([keys, &[key]].concat(), &place.held[key]);
        let is_empty = is_leaf(held) && (held.is_object() || held.is_array());
        match keys[..] {
            ["metadata", "managedFields"] => {}
            // The server leaves out what is empty there.
            ["metadata", _] if is_empty => tests.push((pointer(&path, key), Value::Null)),
            ["metadata", _] if held.is_object() => {}
            _ if held.is_null() && (shape.has_parts)(&keys) => {
                tests.push((pointer(&path, key), Value::Null));
            }
            _ if is_empty && (shape.field_names)(&keys).is_none() => {
                tests.push((pointer(&path, key), held.clone()));
            }
            _ if held.is_object() => test(&place.field(key, key), &keys, shape, tests),
            _ => {}
        }
    }
}
