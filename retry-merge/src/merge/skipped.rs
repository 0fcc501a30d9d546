//! What stays of a value that the closure's object no longer shows.
//!
//! The closure may have removed it, or only emptied it, since `skip_serializing_if` leaves out what is
//! empty. The type tells which: if it leaves out `{"gpu": 1}` too, where it doesn't know `gpu`, then
//! that is what `{"cpu": 1, "gpu": 1}` becomes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Refusal;
use crate::ask::{Place, with_field};
use crate::json::{contains, fields, items};

type IsSkipped<'a> = &'a dyn Fn(Value) -> bool;

/// `None` if nothing is left of `old`.
pub(super) fn remainder(old: &Place<'_>) -> Result<Option<Value>, Refusal> {
    let has_parts = old.held.is_object() || old.held.is_array();
    if !has_parts
        || contains(old.seen, old.held)
        || !old.can_be_skipped()
        || old.unknown().is_empty()
    {
        return Ok(None);
    }
    unshown(old, &|value| old.read(value).is_ok_and(|read| read.is_null()))
}

/// The parts of `old` that the type didn't show, in a value that it skips.
fn unshown(old: &Place<'_>, is_skipped: IsSkipped<'_>) -> Result<Option<Value>, Refusal> {
    if !old.held.is_object() {
        let unseen: Vec<_> =
            items(old.held).iter().filter(|&it| is_skipped(json!([it]))).cloned().collect();
        return Ok((!unseen.is_empty()).then(|| unseen.into()));
    }
    let empty = emptied(old);
    if !is_skipped(empty.clone()) {
        // Unless it is an `Option`, it is still there, in a form that we can't find.
        let unknown = if is_skipped(Value::Null) { BTreeSet::new() } else { old.unknown() };
        let has_own = fields(old.held).any(|(key, _)| unknown.contains(&format!(".{key}")));
        return if has_own {
            Err(Refusal::OtherForm { path: old.path(), unknown })
        } else {
            Ok(None)
        };
    }
    let mut rest = empty.clone();
    for (key, held) in fields(old.held) {
        let is_skipped = |value| is_skipped(with_field(&empty, key, Some(value)));
        if old.seen.get(key).is_none() && is_skipped(held.clone()) {
            rest[key] = held.clone();
        } else if (held.is_object() || held.is_array()) && !old.is_entry(key) {
            if let Some(inner) = unshown(&old.field(key, key), &is_skipped)? {
                rest[key] = inner;
            }
        }
    }
    Ok((rest != empty).then_some(rest))
}

/// The fields of `old` that the type needs, with the values that `#[derive(Default)]` gives.
fn emptied(old: &Place<'_>) -> Value {
    match old.held {
        Value::Null => Value::Null,
        Value::Bool(_) => false.into(),
        Value::Number(_) => 0.into(),
        Value::String(_) => "".into(),
        Value::Array(_) => json!([]),
        Value::Object(all) => (all.keys().filter(|key| old.read_with(key, None).is_err()))
            .map(|key| (key, emptied(&old.field(key, key))))
            .collect(),
    }
}
