//! One place in which a run's state isn't as it should be.

use serde_json::Value;

use crate::field;
use crate::path::ObjectId;

/// A path that leads into an object, for values whose place doesn't matter.
pub(super) const INSIDE: [String; 2] = [String::new(), String::new()];

pub(crate) struct Difference {
    /// The object's label, and the keys inside it. Objects whose names vary are a list with a label
    /// such as `pods/*`, so there the first key is an index.
    pub path: Vec<String>,
    pub nature: Nature,
    pub expected: Value,
    pub found: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nature {
    Value,
    /// A random value or a time was made anew, and should have stayed.
    Replaced,
    /// One stayed, and should have been made anew.
    Kept,
}

impl Difference {
    pub(crate) fn new(path: &[String], expected: &Value, found: &Value) -> Self {
        let (expected, found) = (expected.clone(), found.clone());
        Self { path: path.to_vec(), nature: Nature::Value, expected, found }
    }

    /// The object's label.
    pub(crate) fn object(&self) -> &str {
        &self.path[0]
    }

    /// As `configmaps/web /data/count`.
    pub(crate) fn place(&self) -> String {
        place(&self.path)
    }

    /// Whether it is among objects whose names vary.
    pub(crate) fn is_unnamed(&self) -> bool {
        self.object().ends_with("/*")
    }

    /// Those inside the object.
    pub(crate) fn keys(&self) -> &[String] {
        self.path.get(if self.is_unnamed() { 2 } else { 1 }..).unwrap_or_default()
    }

    pub(crate) fn is_in_secret(&self) -> bool {
        self.object().starts_with("secrets/")
    }

    pub(crate) fn is_in_status(&self) -> bool {
        self.keys().first().is_some_and(|it| it == "status")
    }

    /// Whether it is in a reconciler's condition, which is known by its type.
    pub(crate) fn is_of_condition(&self) -> bool {
        let is_status = |it: &Value| ["True", "Unknown"].iter().any(|status| it == status);
        matches!(self.keys(), [.., list, _] if list == "conditions")
            && (is_status(&self.expected) || is_status(&self.found))
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }

    /// Whether it is in that field of that object, or holds the field.
    pub(crate) fn is_in(&self, id: &ObjectId, namespace: &str, field: &[String]) -> bool {
        let keys = match &self.path[..] {
            [label, keys @ ..] if *label == id.label(namespace) => keys,
            [label, _index, keys @ ..] if *label == format!("{}/*", id.plural) => keys,
            _ => return false,
        };
        keys.starts_with(field) || field.starts_with(keys)
    }

    pub(crate) fn is_extra_object(&self) -> bool {
        self.path.len() == 1 && self.counts()[1] > self.counts()[0]
    }

    /// How many objects were expected and found, if it is about whole ones.
    pub(crate) fn counts(&self) -> [usize; 2] {
        let count = |it: &Value| it.as_array().map_or(usize::from(!it.is_null()), Vec::len);
        [&self.expected, &self.found].map(count)
    }
}

pub(super) fn place(path: &[String]) -> String {
    format!("{} {}", path[0], field::pointer(&path[1..])).trim_end().to_owned()
}
