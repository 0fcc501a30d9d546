//! Tests that no part of a copy was cleared.
//!
//! A reflector may drop what is large, such as the annotations or the status, and the closure may
//! decide by what it doesn't find. So each list, map and struct that the copy lacks, or has empty,
//! must be so on the server. What is inside a list or a map isn't tested, so that the request stays
//! small however large the object is.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::shape::{Found, Shape};
use super::{Tests, test_whole};
use crate::ask::{NOVEL_KEY, Place};
use crate::json::{fields, is_empty, is_zero, items, pointer};

/// Tried for an object whose type doesn't name its fields, as one with a flattened `TypeMeta` doesn't.
const USUAL_PARTS: [&str; 4] = ["spec", "status", "data", "binaryData"];

/// In bytes. A longer text is no default, and would make the request large.
const LONGEST_DEFAULT: usize = 64;

/// Adds the tests for the object at `place`, which `keys` lead to. `None` if only a read can tell.
pub(super) fn test(
    place: &Place<'_>,
    keys: &[&str],
    shape: &Shape,
    tests: &mut Tests,
) -> Option<()> {
    let path = place.pointer();
    let mut names: BTreeSet<_> = fields(place.held).map(|(key, _)| key).collect();
    match (shape.found)(keys) {
        Found::Struct(declared) => names.extend(declared),
        Found::Enum => {}
        Found::Parts | Found::Other if keys.is_empty() => {
            let is_bare = names.iter().all(|key| ["apiVersion", "kind", "metadata"].contains(key));
            // A `DynamicObject` with no data may have lost any field.
            if is_bare && is_read(place, NOVEL_KEY) {
                return None;
            }
            names.extend(USUAL_PARTS.into_iter().filter(|key| is_read(place, key)));
        }
        Found::Parts | Found::Other => {
            // A struct with a flattened field doesn't say what it lacks.
            let is_map = names.first().is_some_and(|key| place.is_entry(key));
            return if is_map { Some(()) } else { test_whole(path, place.held, tests) };
        }
    }

    // A struct can also be cleared to its `Default`, which only shows in its values. If it might be
    // that, those that must be stored are tested. If it is all zeros, or serde's default, all are.
    let values = || fields(place.held).map(|(_, it)| it);
    let is_part = !matches!(keys, [] | ["metadata"]);
    let may_be_default =
        is_part && values().any(is_zero) && values().all(|it| items(it).is_empty());
    let defaults = LazyCell::new(|| place.possible_defaults());
    let is_default =
        is_zero(place.held) || (is_part && place.read(json!({})).is_ok_and(|it| it == *place.held));
    for key in names {
        let (keys, held, path) = ([keys, &[key]].concat(), &place.held[key], pointer(&path, key));
        let has_parts = || matches!((shape.found)(&keys), Found::Struct(_) | Found::Parts);
        match (&keys[..], held) {
            (["metadata", "managedFields"], _) => {}
            // The server leaves out what is empty there.
            (["metadata", _], _) if is_empty(held) => tests.push((path, Value::Null)),
            (["metadata", _], Value::Object(_)) => {}
            (_, Value::Object(_)) => test(&place.field(key, key), &keys, shape, tests)?,
            _ if is_default || is_empty(held) || (held.is_null() && has_parts()) => {
                tests.push((path, held.clone()));
            }
            (_, Value::String(text)) if text.len() > LONGEST_DEFAULT => {}
            _ if may_be_default && !held.is_null() && !defaults.contains(&key) => {
                tests.push((path, held.clone()));
            }
            _ => {}
        }
    }
    Some(())
}

/// Whether the type takes any notice of that field.
fn is_read(place: &Place<'_>, key: &str) -> bool {
    let read = place.read_with(key, Some(json!([[{NOVEL_KEY: true}]])));
    read.ok().is_none_or(|read| read.get(key).is_some())
}
