//! Finds what is stored and would be lost if the type wrote it back.
//!
//! A stored value is unknown if changing it leaves the reading the same. So an alias, a default that
//! the type skips and another spelling are known, and a field that it reads and never writes is not.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::digest::Noise;
use super::{Origins, Place, Slot};
use crate::json::{contains, fields, items, pointer};

type Read<'a> = &'a dyn Fn(Value) -> serde_json::Result<Value>;

impl Place<'_> {
    /// The paths from here to each unknown field, with no indexes. An empty one is this value itself.
    pub fn unknown(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        self.find_unknown("", &mut found);
        found
    }

    /// As [`unknown`](Self::unknown), for an item of this list that reads as `reading` when alone.
    pub fn unknown_in_untraced(&self, held: usize, reading: &Value) -> BTreeSet<String> {
        self.child(Slot::Item { held, seen: 0 }, &self.held[held], reading).unknown()
    }

    fn find_unknown(&self, path: &str, found: &mut BTreeSet<String>) {
        match (self.held, self.seen) {
            (held, seen) if held.is_null() || contains(seen, held) => {}
            (Value::Object(_), Value::Object(_)) => self.find_unknown_fields(path, found),
            (Value::Array(_), Value::Array(_)) => self.find_unknown_in_items(path, found),
            // One item, which the type reads as a list of one.
            (Value::Object(held), Value::Array(_)) => {
                for key in held.keys().filter(|key| self.is_unread(key)) {
                    found.insert(format!("{path}.{key}"));
                }
            }
            (held, seen) => {
                if has_unread_leaf(held, !seen.is_null(), &|it| self.read(it)) {
                    found.insert(path.to_owned());
                }
            }
        }
    }

    fn find_unknown_fields(&self, path: &str, found: &mut BTreeSet<String>) {
        let unshown = self.unshown_keys();
        // Only a container is worth following under its alias. A scalar is as quickly changed.
        let unstored = fields(self.seen)
            .filter(|(key, it)| (it.is_object() || it.is_array()) && self.held.get(key).is_none());
        let aliases: HashMap<_, _> =
            unstored.filter_map(|(key, it)| Some((self.alias(key, it, &unshown)?, key))).collect();

        for (name, _) in fields(self.held) {
            let (key, path) = (aliases.get(name).map_or(name, |key| key), format!("{path}.{name}"));
            if !self.seen[key].is_null() {
                self.field(name, key).find_unknown(&path, found);
            } else if !found.contains(&path) && self.is_unread(name) {
                found.insert(path);
            }
        }
    }

    fn find_unknown_in_items(&self, path: &str, found: &mut BTreeSet<String>) {
        let (origins, path) = (Origins::of(self), format!("{path}[]"));
        for (seen, homes) in origins.homes.iter().enumerate() {
            for &held in homes {
                self.item(held, seen).find_unknown(&path, found);
            }
        }
        for (held, reading) in &origins.untraced {
            let unknown = self.unknown_in_untraced(*held, reading);
            found.extend(unknown.iter().map(|rest| format!("{path}{rest}")));
        }
        if origins.unseen.iter().any(|&held| !self.held[held].is_null()) {
            found.insert(path);
        }
    }

    fn is_unread(&self, key: &str) -> bool {
        has_unread_leaf(&self.held[key], false, &|it| self.read_with(key, Some(it)))
    }
}

/// Whether `value` has a leaf that can change with no change to what `read` gives.
///
/// A leaf that takes no other value that we can think of is known only if the type `is_showing` it.
fn has_unread_leaf(value: &Value, is_showing: bool, read: Read<'_>) -> bool {
    let mut leaves = Vec::new();
    collect_leaves(value, String::new(), &mut leaves);
    if leaves.is_empty() {
        return false;
    }
    let (Ok(first), Ok(again)) = (read(value.clone()), read(value.clone())) else { return true };
    let noise = Noise::between(&first, &again);

    leaves.into_iter().any(|(path, leaf)| {
        let shows = |other: Value| {
            let mut changed = value.clone();
            *changed.pointer_mut(&path).expect("the path was found in this value") = other;
            read(changed).map(|it| !noise.hides(&first, &it))
        };
        let mut answers: Vec<_> = near(leaf).into_iter().map(shows).collect();
        if leaf.is_object() || leaf.is_array() {
            // It is empty, so it is enough that the type minds its kind.
            return matches!(answers[..], [Ok(false)]);
        }
        if let Some(Err(error)) = answers.last() {
            answers.extend(variants_in(&error.to_string(), leaf).into_iter().map(shows));
        }
        answers.into_iter().flatten().max().map_or(!is_showing, |has_shown| !has_shown)
    })
}

/// Each scalar and each empty container, with its JSON pointer. A `null` is none.
fn collect_leaves<'a>(value: &'a Value, path: String, all: &mut Vec<(String, &'a Value)>) {
    fields(value).for_each(|(key, it)| collect_leaves(it, pointer(&path, key), all));
    for (index, item) in items(value).iter().enumerate() {
        collect_leaves(item, format!("{path}/{index}"), all);
    }
    if !value.is_null() && fields(value).next().is_none() && items(value).is_empty() {
        all.push((path, value));
    }
}

/// Other values, one of which a field that takes `leaf` is likely to take as well.
fn near(leaf: &Value) -> Vec<Value> {
    match leaf {
        Value::Bool(it) => vec![(!it).into()],
        Value::Number(number) => match (number.as_i64(), number.as_u64(), number.as_f64()) {
            (Some(it), ..) => vec![it.saturating_add(1).into(), it.saturating_sub(1).into()],
            (_, Some(it), _) => vec![(it - 1).into()],
            (.., float) => vec![float.map(|it| it / 2.0).into(), float.map(|it| it + 1.0).into()],
        },
        Value::String(text) => {
            // A duration, an address or a time still parses with another digit.
            let digit = text.find(|it: char| it.is_ascii_digit()).map(|at| {
                let other = if text[at..].starts_with('1') { 2 } else { 1 };
                format!("{}{other}{}", &text[..at], &text[at + 1..])
            });
            digit.into_iter().chain([format!("{text}x")]).map(Value::from).collect()
        }
        Value::Null | Value::Array(_) | Value::Object(_) => vec![true.into()],
    }
}

/// The other variants that serde lists in "unknown variant `x`, expected `A` or `B`".
fn variants_in(error: &str, own: &Value) -> Vec<Value> {
    let listed = error.strip_prefix("unknown variant").and_then(|it| it.rsplit_once(", expected"));
    let names = listed.into_iter().flat_map(|it| it.1.split('`').skip(1).step_by(2));
    names.filter(|name| own != name).map(Value::from).collect()
}
