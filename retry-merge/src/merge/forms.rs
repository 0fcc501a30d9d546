//! A value that is written anew: its form changes, as from one object to a list of them, or it is a
//! string that holds JSON.

use std::collections::HashSet;
use std::mem::discriminant;

use serde_json::Value;

use crate::Refusal;
use crate::ask::Place;
use crate::json::{embedded, fields, items};

/// Refuses if `new` may be `old` in another form, and writing it would lose unknown fields.
pub(super) fn check(old: &Place<'_>, new: &Place<'_>) -> Result<(), Refusal> {
    let has_parts = old.held.is_object() || old.held.is_array() || embedded(old.held).is_some();
    if !has_parts || old.seen.is_null() || new.seen.is_null() || is_unrelated(old.seen, new.seen) {
        return Ok(());
    }
    let unknown = old.unknown();
    if unknown.is_empty() { Ok(()) } else { Err(Refusal::OtherForm { path: old.path(), unknown }) }
}

/// Whether the closure put another kind of value there, with no key or string of the old one.
fn is_unrelated(old: &Value, new: &Value) -> bool {
    fn collect<'a>(value: &'a Value, words: &mut HashSet<&'a str>) {
        words.extend(value.as_str().into_iter().chain(fields(value).map(|it| it.0)));
        fields(value).map(|it| it.1).chain(items(value)).for_each(|it| collect(it, words));
    }
    let words = |value| {
        let mut words = HashSet::new();
        collect(value, &mut words);
        words
    };
    discriminant(old) != discriminant(new) && words(old).is_disjoint(&words(new))
}
