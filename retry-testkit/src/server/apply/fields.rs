//! A set of an object's fields, as `managedFields` has it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::json::{entries, is_empty};
use crate::server::schema::Schema;

/// A tree whose steps are `f:name` for a field, `k:{"name":"web"}` for an item with keys, and
/// `v:"web"` for an item of a set. No branch is empty.
#[derive(Clone, Default, PartialEq)]
pub(in crate::server) struct Fields {
    /// Whether this place itself is in the set, apart from what is inside it.
    pub is_member: bool,
    inside: BTreeMap<String, Self>,
}

impl Fields {
    pub(super) fn new(is_member: bool, inside: impl Iterator<Item = (String, Self)>) -> Self {
        Self { is_member, inside: inside.filter(|it| !it.1.is_empty()).collect() }
    }

    /// The fields at paths such as `spec.replicas`.
    pub(in crate::server) fn at(paths: &[&str]) -> Self {
        let each = paths.iter().map(|path| {
            let leaf = Self { is_member: true, ..Self::default() };
            path.rsplit('.')
                .fold(leaf, |it, key| Self::new(false, [(format!("f:{key}"), it)].into_iter()))
        });
        each.fold(Self::default(), |all, it| all.or(&it))
    }

    pub(super) fn from_json(json: &Value) -> Self {
        let inside = entries(json).filter(|it| it.0 != ".").map(|(step, it)| {
            let mut fields = Self::from_json(it);
            fields.is_member |= is_empty(it);
            (step.clone(), fields)
        });
        Self::new(json.get(".").is_some(), inside)
    }

    pub(super) fn to_json(&self) -> Value {
        let own = (self.is_member && !self.inside.is_empty()).then(|| (".".to_owned(), json!({})));
        let inside = self.inside.iter().map(|(step, it)| (step.clone(), it.to_json()));
        own.into_iter().chain(inside).collect::<Map<_, _>>().into()
    }

    pub(in crate::server) fn is_empty(&self) -> bool {
        !self.is_member && self.inside.is_empty()
    }

    pub(super) fn get(&self, step: &str) -> Option<&Self> {
        self.inside.get(step)
    }

    pub(in crate::server) fn or(mut self, other: &Self) -> Self {
        self.is_member |= other.is_member;
        for (step, other) in &other.inside {
            let own = self.inside.entry(step.clone()).or_default();
            *own = std::mem::take(own).or(other);
        }
        self
    }

    pub(in crate::server) fn and(&self, other: &Self) -> Self {
        let both = self
            .inside
            .iter()
            .filter_map(|(step, it)| Some((step.clone(), it.and(other.get(step)?))));
        Self::new(self.is_member && other.is_member, both)
    }

    /// Without the members of `other`. What is inside those stays.
    pub(in crate::server) fn without(mut self, other: &Self) -> Self {
        self.is_member &= !other.is_member;
        self.narrow(other, Self::without)
    }

    /// Without the members of `other`, and all that is inside them.
    pub(super) fn outside(self, other: &Self) -> Self {
        if other.is_member { Self::default() } else { self.narrow(other, Self::outside) }
    }

    fn narrow(mut self, other: &Self, by: fn(Self, &Self) -> Self) -> Self {
        for (step, other) in &other.inside {
            let left = self.inside.remove_entry(step).map(|(step, it)| (step, by(it, other)));
            self.inside.extend(left.filter(|it| !it.1.is_empty()));
        }
        self
    }

    /// With each field of a struct that has a member inside it.
    pub(super) fn with_parents(mut self, schema: &Schema) -> Self {
        for (step, inner) in &mut self.inside {
            let key = step.strip_prefix("f:");
            inner.is_member |= key.is_some_and(|key| schema.named(key).is_some());
            let schema = key.map_or(schema.item(), |key| schema.field(key));
            *inner = std::mem::take(inner).with_parents(schema);
        }
        self
    }

    /// Each member as the server's messages have it, such as `.spec.containers[name="web"].image`.
    pub(super) fn paths(&self) -> Vec<String> {
        let inside = self.inside.iter().flat_map(|(step, it)| {
            let step = match step.split_at_checked(2).unwrap_or_default() {
                ("f:", key) => format!(".{key}"),
                ("k:", keys) => {
                    let keys = serde_json::from_str(keys).unwrap_or_default();
                    let keys: Vec<_> =
                        entries(&keys).map(|(key, it)| format!("{key}={it}")).collect();
                    format!("[{}]", keys.join(","))
                }
                (_, value) => format!("[={value}]"),
            };
            it.paths().into_iter().map(move |rest| format!("{step}{rest}"))
        });
        self.is_member.then(String::new).into_iter().chain(inside).collect()
    }
}
