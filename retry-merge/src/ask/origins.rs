//! Which stored items each typed item was read from. A set sorts its items and drops repeats, and a
//! lenient type skips those that it can't parse, so the position doesn't always tell.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::digest::{Noise, hash};
use super::{Order, Place};
use crate::json::{contains, fields, has_keys_of, items};

#[derive(Default)]
pub struct Origins {
    /// For each typed item, the indexes of the stored ones that read as it.
    pub homes: Vec<Vec<usize>>,
    /// Stored items that the closure wasn't shown.
    pub unseen: Vec<usize>,
    /// Stored items that it may have been shown, as who knows which, with what each reads as alone.
    pub untraced: Vec<(usize, Value)>,
}

impl Origins {
    pub fn of(list: &Place<'_>) -> Self {
        let (held, seen) = (items(list.held), items(list.seen));
        if held.len() != seen.len() {
            return list.trace_each_item();
        }
        if held.len() <= 1 || held.iter().zip(seen).all(|(held, seen)| is_verbatim(held, seen)) {
            return Self::in_place(held.len());
        }
        match homes_by_value(held, seen) {
            Some(homes) => Self { homes, ..Self::default() },
            None if list.order(seen) == Order::Kept => Self::in_place(held.len()),
            None => list.trace_each_item(),
        }
    }

    pub fn in_place(len: usize) -> Self {
        Self { homes: (0..len).map(|index| vec![index]).collect(), ..Self::default() }
    }
}

impl Place<'_> {
    /// Reads each stored item in a list of its own, and looks for the typed item that is like it.
    fn trace_each_item(&self) -> Origins {
        let (held, seen) = (items(self.held), items(self.seen));
        let read_alone = |item: &Value| {
            let list = self.read(vec![item.clone()].into());
            list.map_or(Some(Value::Null), |mut it| it.get_mut(0).map(Value::take))
        };
        let readings: Vec<_> = held.iter().map(read_alone).collect();
        let again = self.read(self.held.clone());
        let noise = again.map(|it| Noise::between(self.seen, &it)).unwrap_or_default();

        let mut origins = Origins { homes: vec![Vec::new(); seen.len()], ..Origins::default() };
        let mut alike = HashMap::<u64, (Vec<usize>, Vec<usize>)>::new();
        for (index, reading) in readings.iter().enumerate() {
            match reading {
                Some(reading) => alike.entry(noise.digest(reading)).or_default().0.push(index),
                None => origins.unseen.push(index),
            }
        }
        for (index, item) in seen.iter().enumerate() {
            alike.entry(noise.digest(item)).or_default().1.push(index);
        }

        let keeps_repeats = std::cell::LazyCell::new(|| self.order(seen) != Order::Dropped);
        let mut unmatched = Vec::new();
        for (stored, typed) in alike.into_values() {
            if let [only] = *typed {
                origins.homes[only] = stored;
            } else if stored.len() == typed.len() && *keeps_repeats {
                typed.iter().zip(stored).for_each(|(&it, home)| origins.homes[it].push(home));
            } else {
                // Items of a set that differ only in the order of a list, or where others have noise.
                let exactly: HashMap<_, _> = typed.iter().map(|&it| (&seen[it], it)).collect();
                for home in stored {
                    let found = readings[home].as_ref().and_then(|it| exactly.get(it));
                    match found.filter(|_| exactly.len() == typed.len()) {
                        Some(&it) => origins.homes[it].push(home),
                        None => unmatched.push(home),
                    }
                }
            }
        }

        // With every typed item accounted for, the rest were shadowed, as by a later one of their name.
        if origins.homes.iter().any(Vec::is_empty) {
            let with_reading = |it: usize| (it, readings[it].clone().unwrap_or_default());
            origins.untraced = unmatched.into_iter().map(with_reading).collect();
        } else {
            origins.unseen.extend(unmatched);
        }
        origins.unseen.sort_unstable();
        origins
    }
}

/// Whether the type shows all of an item, and adds nothing. Two items may differ only in the key of a
/// `null`, which is how a flattened unit variant is stored.
fn is_verbatim(held: &Value, seen: &Value) -> bool {
    contains(held, seen) && contains(seen, held) && has_keys_of(seen, held)
}

/// The homes, if the values alone prove them, as they usually do: each typed item shares a value with
/// one stored item that no other has, and differs from it in none.
fn homes_by_value(held: &[Value], seen: &[Value]) -> Option<Vec<Vec<usize>>> {
    let [held, seen] = [held, seen].map(|list| list.iter().map(own_values).collect::<Vec<_>>());
    let [in_held, in_seen] = [&held, &seen].map(|list| {
        let mut only_owner = HashMap::new();
        for (index, values) in list.iter().enumerate() {
            for value in values {
                only_owner.entry(value).and_modify(|it| *it = None).or_insert(Some(index));
            }
        }
        only_owner
    });
    let mut taken = HashSet::new();
    let homes = seen.iter().map(|values| {
        let mut homes = values.iter().filter_map(|it| in_seen[&it].and(*in_held.get(&it)?));
        let home = homes.next().filter(|&home| homes.all(|it| it == home))?;
        let agrees = values.iter().all(|(path, it)| held[home].get(path).is_none_or(|at| at == it));
        (agrees && taken.insert(home)).then(|| vec![home])
    });
    homes.collect()
}

/// The scalars of an item that are in no list of its own, by a hash of their path.
fn own_values(item: &Value) -> HashMap<u64, &Value> {
    fn collect<'a>(value: &'a Value, path: u64, all: &mut HashMap<u64, &'a Value>) {
        fields(value).for_each(|(key, it)| collect(it, hash((path, key)), all));
        if !(value.is_null() || value.is_object() || value.is_array()) {
            all.insert(path, value);
        }
    }
    let mut all = HashMap::new();
    collect(item, 0, &mut all);
    all
}
