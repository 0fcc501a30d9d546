//! What the values of one item say of which item it is.

use std::collections::HashSet;

use serde_json::Value;

use crate::ask::digest::{hash, sum};
use crate::json::{fields, is_leaf, items};

pub(super) type Path = &'static [&'static str];

/// These identify the items of a list, up to the first for which two items have one value.
pub(super) const IDENTIFYING: [Path; 6] =
    [&["uid"], &["name"], &["metadata", "name"], &["id"], &["key"], &["type"]];

pub(super) fn identity(item: &Value, path: Path) -> Option<&Value> {
    Some(path.iter().fold(item, |value, key| &value[key])).filter(|it| !it.is_null() && *it != "")
}

/// Whether the two differ in the first of `paths` that both have.
pub(super) fn differ_in(paths: &[Path], old: &Value, new: &Value) -> bool {
    let differs = |path: &Path| Some(identity(old, path)? != identity(new, path)?);
    paths.iter().find_map(differs).unwrap_or(false)
}

pub(super) fn is_unique(list: &[Value], path: Path) -> bool {
    let mut met = HashSet::new();
    list.iter().filter_map(|it| identity(it, path)).all(|it| met.insert(it))
}

/// A hash of the item's strings that are in no list of its own. `None` if it has none.
pub(super) fn own_strings(item: &Value) -> Option<u64> {
    fn strings(value: &Value) -> Option<u64> {
        let parts = fields(value).filter_map(|(key, it)| Some(hash((key, strings(it)?))));
        value.as_str().map(hash).or_else(|| parts.reduce(u64::wrapping_add))
    }
    // An item that is itself a list may be a map's key and value. The value's strings don't tell.
    let parts = items(item).iter().zip(0..).filter_map(|(it, at)| Some(hash((at, it.as_str()?))));
    parts.reduce(u64::wrapping_add).or_else(|| strings(item))
}

/// A hash that is equal for items that differ only in numbers and booleans, set or not.
pub(super) fn apart_from_numbers(item: &Value) -> Option<u64> {
    match item {
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
        Value::String(text) => Some(hash(text)),
        Value::Array(all) => Some(hash(all.iter().map(apart_from_numbers).collect::<Vec<_>>())),
        Value::Object(_) => Some(sum(
            fields(item).filter_map(|(key, it)| Some(hash((key, apart_from_numbers(it)?))))
        )),
    }
}

/// A hash of each scalar and each empty container, with the keys that lead to it. A `null` is no value.
pub(super) fn values(item: &Value) -> HashSet<u64> {
    fn collect(value: &Value, path: u64, all: &mut HashSet<u64>) {
        fields(value).for_each(|(key, it)| collect(it, hash((path, key)), all));
        for item in items(value) {
            collect(item, path, all);
        }
        if is_leaf(value) {
            all.insert(hash((path, value)));
        }
    }
    let mut all = HashSet::new();
    collect(item, 0, &mut all);
    all
}

/// Whether one of their [`values`] is in both, at the same indexes. It stops at the first.
pub(super) fn keeps_a_value_in_place(old: &Value, new: &Value) -> bool {
    fields(old).any(|(key, it)| keeps_a_value_in_place(it, &new[key]))
        || items(old).iter().zip(items(new)).any(|(old, new)| keeps_a_value_in_place(old, new))
        || (is_leaf(old) && old == new)
}

/// Whether the two have one field between them, so that no change could have kept a value.
pub(super) fn have_one_field(old: &Value, new: &Value) -> bool {
    fn collect(value: &Value, path: u64, all: &mut HashSet<u64>) {
        fields(value).for_each(|(key, it)| collect(it, hash((path, key)), all));
        all.extend((!value.is_null() && !value.is_object()).then_some(path));
    }
    let mut all = HashSet::new();
    collect(old, 0, &mut all);
    collect(new, 0, &mut all);
    all.len() <= 1
}
