//! Which item of a list became which, going by their values alone, in linear time.
//!
//! Each rule pairs some of what the rules before it left: equal items, items of one name, items
//! that share a value which no other has, and items in the same place between paired ones.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde_json::Value;

/// The first of these that two items both have says whether they are one.
const IDENTIFYING: [&[&str]; 6] =
    [&["uid"], &["name"], &["metadata", "name"], &["id"], &["key"], &["type"]];

/// These take few values, so it is only chance if one is unique in a short list.
const NOT_TELLING: [&str; 8] =
    ["apiGroup", "apiVersion", "effect", "kind", "namespace", "operator", "protocol", "status"];

pub(super) struct Pairing {
    /// For each new item, the index of the old one.
    pub origins: Vec<Option<usize>>,
    pub doubts: Vec<Doubt>,
}

/// Old items whose fate the values don't tell.
pub(super) enum Doubt {
    /// These are equal, and only some are left.
    Twins(Vec<usize>),
    /// This one was removed, or is one of the new items.
    Changed(usize),
}

/// Indexes of old items, and of new ones.
type Group = (Vec<usize>, Vec<usize>);

pub(super) fn pair(old: &[Value], new: &[Value]) -> Pairing {
    let mut lists =
        Lists { old, new, origins: vec![None; new.len()], is_taken: vec![false; old.len()] };
    let mut doubts = Vec::new();

    let equals = lists.groups(|item| [item]);
    equals.iter().filter(|(old, new)| old.len() == new.len()).for_each(|it| lists.join_all(it));
    if lists.is_taken.contains(&false) && lists.origins.contains(&None) {
        let named = lists.groups(identity);
        named.iter().filter(|it| is_one_to_one(it)).for_each(|it| lists.join_all(it));
        let linked = lists.by_telling_values();
        lists.by_position();
        for group in &equals {
            let left = lists.free_of(group);
            if left.0.len() > left.1.len() && !left.1.is_empty() {
                doubts.push(Doubt::Twins(left.0.clone()));
            }
            lists.join_all(&left);
        }
        lists.by_position();
        let linked = linked.into_iter().filter(|&(old, new)| lists.are_free(old, new));
        doubts.extend(linked.map(|(old, _)| Doubt::Changed(old)));
        doubts.extend(lists.runs().iter().flat_map(|run| lists.maybe_changed(run)));
    }
    Pairing { origins: lists.origins, doubts }
}

