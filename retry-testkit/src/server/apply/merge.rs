//! Merges what a manager applies into the stored object, and removes what it has dropped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Map, Value};

use super::fields::Fields;
use super::parts::{fields_of, is_atomic, step_to};
use crate::json::{entries, is_empty, items};
use crate::server::schema::{Schema, Shape};

/// Why `applied` doesn't fit its schema. Apply prunes nothing, and is strict about lists.
pub(super) fn misfit(applied: &Value, schema: &Schema) -> Option<String> {
    if applied.is_null() {
        return None;
    }
    if let Some(wanted) = schema.shape.wanted_for(applied) {
        return Some(format!(": expected {wanted}, got {applied}"));
    }
    let is_closed = schema.object().is_some_and(|it| it.others.is_none() && !it.fields.is_empty());
    let in_field = |(key, value): (&String, _)| match schema.named(key) {
        None if is_closed => Some(format!(".{key}: field not declared in schema")),
        _ => misfit(value, schema.field(key)).map(|why| format!(".{key}{why}")),
    };
    let mut seen = BTreeSet::new();
    let in_item = |(index, item): (usize, &Value)| match step_to(item, schema) {
        Some(step) if item.is_null() || step == "k:{}" => {
            Some(format!(": element {index}: associative list has an element that omits its keys"))
        }
        Some(step) if !seen.insert(step.clone()) => {
            Some(format!(": duplicate entries for key {}", &step[2..]))
        }
        _ => misfit(item, schema.item()).map(|why| format!("[{index}]{why}")),
    };
    entries(applied)
        .find_map(in_field)
        .or_else(|| items(applied).iter().enumerate().find_map(in_item))
}

pub(super) fn merge(stored: &Value, applied: &Value, schema: &Schema) -> Value {
    // A `null` over a map or a list claims the place, and leaves what others keep in it.
    let form = if applied.is_null() { stored } else { applied };
    let is_other_type = matches!(schema.shape, Shape::Any) && !stored.is_object();
    if is_empty(stored) || is_other_type || is_atomic(schema, form) {
        return applied.clone();
    }
    if stored.is_array() {
        return merge_lists(items(stored), items(applied), schema);
    }
    let kept = entries(stored).filter(|it| applied.get(it.0).is_none());
    let mut merged: Map<_, _> = kept.map(|(key, it)| (key.clone(), it.clone())).collect();
    for (key, value) in entries(applied) {
        merged.insert(key.clone(), merge(&stored[key], value, schema.field(key)));
    }
    merged.into()
}

/// The applied items come in their own order, and the others stay between them where they can.
fn merge_lists(stored: &[Value], applied: &[Value], schema: &Schema) -> Value {
    let with_step = |item| (step_to(item, schema).unwrap_or_default(), item);
    let [mut old, mut new] =
        [stored, applied].map(|list| list.iter().map(with_step).collect::<VecDeque<_>>());
    let mut twins = BTreeMap::new();
    for (step, item) in &old {
        twins.entry(step.clone()).and_modify(|it| *it = &Value::Null).or_insert(*item);
    }
    let is_applied: BTreeSet<_> = new.iter().map(|it| it.0.clone()).collect();

    let mut merged = Vec::new();
    loop {
        let next_shared = new.iter().map(|it| &it.0).find(|step| twins.contains_key(*step));
        match old.front() {
            Some((step, item)) if !is_applied.contains(step) => merged.push((*item).clone()),
            Some((step, _)) if next_shared.is_some_and(|next| next != step) => {}
            front => {
                let is_placed =
                    |step: &String| !new.iter().any(|it| it.0 == *step) || new[0].0 == *step;
                if front.is_some_and(|it| is_placed(&it.0)) {
                    old.pop_front();
                }
                match new.pop_front() {
                    Some((step, item)) => {
                        let stored = twins.get(&step).copied().unwrap_or(&Value::Null);
                        merged.push(merge(stored, item, schema.item()));
                    }
                    None if old.is_empty() => return merged.into(),
                    None => {}
                }
                continue;
            }
        }
        old.pop_front();
    }
}

/// Without what the manager applied `last` time, unless someone has it among the `owned` fields.
/// A struct or an item goes whole, with its defaults, once nobody owns a part of it.
pub(super) fn prune(merged: &Value, last: Fields, owned: Fields, schema: &Schema) -> Value {
    let all = |value: &Value| fields_of(value, schema).with_parents(schema);
    let (present, last) = (all(merged), last.with_parents(schema));
    let lost_by =
        |removed: &Fields| present.clone().without(&all(&remove(merged, removed, schema)));
    let unowned = lost_by(&last).without(&owned.with_parents(schema));
    remove(merged, &lost_by(&unowned).and(&last), schema)
}

/// A map or a list that loses all that it held becomes `null`.
fn remove(value: &Value, fields: &Fields, schema: &Schema) -> Value {
    let part =
        |step: Option<String>, value: &Value, schema| match step.and_then(|it| fields.get(&it)) {
            Some(fields) => (!fields.is_member).then(|| remove(value, fields, schema)),
            None => Some(value.clone()),
        };
    let left: Value = match value {
        Value::Object(map) => map
            .iter()
            .filter_map(|(key, it)| {
                Some((key.clone(), part(Some(format!("f:{key}")), it, schema.field(key))?))
            })
            .collect::<Map<_, _>>()
            .into(),
        Value::Array(list) => {
            list.iter().filter_map(|it| part(step_to(it, schema), it, schema.item())).collect()
        }
        scalar => return scalar.clone(),
    };
    if is_empty(&left) { Value::Null } else { left }
}
