//! One pass over the three views, which builds the merged value.

use serde_json::{Map, Value};

use super::aliases::Aliases;
use super::pairing::{self, Doubt};
use super::{Refusal, Retype, Views, origins};
use crate::Part;
use crate::json::{keys_of_both, without_nulls};

/// A later one is tried only when the result of the one before doesn't read back right.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Effort {
    Plain,
    /// Looks for fields that are stored under another name.
    Aliases,
    /// Also makes each changed struct read as the closure left it. An enum's new variant may need
    /// a field that was only a default, or give a meaning to one that was unknown.
    Whole,
}

/// A step into the stored JSON.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Field(&'a str),
    /// A key of an object that is too wide to be a struct.
    Entry(&'a str),
    Item(usize),
}

const WIDEST_STRUCT: usize = 64;

pub(super) struct Walk<'a> {
    part: Part,
    effort: Effort,
    aliases: Aliases<'a>,
    path: Vec<Step<'a>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(stored: &'a Value, part: Part, effort: Effort, retype: Retype) -> Self {
        Self { part, effort, aliases: Aliases::new(stored, retype), path: Vec::new() }
    }

    /// `read` is how the last effort's result read back.
    fn value(&mut self, step: Step<'a>, views: Views<'a>, read: &Value) -> Result<Value, Refusal> {
        self.path.push(step);
        let is_unchanged = views.before == views.after;
        let merged = match (views.stored, views.after) {
            _ if is_unchanged && !self.writes_defaults(None) => views.stored.clone(),
            (Value::Object(_), Value::Object(_)) => self.object(views, read)?,
            (Value::Array(stored), Value::Array(after)) => {
                let before = views.before.as_array().map_or(&[][..], Vec::as_slice);
                self.list(stored, before, after, read)?
            }
            _ if is_unchanged => views.stored.clone(),
            _ => without_nulls(views.after),
        };
        self.path.pop();
        Ok(merged)
    }

    pub(super) fn object(&mut self, views: Views<'a>, read: &Value) -> Result<Value, Refusal> {
        let Views { stored, before, after } = views;
        let is_rebuilt = self.effort == Effort::Whole && !self.path.is_empty() && before != after;
        // `None` removes the key.
        let mut changes = std::collections::BTreeMap::<&str, Option<Value>>::new();

        for key in keys_of_both(before, after) {
            let (old, new) = (before.get(key), after.get(key));
            let writes_defaults = is_rebuilt || self.writes_defaults(Some(key));
            if old == new && (!writes_defaults || after[key].is_null()) {
                continue;
            }
            let mut name = key;
            if self.effort >= Effort::Aliases && stored.get(key).is_none() {
                name = self.aliases.find(&self.path, views, key).unwrap_or(key);
            }
            let merged = match (stored.get(name), &after[key]) {
                (_, Value::Null) if old.is_none() => continue,
                (_, Value::Null) => None,
                (None, new) => Some(without_nulls(new)),
                (Some(held), new) => {
                    let is_map = stored.as_object().is_some_and(|it| it.len() > WIDEST_STRUCT);
                    let step = if is_map { Step::Entry(name) } else { Step::Field(name) };
                    let views = Views { stored: held, before: &before[key], after: new };
                    Some(self.value(step, views, &read[key])?)
                }
            };
            changes.insert(name, merged);
        }

        let has_surfaced = |key: &str| is_rebuilt && after[key].is_null() && !read[key].is_null();
        let kept = (stored.as_object().into_iter().flatten())
            .filter(|(key, _)| !changes.contains_key(key.as_str()) && !has_surfaced(key));
        let mut merged: Map<_, _> = kept.map(|(key, it)| (key.clone(), it.clone())).collect();
        merged.extend(changes.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?))));
        Ok(merged.into())
    }

    fn list(
        &mut self,
        stored: &'a [Value],
        before: &'a [Value],
        after: &'a [Value],
        read: &Value,
    ) -> Result<Value, Refusal> {
        let homes = origins::find(stored, before);
        let pairing = pairing::pair(before, after);
        let held = |old: usize| homes[old].map(|home| &stored[home]);
        let is_at_stake = |doubt: &Doubt| match doubt {
            Doubt::Twins(twins) => twins.iter().any(|&old| held(old) != held(twins[0])),
            Doubt::Changed(old) => held(*old).is_some_and(|it| origins::hides(it, &before[*old])),
        };
        if pairing.doubts.iter().any(is_at_stake) {
            return Err(Refusal::UnclearItem(self.place()));
        }

        let mut items = Vec::with_capacity(after.len());
        for (index, (new, old)) in after.iter().zip(pairing.origins).enumerate() {
            items.push(match old.and_then(|old| Some((old, homes[old]?))) {
                Some((old, home)) => {
                    let views = Views { stored: &stored[home], before: &before[old], after: new };
                    (Some(home), self.value(Step::Item(home), views, &read[index])?)
                }
                None => (None, without_nulls(new)),
            });
        }
        if before == after {
            // Only defaults are added, so a set keeps its stored order.
            items.sort_by_key(|(home, _)| *home);
        }
        let items = items.into_iter().map(|(_, item)| item);
        Ok(origins::with_unseen(items, stored, &homes).into())
    }

    /// Whether this place, or its field `key`, is in the status that `modify_status` writes.
    fn writes_defaults(&self, key: Option<&str>) -> bool {
        let top = match self.path.first() {
            Some(Step::Field(top)) => Some(*top),
            Some(Step::Entry(_) | Step::Item(_)) => None,
            None => key,
        };
        self.part == Part::Status && top == Some("status")
    }

    fn place(&self) -> String {
        let steps = self.path.iter().map(|step| match step {
            Step::Field(key) | Step::Entry(key) => format!(".{key}"),
            Step::Item(index) => format!("[{index}]"),
        });
        steps.collect()
    }
}