struct Lists<'a> {
    old: &'a [Value],
    new: &'a [Value],
    origins: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a> Lists<'a> {
    fn are_free(&self, old: usize, new: usize) -> bool {
        !self.is_taken[old] && self.origins[new].is_none()
    }

    fn free_of(&self, (old, new): &Group) -> Group {
        (
            old.iter().copied().filter(|&old| !self.is_taken[old]).collect(),
            new.iter().copied().filter(|&new| self.origins[new].is_none()).collect(),
        )
    }

    fn join(&mut self, old: usize, new: usize) {
        if self.are_free(old, new) && !are_distinct(&self.old[old], &self.new[new]) {
            (self.origins[new], self.is_taken[old]) = (Some(old), true);
        }
    }

    fn join_all(&mut self, (old, new): &Group) {
        old.iter().zip(new).for_each(|(&old, &new)| self.join(old, new));
    }

    /// All the items, paired or not, under each key that `keys` gives for them.
    fn groups<K: Hash + Eq, I: IntoIterator<Item = K>>(
        &self,
        keys: impl Fn(&'a Value) -> I,
    ) -> Vec<Group> {
        let mut groups = HashMap::<K, Group>::new();
        for (index, item) in self.old.iter().enumerate() {
            keys(item).into_iter().for_each(|key| groups.entry(key).or_default().0.push(index));
        }
        for (index, item) in self.new.iter().enumerate() {
            keys(item).into_iter().for_each(|key| groups.entry(key).or_default().1.push(index));
        }
        groups.into_values().collect()
    }

    /// Pairs items that are each other's best match. Returns every candidate.
    fn by_telling_values(&mut self) -> Vec<(usize, usize)> {
        let mut votes = HashMap::<(usize, usize), usize>::new();
        for (old, new) in self.groups(telling_fields).iter().filter(|it| is_one_to_one(it)) {
            let (old, new) = (old[0], new[0]);
            if self.are_free(old, new) && !are_distinct(&self.old[old], &self.new[new]) {
                *votes.entry((old, new)).or_default() += 1;
            }
        }
        // Staying in place breaks a tie. An item's best is a score, and how many have it.
        let score = |(old, new): (usize, usize), votes: usize| 2 * votes + usize::from(old == new);
        let (mut best_old, mut best_new) =
            (vec![(0, 0); self.old.len()], vec![(0, 0); self.new.len()]);
        for (&link, &votes) in &votes {
            for best in [&mut best_old[link.0], &mut best_new[link.1]] {
                match score(link, votes) {
                    score if score > best.0 => *best = (score, 1),
                    score if score == best.0 => best.1 += 1,
                    _ => {}
                }
            }
        }
        for (&(old, new), &votes) in &votes {
            if [best_old[old], best_new[new]] == [(score((old, new), votes), 1); 2] {
                self.join(old, new);
            }
        }
        votes.into_keys().collect()
    }

    fn by_position(&mut self) {
        for run in self.runs().iter().filter(|(old, new)| old.len() == new.len()) {
            self.join_all(run);
        }
    }

    /// The free items, grouped by the pair that they follow.
    fn runs(&self) -> Vec<Group> {
        let mut runs = HashMap::<Option<usize>, Group>::new();
        let mut last = None;
        for (index, &is_taken) in self.is_taken.iter().enumerate() {
            if is_taken { last = Some(index) } else { runs.entry(last).or_default().0.push(index) }
        }
        last = None;
        for (index, &origin) in self.origins.iter().enumerate() {
            if origin.is_some() {
                last = origin;
            } else {
                runs.entry(last).or_default().1.push(index);
            }
        }
        runs.into_values().collect()
    }

    /// The old items of a run that could be one of its new ones.
    fn maybe_changed(&self, (old, new): &Group) -> Vec<Doubt> {
        let new = || new.iter().map(|&index| &self.new[index]);
        let names: HashSet<_> = new().map(identity).collect();
        let values: HashSet<_> = new().flat_map(fields).collect();
        let could_be = |item| match identity(item) {
            _ if names.is_empty() => false,
            name @ Some(_) if !names.contains(&None) => names.contains(&name),
            _ => fields(item).count() <= 1 || fields(item).any(|it| values.contains(&it)),
        };
        old.iter()
            .filter(|&&index| could_be(&self.old[index]))
            .map(|&it| Doubt::Changed(it))
            .collect()
    }
}

fn is_one_to_one((old, new): &Group) -> bool {
    old.len() == 1 && new.len() == 1
}

fn at<'a>(item: &'a Value, path: &[&str]) -> Option<&'a Value> {
    Some(path.iter().fold(item, |value, key| &value[key])).filter(|value| !value.is_null())
}

fn identity(item: &Value) -> Option<(&'static [&'static str], &Value)> {
    IDENTIFYING.into_iter().find_map(|path| Some((path, at(item, path)?)))
}

fn are_distinct(old: &Value, new: &Value) -> bool {
    let differs = |path| Some(at(old, path)? != at(new, path)?);
    IDENTIFYING.into_iter().find_map(differs).unwrap_or(false)
}

fn fields(item: &Value) -> impl Iterator<Item = (&String, &Value)> {
    item.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}

fn telling_fields(item: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let is_common = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(_) => fields(value).next().is_none(),
        value => value.is_boolean() || value == "",
    };
    fields(item).filter(move |(key, value)| !is_common(value) && !NOT_TELLING.contains(&&***key))
}
