//! What the gate lets differ: what two parses of the same JSON have been seen to differ in.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use serde_json::Value;

/// A hash of the keys that lead to a value. The items of a list share the list's.
type Spot = u64;

const ROOT: Spot = 0;

#[derive(Default)]
pub(super) struct Slack {
    /// Where a value has changed between parses.
    varying: HashSet<Spot>,
    /// The values of a first parse, and whether each has been in every later one.
    is_steady: HashMap<(Spot, u64), bool>,
    /// Where a list's order has changed between parses.
    shuffled: HashSet<Spot>,
}

impl Slack {
    /// Notes how a later parse differs from the first. Returns whether any of that is news.
    pub(super) fn learn(&mut self, first: &Value, later: &Value) -> bool {
        if first == later && self.varying.is_empty() {
            return false;
        }
        let mut is_news = false;
        let (firsts, laters) = (count_scalars(first), count_scalars(later));
        for (&scalar, count) in &firsts {
            let is_steady = self.is_steady.entry(scalar).or_insert(true);
            if *is_steady && laters.get(&scalar) != Some(count) {
                self.varying.insert(scalar.0);
                (*is_steady, is_news) = (false, true);
            }
        }
        let [mut firsts, mut laters] = [HashMap::new(), HashMap::new()];
        self.note_orders(first, ROOT, &mut firsts);
        self.note_orders(later, ROOT, &mut laters);
        for (spot, order) in firsts {
            is_news |= laters.get(&spot) != Some(&order) && self.shuffled.insert(spot);
        }
        is_news
    }

    /// `value` with all that may differ made `null`, or sorted.
    pub(super) fn normal(&self, value: &Value) -> Value {
        self.normal_at(value, ROOT)
    }

    fn normal_at(&self, value: &Value, spot: Spot) -> Value {
        match value {
            Value::Object(fields) => {
                let normal =
                    |(key, it): (&String, _)| (key.clone(), self.normal_at(it, hash((spot, key))));
                fields.iter().map(normal).collect()
            }
            Value::Array(items) => {
                let mut items: Vec<_> = items.iter().map(|it| self.normal_at(it, spot)).collect();
                if self.shuffled.contains(&spot) {
                    items.sort_by_cached_key(|it| (hash_apart_from_nulls(it), hash(it)));
                }
                items.into()
            }
            scalar if self.varies(spot, scalar) => Value::Null,
            scalar => scalar.clone(),
        }
    }

    /// One item may have a stored value where another has a random default.
    fn varies(&self, spot: Spot, scalar: &Value) -> bool {
        self.varying.contains(&spot) && self.is_steady.get(&(spot, hash(scalar))) != Some(&true)
    }

    /// Sums a hash of each list's order into its spot. Returns a hash of `value` that no order changes.
    fn note_orders(&self, value: &Value, spot: Spot, orders: &mut HashMap<Spot, u64>) -> u64 {
        let mut parts: Vec<_> = match value {
            Value::Object(fields) => (fields.iter())
                .map(|(key, it)| (key, self.note_orders(it, hash((spot, key)), orders)))
                .filter(|field| field.1 != 0)
                .map(hash)
                .collect(),
            Value::Array(items) => {
                let items: Vec<_> =
                    items.iter().map(|it| self.note_orders(it, spot, orders)).collect();
                let order = orders.entry(spot).or_default();
                *order = order.wrapping_add(hash(&items));
                items
            }
            scalar if self.varies(spot, scalar) => return 0,
            scalar => return hash(scalar),
        };
        parts.sort_unstable();
        hash(parts)
    }
}

fn count_scalars(root: &Value) -> HashMap<(Spot, u64), usize> {
    let mut counts = HashMap::new();
    visit(root, ROOT, &mut |spot, value| {
        if !value.is_object() && !value.is_array() {
            *counts.entry((spot, hash(value))).or_default() += 1;
        }
    });
    counts
}

fn visit(value: &Value, spot: Spot, each: &mut impl FnMut(Spot, &Value)) {
    each(spot, value);
    match value {
        Value::Object(all) => all.iter().for_each(|(key, it)| visit(it, hash((spot, key)), each)),
        Value::Array(items) => items.iter().for_each(|it| visit(it, spot, each)),
        _ => {}
    }
}

fn hash_apart_from_nulls(root: &Value) -> u64 {
    let mut scalars = Vec::new();
    visit(root, ROOT, &mut |spot, value| {
        let is_wanted = !value.is_object() && !value.is_array() && !value.is_null();
        scalars.extend(is_wanted.then(|| hash((spot, value))));
    });
    hash(scalars)
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
