//! Puts equal sets in one order, so that the rest of the merge can compare with `==`.
//!
//! Two equal `HashSet`s are written in different orders, and so is a `Vec` that the closure reversed.
//! The type is asked which it is, but only where the same items do turn up in two orders.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::Retype;
use crate::ask::digest::{digest, hash, sum};
use crate::ask::{Order, Place};
use crate::json::{fields, items};

pub(super) fn sorted_alike<'a>(
    before: &'a Value,
    after: &'a Value,
    retype: Retype,
) -> [Cow<'a, Value>; 2] {
    let mut reordered = HashSet::new();
    find_reordered(before, after, &mut reordered);
    [before, after].map(|view| {
        let root = Place::root(view, view, retype);
        let sorted = if reordered.is_empty() { None } else { sorted(&root, &reordered) };
        sorted.map_or(Cow::Borrowed(view), Cow::Owned)
    })
}

/// The addresses of lists.
type Lists = HashSet<*const Value>;

/// Lists that have the same path and the same items, each with a hash of its order.
type Namesakes = HashMap<(u64, u64), Vec<(u64, *const Value)>>;

fn find_reordered(before: &Value, after: &Value, found: &mut Lists) {
    if before.is_object() && after.is_object() {
        fields(before).for_each(|(key, it)| find_reordered(it, &after[key], found));
    } else if before.is_array() && after.is_array() && before != after {
        let mut all = Namesakes::new();
        note_lists(before, 0, &mut all);
        note_lists(after, 0, &mut all);
        let mixed = all.values().filter(|lists| lists.iter().any(|it| it.0 != lists[0].0));
        found.extend(mixed.flatten().map(|it| it.1));
    }
}

/// Returns a hash of `value` that no order changes.
fn note_lists(value: &Value, path: u64, all: &mut Namesakes) -> u64 {
    match value {
        Value::Object(_) => sum(fields(value).map(|(key, it)| {
            let path = hash((path, key));
            hash((path, note_lists(it, path, all)))
        })),
        Value::Array(items) => {
            let order: Vec<_> = items.iter().map(|it| hash(note_lists(it, path, all))).collect();
            let content = sum(order.iter().copied());
            if order.len() > 1 {
                all.entry((path, content)).or_default().push((hash(order), value));
            }
            content
        }
        scalar => hash(scalar),
    }
}

/// A copy of what is at `place`, with those of `reordered` sorted that are sets. `None` if none is.
fn sorted(place: &Place<'_>, reordered: &Lists) -> Option<Value> {
    let mut copy = None;
    for (key, _) in fields(place.seen) {
        if let Some(field) = sorted(&place.field(key, key), reordered) {
            copy.get_or_insert_with(|| place.seen.clone())[key] = field;
        }
    }
    let list = items(place.seen);
    for index in 0..list.len() {
        if let Some(item) = sorted(&place.item(index, index), reordered) {
            copy.get_or_insert_with(|| place.seen.clone())[index] = item;
        }
    }
    // Two items are enough to tell a long `Vec`.
    let is_set = || [2, list.len()].iter().all(|&len| place.order(&list[..len]) == Order::Dropped);
    if reordered.contains(&std::ptr::from_ref(place.seen)) && is_set() {
        copy.get_or_insert_with(|| place.seen.clone()).as_array_mut()?.sort_by_cached_key(digest);
    }
    copy
}
