//! Compares readings by hash. Two readings of one JSON may differ in the order of a `HashSet`, and in
//! *noise*: a default that is random, or the time.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::json::{fields, items};

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Equal for values that differ only in the order of their lists.
pub fn digest(value: &Value) -> u64 {
    Noise::default().digest(value)
}

/// The fields that are noise, each as a hash of the keys that lead to it.
#[derive(Default)]
pub struct Noise(HashSet<u64>);

impl Noise {
    /// What differs between two readings of the same JSON.
    pub fn between(one: &Value, other: &Value) -> Self {
        let [mut ones, mut others] = [HashMap::new(), HashMap::new()];
        sum_leaves(one, 0, &mut ones);
        sum_leaves(other, 0, &mut others);
        let paths = ones.keys().chain(others.keys()).copied();
        Self(paths.filter(|path| ones.get(path) != others.get(path)).collect())
    }

    /// Whether the two differ only in order and in this noise.
    pub fn hides(&self, one: &Value, other: &Value) -> bool {
        self.digest(one) == self.digest(other)
    }

    pub fn digest(&self, value: &Value) -> u64 {
        self.digest_at(value, 0)
    }

    fn digest_at(&self, value: &Value, path: u64) -> u64 {
        let field = |(key, value)| {
            let path = hash((path, key));
            if self.0.contains(&path) { 0 } else { hash((path, self.digest_at(value, path))) }
        };
        match value {
            Value::Object(_) => hash(('{', sum(fields(value).map(field)))),
            Value::Array(items) => {
                hash(('[', sum(items.iter().map(|it| self.digest_at(it, path)))))
            }
            _ if self.0.contains(&path) => 0,
            leaf => hash(leaf),
        }
    }
}

pub fn sum(hashes: impl IntoIterator<Item = u64>) -> u64 {
    hashes.into_iter().fold(0, u64::wrapping_add)
}

fn sum_leaves(value: &Value, path: u64, sums: &mut HashMap<u64, u64>) {
    fields(value).for_each(|(key, it)| sum_leaves(it, hash((path, key)), sums));
    for item in items(value) {
        sum_leaves(item, path, sums);
    }
    if !value.is_object() && !value.is_array() {
        let sum = sums.entry(path).or_default();
        *sum = sum.wrapping_add(hash(value));
    }
}
