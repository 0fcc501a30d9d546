//! Tests that no part of a copy was cleared.
//!
//! A reflector may drop what is large, such as the annotations or the status, and the closure may
//! decide by what it doesn't find. So each list, map and struct that the copy lacks, or has empty,
//! must be so on the server. A type that takes any JSON doesn't say what it lacks, so its value is
//! tested as a whole, and so is a small map of strings. What is inside a list or another map isn't
//! tested, so that the request stays small however large the object is.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::shape::{Found, Shape};
use super::{Tests, fits, test_whole};
use crate::ask::{NOVEL_KEY, Place};
use crate::json::{fields, is_empty, is_zero, items, pointer};

/// Tried for an object whose type doesn't name its fields, as one with a flattened `TypeMeta` doesn't.
const USUAL_PARTS: [&str; 4] = ["spec", "status", "data", "binaryData"];

/// The most bytes of untyped JSON that are sent to be tested.
const MOST_UNTYPED: usize = 16 * 1024;

/// How many keys are tried, to tell a map from a struct with a flattened one.
const KEYS_TRIED: usize = 16;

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
            if place.reads(NOVEL_KEY) {
                return test_untyped(place, tests);
            }
            names.extend(USUAL_PARTS.into_iter().filter(|key| place.reads(key)));
        }
        Found::Parts | Found::Other if place.keeps_anything() => return test_untyped(place, tests),
        Found::Parts | Found::Other => {
            // A struct with a flattened field doesn't say what it lacks.
            let is_map =
                !names.is_empty() && names.iter().take(KEYS_TRIED).all(|key| place.is_entry(key));
            if !is_map {
                return test_whole(path, place.held, tests);
            }
            if has_verbatim_strings(place) {
                _ = test_whole(path, place.held, tests);
            }
            return Some(());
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
            (["metadata", _], Value::Object(_)) => _ = test_whole(path, held, tests),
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

/// The root is tested without its `managedFields`, which a copy may lack.
fn test_untyped(place: &Place<'_>, tests: &mut Tests) -> Option<()> {
    let (path, mut value) = (place.pointer(), place.held.clone());
    if path.is_empty() {
        // An item of a built-in kind's list has no `kind`, so the test would fail.
        value.get("kind")?;
        value["metadata"].as_object_mut()?.remove("managedFields");
    }
    fits(&value, MOST_UNTYPED).then(|| tests.push((path, value)))
}

/// Whether the map here holds strings or bytes. Other values may be stored otherwise than the type
/// writes them, as a quantity of `1` is, and then a full copy would fail the test.
fn has_verbatim_strings(place: &Place<'_>) -> bool {
    let (read, base64) = (|value| place.read_with(NOVEL_KEY, Some(value)), json!("Zm9v"));
    fields(place.held).all(|(_, it)| it.is_string())
        && read(base64.clone()).is_ok_and(|read| read[NOVEL_KEY] == base64)
        && read(json!(1)).is_err()
}
