//! What stays of a value that the closure's object no longer shows.
//!
//! The closure may have removed it, or only emptied it, since `skip_serializing_if` leaves out what is
//! empty. The type tells which: if it leaves out `{"gpu": 1}` too, where it doesn't know `gpu`, then
//! that is what `{"cpu": 1, "gpu": 1}` becomes.

use serde_json::{Value, json};

use crate::Refusal;
use crate::ask::{Place, with_field};
use crate::json::{contains, fields, items};

type IsSkipped<'a> = &'a dyn Fn(Value) -> bool;

/// `None` if nothing is left of `old`.
pub(super) fn remainder(old: &Place<'_>) -> Result<Option<Value>, Refusal> {
    let has_parts = old.held.is_object() || old.held.is_array();
    if !has_parts || contains(old.seen, old.held) || !old.can_be_skipped() {
        return Ok(None);
    }
    let unknown = old.unknown();
    if unknown.is_empty() {
        return Ok(None);
    }
    let is_skipped = |value| old.read(value).is_ok_and(|read| read.is_null());
    if let Some(rest) = unshown(old, &is_skipped) {
        return Ok(Some(rest));
    }
    // A struct that is no `Option` is still there, in a form that we can't find.
    let has_own = fields(old.held).any(|(key, _)| unknown.contains(&format!(".{key}")));
    if has_own && !is_skipped(Value::Null) {
        return Err(Refusal::OtherForm { path: old.path(), unknown });
    }
    Ok(None)
}

/// The parts of `old` that the type didn't show, in a value that it skips.
fn unshown(old: &Place<'_>, is_skipped: IsSkipped<'_>) -> Option<Value> {
    if old.held.is_array() {
        let unseen = items(old.held).iter().filter(|&it| is_skipped(json!([it])));
        return Some(unseen.cloned().collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .map(Into::into);
    }
    old.held.as_object()?;
    let empty = Some(emptied(old)).filter(|it| is_skipped(it.clone()))?;
    let mut rest = empty.clone();
    for (key, held) in fields(old.held) {
        let is_skipped = |value| is_skipped(with_field(&empty, key, Some(value)));
        if old.seen.get(key).is_none() && is_skipped(held.clone()) {
            rest[key] = held.clone();
        } else if let Some(inner) = unshown(&old.field(key, key), &is_skipped) {
            rest[key] = inner;
        }
    }
    (rest != empty).then_some(rest)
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
