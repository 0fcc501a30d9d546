//! Finds what is stored and would be lost if the type wrote it back.
//!
//! A stored value is unknown if changing it leaves the reading the same. So an alias, a default that
//! the type skips and another spelling are known, and a field that it reads and never writes is not.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::leaves::unread_leaf;
use super::{Names, Origins, Place, Slot};
use crate::json::{contains, embedded, fields, pointer};

/// Unknown values, by their path from some place. A path has no indexes, and an empty one is that
/// place itself.
#[derive(Default)]
pub struct Unknown {
    pub paths: BTreeSet<String>,
    /// Each that is a whole field, with its path and its JSON pointer.
    pub fields: Vec<(String, String)>,
    /// Whether there are others, such as an item that the type leaves out.
    pub has_others: bool,
}

impl Unknown {
    fn add_other(&mut self, path: String) {
        self.paths.insert(path);
        self.has_others = true;
    }
}

impl Place<'_> {
    /// The paths from here to each unknown value.
    pub fn unknown(&self) -> BTreeSet<String> {
        let mut found = Unknown::default();
        self.add_unknown("", &mut found);
        found.paths
    }

    /// As [`add_unknown`](Self::add_unknown), for the items of this list that can't be traced.
    pub fn add_untraced(&self, origins: &Origins, path: &str, found: &mut Unknown) {
        for &(held, ref reading) in &origins.untraced {
            let item = self.child(Slot::Item { held, seen: 0 }, &self.held[held], reading);
            item.unknown().iter().for_each(|rest| found.add_other(format!("{path}{rest}")));
        }
    }

    /// Adds those here to `found`, with `path` as the path to here.
    pub fn add_unknown(&self, path: &str, found: &mut Unknown) {
        match (self.held, self.seen) {
            (held, seen) if held.is_null() || contains(seen, held) => {}
            (Value::Object(_), Value::Object(_)) => self.add_unknown_fields(path, found),
            (Value::Array(_), Value::Array(_)) => self.add_unknown_in_items(path, found),
            (held, seen) => {
                let is_showing = !seen.is_null();
                let unread = match embedded(held) {
                    Some(json) => {
                        unread_leaf(&json, is_showing, &|it| self.read(it.to_string().into()))
                    }
                    None => unread_leaf(held, is_showing, &|it| self.read(it)),
                };
                if let Some(rest) = unread {
                    found.add_other(format!("{path}{rest}"));
                }
            }
        }
    }

    fn add_unknown_fields(&self, path: &str, found: &mut Unknown) {
        let names = Names::of(self);
        // Only a container is worth following under its other name. A scalar is as quickly changed.
        let unstored = fields(self.seen)
            .filter(|(key, it)| (it.is_object() || it.is_array()) && self.held.get(key).is_none());
        let aliases: HashMap<_, _> =
            unstored.filter_map(|(key, it)| Some((names.other(key, it)?, key))).collect();

        for (name, held) in fields(self.held) {
            let (key, path) = (aliases.get(name).map_or(name, |key| key), format!("{path}.{name}"));
            if !self.seen[key].is_null() {
                self.field(name, key).add_unknown(&path, found);
            } else if !held.is_null() && (found.paths.contains(&path) || self.is_unread(name)) {
                found.fields.push((path.clone(), pointer(&self.pointer(), name)));
                found.paths.insert(path);
            }
        }
    }

    fn add_unknown_in_items(&self, path: &str, found: &mut Unknown) {
        let (origins, path) = (Origins::of(self), format!("{path}[]"));
        for (seen, homes) in origins.homes.iter().enumerate() {
            for &held in homes {
                self.item(held, seen).add_unknown(&path, found);
            }
        }
        self.add_untraced(&origins, &path, found);
        if origins.unseen.iter().any(|&held| !self.held[held].is_null()) {
            found.add_other(path);
        }
    }

    fn is_unread(&self, key: &str) -> bool {
        unread_leaf(&self.held[key], false, &|it| self.read_with(key, Some(it))).is_some()
    }
}
