//! Compares what a raced run left with what several sound runs left.
//!
//! Where the sound runs disagree, the value is noise, such as a UID or a random token:
//!
//! ```text
//! sound  {"count": 1, "token": "x7"}
//! sound  {"count": 1, "token": "k2"}
//! raced  {"count": 2, "token": "p9"}   differs only at /count
//! ```
//!
//! The order of a list is no difference, and nor is an empty map or a `null` beside an absent one.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde_json::Value;

use super::failure::side_by_side;
use super::field::{self, entries, inside, items};
use super::noise::{Ignored, TIME};
use super::reconcile::{NEW, OLD, forgive};
use super::state::{Names, State};
use crate::path::ObjectId;

const LONGEST_VALUE: usize = 160;

pub(super) struct Difference {
    /// The object's label, and the keys inside it.
    pub path: Vec<String>,
    pub expected: Value,
    pub found: Value,
}

pub(super) fn differences(sound: &[State], raced: &State, ignored: &Ignored) -> Vec<Difference> {
    let names = Names::of(sound);
    let sound = comparable(sound, &names, ignored);
    let mut found =
        between(&sound.iter().collect::<Vec<_>>(), &raced.comparable(&names, ignored), &[]);
    if ignored.is_of_reconciler {
        forgive(&mut found);
    }
    found
}

/// Where the sound runs differ from one another.
pub(super) fn varying(sound: &[State], ignored: &Ignored) -> Vec<Difference> {
    let sound = comparable(sound, &Names::of(sound), ignored);
    sound.iter().skip(1).flat_map(|other| between(&[&sound[0]], other, &[])).collect()
}

fn comparable(states: &[State], names: &Names, ignored: &Ignored) -> Vec<Value> {
    states.iter().map(|state| state.comparable(names, ignored)).collect()
}

/// The places that `differences` can't compare in full, each with the reason.
pub(super) fn noise(sound: &[State], ignored: &Ignored) -> Vec<(String, &'static str)> {
    let Some(first) = sound.first() else { return Vec::new() };
    let first = &first.comparable(&Names::of(sound), ignored);
    let varying = varying(sound, ignored).into_iter().map(|mut it| {
        // The key itself may be made up anew.
        if it.path.len() > 1 && (it.expected.is_null() || it.found.is_null()) {
            it.path.pop();
            it.path.push("*".into());
        }
        (it.place(), "it differs from run to run")
    });
    varying.chain(times(first, &[]).into_iter().map(|it| (place(&it), "the time in it"))).collect()
}

/// Leaves out those that the server sets on every object.
fn times(value: &Value, path: &[String]) -> Vec<Vec<String>> {
    if value.as_str().is_some_and(|text| text.contains(TIME)) {
        return vec![path.to_vec()];
    }
    let fields =
        entries(value).filter(|it| !["creationTimestamp", "deletionTimestamp"].contains(&&**it.0));
    let items = items(value).iter().enumerate().map(|(index, it)| (inside(path, &index), it));
    let all = fields.map(|(key, it)| (inside(path, key), it)).chain(items);
    all.flat_map(|(path, it)| times(it, &path)).collect()
}

fn between(sound: &[&Value], found: &Value, path: &[String]) -> Vec<Difference> {
    let first = sound[0];
    let whole =
        || vec![Difference { path: path.to_vec(), expected: first.clone(), found: found.clone() }];
    // A missing or extra object is one difference, and not one for each field.
    let is_map = |it: &&Value| it.is_object() || (it.is_null() && path.len() != 1);
    let length = |it: &Value| it.as_array().map(Vec::len);

    if sound.contains(&found) {
        Vec::new()
    } else if sound.iter().all(is_map) && is_map(&found) {
        in_maps(sound, found, path).unwrap_or_else(whole)
    } else if first.is_array() && sound.iter().all(|it| length(it) == length(first)) {
        if length(found) == length(first) { in_lists(sound, found, path) } else { whole() }
    } else if sound.iter().all(|it| *it == first)
        || (found.is_null() && !sound.iter().any(|it| it.is_null()))
    {
        whole()
    } else {
        Vec::new()
    }
}

