//! One pass over an object, which builds the merged value.
//!
//! It goes down two places at once: `old`, in the stored JSON, and `new`, in the closure's object.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Trace, forms, skipped};
use crate::ask::{Names, Place};
use crate::doubts::{Doubt, Meaning, Merged};
use crate::json::{contains, fields, has_null_field, keys_of_both, without_nulls};
use crate::{Part, Refusal};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// Takes each field to have no alias, and each `null` to be as good as absent.
    Plain,
    /// Asks the type about both.
    Asking,
    /// Also checks how each changed struct reads, and mends it.
    Mending,
}

/// Whether what the closure left alone is written where it isn't stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Defaults {
    Left,
    Written,
    /// Only in the field `status`.
    OfStatus,
}

pub(super) struct Walk {
    effort: Effort,
    pub(super) trace: Trace,
    pub(super) meaning: Meaning,
    pub(super) doubts: RefCell<Vec<Doubt>>,
    has_dropped_a_null: Cell<bool>,
}

impl Walk {
    pub(super) fn new(effort: Effort, trace: Trace, meaning: &Meaning) -> Self {
        Self {
            effort,
            trace,
            meaning: meaning.clone(),
            doubts: RefCell::default(),
            has_dropped_a_null: Cell::new(false),
        }
    }

    pub(super) fn has_dropped_a_null(&self) -> bool {
        self.has_dropped_a_null.get()
    }

    pub(super) fn root(
        &self,
        old: &Place<'_>,
        new: &Place<'_>,
        part: Part,
    ) -> Result<Merged, Refusal> {
        let defaults = match part {
            Part::Object => Defaults::Left,
            Part::Status => Defaults::OfStatus,
        };
        Ok(Merged { object: self.object(old, new, defaults)?, doubts: self.doubts.take() })
    }

    pub(super) fn value(
        &self,
        old: &Place<'_>,
        new: &Place<'_>,
        defaults: Defaults,
    ) -> Result<Value, Refusal> {
        let is_unchanged = old.seen == new.seen;
        if is_unchanged && (defaults == Defaults::Left || contains(old.held, old.seen)) {
            return Ok(old.held.clone());
        }
        match (old.held, new.seen) {
            (Value::Object(_), Value::Object(_)) => self.object(old, new, defaults),
            (Value::Array(_), Value::Array(_)) if old.seen.is_array() || old.seen.is_null() => {
                self.list(old, new, defaults)
            }
            _ if is_unchanged => Ok(old.held.clone()),
            _ => forms::check(old, new).map(|()| self.fresh(new)),
        }
    }

    fn object(
        &self,
        old: &Place<'_>,
        new: &Place<'_>,
        defaults: Defaults,
    ) -> Result<Value, Refusal> {
        let names = Names::of(old);
        // By stored name. `None` removes the key.
        let mut changes = BTreeMap::<&str, Option<Value>>::new();
        let mut has_own_change = false;

        for key in keys_of_both(old.seen, new.seen) {
            let (before, after) = (old.seen.get(key), new.seen.get(key));
            let defaults = match defaults {
                Defaults::OfStatus if key == "status" => Defaults::Written,
                Defaults::OfStatus => Defaults::Left,
                inherited => inherited,
            };
            let is_unchanged = before == after;
            if is_unchanged && (defaults == Defaults::Left || new.seen[key].is_null()) {
                continue;
            }
            let name = match self.effort {
                _ if old.held.get(key).is_some() => None,
                // A second spelling beside the stored one might win, and so pass the gate.
                Effort::Plain => before.and_then(|_| names.respelled(key)),
                Effort::Asking | Effort::Mending => {
                    names.other(key, before.filter(|it| !it.is_null()).unwrap_or(&new.seen[key]))
                }
            };
            let name = name.unwrap_or(key);
            let (old_field, new_field) = (old.field(name, key), new.field(key, key));
            has_own_change |= !is_unchanged && !is_same_container(old_field.seen, new_field.seen);
            let held = old.held.get(name);
            let merged = match after {
                None => skipped::remainder(&old_field)?,
                // A stored `null` stays, also where a new variant is the first to show it.
                Some(Value::Null) if before.is_none() && held.is_some_and(Value::is_null) => {
                    continue;
                }
                Some(Value::Null) => self.keeps_null(new, key).then_some(Value::Null),
                Some(_) if held.is_none() => Some(self.fresh(&new_field)),
                Some(_) => Some(self.value(&old_field, &new_field, defaults)?),
            };
            if merged.is_none() && self.effort != Effort::Plain {
                changes.extend(names.spellings(key).iter().map(|&it| (it, None)));
            }
            changes.insert(name, merged);
        }

        // Sorted as the server will, also under `preserve_order`: of two spellings, the later wins.
        for (key, value) in fields(old.held) {
            changes.entry(key).or_insert_with(|| Some(value.clone()));
        }
        let merged: Map<_, _> =
            changes.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?))).collect();
        if self.effort == Effort::Mending && has_own_change {
            return Ok(self.repaired(old, new, merged.into()));
        }
        Ok(merged.into())
    }

    /// What to store for a value that has no stored one to start from.
    pub(super) fn fresh(&self, new: &Place<'_>) -> Value {
        match new.seen {
            value if !has_null_field(value) => value.clone(),
            value if self.effort == Effort::Plain => {
                self.has_dropped_a_null.set(true);
                without_nulls(value)
            }
            Value::Array(items) => {
                (0..items.len()).map(|at| self.fresh(&new.item(at, at))).collect()
            }
            object => (fields(object))
                .filter(|(key, it)| !it.is_null() || self.keeps_null(new, key))
                .map(|(key, _)| (key, self.fresh(&new.field(key, key))))
                .collect(),
        }
    }

    pub(super) fn keeps_null(&self, new: &Place<'_>, key: &str) -> bool {
        let is_kept = self.effort != Effort::Plain && new.needs_null(key);
        self.has_dropped_a_null.set(self.has_dropped_a_null.get() || !is_kept);
        is_kept
    }
}

fn is_same_container(one: &Value, other: &Value) -> bool {
    one.is_object() && other.is_object() || one.is_array() && other.is_array()
}
