//! Finds what is stored and would be lost if the type wrote it back.
//!
//! A stored value is unknown if changing it leaves the reading the same. So an alias, a default that
//! the type skips and another spelling are known, and a field that it reads and never writes is not.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::leaves::unread_leaf;
use super::{Names, Origins, Place, Slot};
use crate::json::{contains, embedded, fields};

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
            (held, seen) => {
                let is_showing = !seen.is_null();
                let unread = match embedded(held) {
                    Some(json) => {
                        unread_leaf(&json, is_showing, &|it| self.read(it.to_string().into()))
                    }
                    None => unread_leaf(held, is_showing, &|it| self.read(it)),
                };
                found.extend(unread.map(|rest| format!("{path}{rest}")));
            }
        }
    }

    fn find_unknown_fields(&self, path: &str, found: &mut BTreeSet<String>) {
        let names = Names::of(self);
        // Only a container is worth following under its other name. A scalar is as quickly changed.
        let unstored = fields(self.seen)
            .filter(|(key, it)| (it.is_object() || it.is_array()) && self.held.get(key).is_none());
        let aliases: HashMap<_, _> =
            unstored.filter_map(|(key, it)| Some((names.other(key, it)?, key))).collect();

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
        unread_leaf(&self.held[key], false, &|it| self.read_with(key, Some(it))).is_some()
    }
}