/// `None` if the keys are noise themselves, and there are too many or too few.
fn in_maps(sound: &[&Value], found: &Value, path: &[String]) -> Option<Vec<Difference>> {
    fn keys(map: &Value) -> BTreeSet<&String> {
        map.as_object().into_iter().flatten().map(|(key, _)| key).collect()
    }
    let mut compared = keys(sound[0]);
    compared.retain(|key| sound.iter().all(|map| map.get(key).is_some()));
    let others = |map| keys(map).iter().filter(|key| !compared.contains(*key)).count();
    let counts = sound.iter().map(|map| others(map));
    let (fewest, most) = (counts.clone().min()?, counts.max()?);
    if most == 0 {
        compared.extend(keys(found));
    } else if !(fewest..=most).contains(&others(found)) && !path.is_empty() {
        return None;
    }
    let fields = compared.into_iter().flat_map(|key| {
        let sound: Vec<_> = sound.iter().map(|map| &map[key]).collect();
        between(&sound, &found[key], &inside(path, key))
    });
    Some(fields.collect())
}

/// The lists are all of one length.
fn in_lists(sound: &[&Value], found: &Value, path: &[String]) -> Vec<Difference> {
    let mut slots: Vec<Vec<&Value>> = items(sound[0]).iter().map(|item| vec![item]).collect();
    for list in &sound[1..] {
        let places = align(&slots, items(list));
        slots.iter_mut().zip(places).for_each(|(slot, place)| slot.push(&list[place]));
    }
    let pairs = slots.iter().zip(align(&slots, items(found)));
    pairs.flat_map(|(slot, place)| between(slot, &found[place], &inside(path, &place))).collect()
}

/// For each slot, the index of the item that is most like it. Equal items are paired first.
fn align(slots: &[Vec<&Value>], items: &[Value]) -> Vec<usize> {
    let mut free: Vec<_> = (0..items.len()).collect();
    let mut places = vec![None; slots.len()];
    let cost = |slot: &[&Value], item: usize| {
        between(slot, &items[item], &[String::new(), String::new()]).len()
    };
    for pass in 0..3 {
        for (slot, place) in slots.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
            let best = match pass {
                0 => free.iter().position(|&item| slot.iter().all(|it| **it == items[item])),
                1 => free.iter().position(|&item| cost(slot, item) == 0),
                _ => (0..free.len()).min_by_key(|&index| cost(slot, free[index])),
            };
            *place = best.map(|index| free.remove(index));
        }
    }
    places.into_iter().flatten().collect()
}

/// As `configmaps/web /data/count`.
fn place(path: &[String]) -> String {
    format!("{} {}", path[0], field::pointer(&path[1..])).trim_end().to_owned()
}

impl Difference {
    pub(super) fn place(&self) -> String {
        place(&self.path)
    }

    /// Those inside the object.
    pub(super) fn keys(&self) -> &[String] {
        self.path.get(if self.path[0].ends_with("/*") { 2 } else { 1 }..).unwrap_or_default()
    }

    /// Whether it is in a reconciler's condition, which is known by its type.
    pub(super) fn is_of_condition(&self) -> bool {
        let is_status = |it: &Value| ["True", "Unknown"].iter().any(|status| it == status);
        matches!(self.keys(), [.., list, _] if list == "conditions")
            && (is_status(&self.expected) || is_status(&self.found))
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }

    /// Whether it is in that field of that object, or holds the field.
    pub(super) fn is_in(&self, id: &ObjectId, namespace: &str, field: &[String]) -> bool {
        let keys = match &self.path[..] {
            [label, keys @ ..] if *label == id.label(namespace) => keys,
            [label, _index, keys @ ..] if *label == format!("{}/*", id.plural) => keys,
            _ => return false,
        };
        keys.starts_with(field) || field.starts_with(keys)
    }

    pub(super) fn is_extra_object(&self) -> bool {
        self.path.len() == 1 && count(&self.found) > count(&self.expected)
    }
}

fn count(objects: &Value) -> usize {
    objects.as_array().map_or(usize::from(!objects.is_null()), Vec::len)
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Value| match value {
            _ if self.path.len() == 1 => {
                format!("{} object{}", count(value), if count(value) == 1 { "" } else { "s" })
            }
            Value::Null if self.is_of_condition() => "\"False\" or nothing".to_owned(),
            Value::Null => "nothing".to_owned(),
            Value::String(text) if [OLD, NEW].contains(&&**text) => text.clone(),
            value => value.to_string(),
        };
        let [expected, found] =
            side_by_side([&show(&self.expected), &show(&self.found)], LONGEST_VALUE);
        write!(f, "{}: expected {expected}, found {found}", self.place())
    }
}
