//! Which item of a list became which, going by their values alone, in linear time.
//!
//! Each rule pairs some of what the rules before it left, and only on evidence that nothing
//! contradicts. The rest is a [`Doubt`], which matters only if the items hold unknown fields.

mod evidence;
mod places;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde_json::Value;

use evidence::{IDENTIFYING, Path, differ_in, identity, is_unique, own_strings, values};

pub(super) struct Pairing {
    /// For each new item, the index of the old one.
    pub origins: Vec<Option<usize>>,
    pub doubts: Vec<Doubt>,
}

/// Old items whose fate the values don't tell.
pub(super) enum Doubt {
    /// These are equal, and any may have become what another did.
    Twins(Vec<usize>),
    /// This one was removed, or is one of several new items.
    Fate(usize),
}

/// Indexes of old items, and of new ones.
#[derive(Default)]
struct Group {
    old: Vec<usize>,
    new: Vec<usize>,
}

struct Lists<'a> {
    old: &'a [Value],
    new: &'a [Value],
    /// The first of these that two items both have says whether they are one.
    identifying: &'a [Path],
    /// The other identifying fields. Another value there may be a new item, or an edit.
    hints: &'a [Path],
    origins: Vec<Option<usize>>,
    /// For each old item, the index of the new one.
    fates: Vec<Option<usize>>,
    doubts: Vec<Doubt>,
}

/// `has_places` tells an ordered list from a set. It is asked only if names and strings don't settle all.
pub(super) fn pair(old: &[Value], new: &[Value], has_places: impl FnOnce() -> bool) -> Pairing {
    let (origins, fates) = (vec![None; new.len()], vec![None; old.len()]);
    let unique = IDENTIFYING.iter().take_while(|it| is_unique(old, it) && is_unique(new, it));
    let (identifying, hints) = IDENTIFYING.split_at(unique.count());
    let mut lists = Lists { old, new, identifying, hints, origins, fates, doubts: Vec::new() };
    for path in identifying {
        lists.join_unique(|item| identity(item, path));
    }
    lists.join_unique(own_strings);

    if !lists.is_settled() {
        lists.join_by_hints();
    }
    if !lists.is_settled() {
        if has_places() {
            lists.join_by_places();
        } else {
            lists.join_equals();
            lists.doubt_removals(|_| [], |_| []);
        }
    }
    Pairing { origins: lists.origins, doubts: lists.doubts }
}

/// The index of the one item that differs, if the lists are otherwise equal.
pub(super) fn only_change(old: &[Value], new: &[Value]) -> Option<usize> {
    let mut changed = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
    let (index, _) = changed.next().filter(|_| old.len() == new.len())?;
    changed.next().is_none().then_some(index)
}

impl<'a> Lists<'a> {
    /// Whether all that is left was only removed, or only inserted.
    fn is_settled(&self) -> bool {
        !self.fates.contains(&None) || !self.origins.contains(&None)
    }

    fn free(&self) -> Group {
        let unpaired =
            |all: &[Option<usize>]| (0..all.len()).filter(|&it| all[it].is_none()).collect();
        Group { old: unpaired(&self.fates), new: unpaired(&self.origins) }
    }

    fn all(&self) -> Group {
        Group { old: (0..self.old.len()).collect(), new: (0..self.new.len()).collect() }
    }

    fn are_distinct(&self, old: &Value, new: &Value) -> bool {
        differ_in(self.identifying, old, new)
    }

    fn join(&mut self, old: usize, new: usize) {
        let are_free = self.fates[old].is_none() && self.origins[new].is_none();
        if are_free && !self.are_distinct(&self.old[old], &self.new[new]) {
            (self.origins[new], self.fates[old]) = (Some(old), Some(new));
        }
    }

    /// The items of `among`, under each key that `keys` gives for them.
    fn groups<K: Hash + Eq, I: IntoIterator<Item = K>>(
        &self,
        among: &Group,
        keys: impl Fn(&'a Value) -> I,
    ) -> Vec<Group> {
        let mut groups = HashMap::<K, Group>::new();
        for &index in &among.old {
            for key in keys(&self.old[index]) {
                groups.entry(key).or_default().old.push(index);
            }
        }
        for &index in &among.new {
            for key in keys(&self.new[index]) {
                groups.entry(key).or_default().new.push(index);
            }
        }
        groups.into_values().collect()
    }

    /// Each old item and new one that are the only ones with some key.
    fn only_owners<K: Hash + Eq, I: IntoIterator<Item = K>>(
        &self,
        keys: impl Fn(&'a Value) -> I,
    ) -> Vec<(usize, usize)> {
        let groups = self.groups(&self.all(), keys).into_iter();
        groups
            .filter(|it| it.old.len() == 1 && it.new.len() == 1)
            .map(|it| (it.old[0], it.new[0]))
            .collect()
    }

    fn join_unique<K: Hash + Eq>(&mut self, key: impl Fn(&'a Value) -> Option<K>) {
        if !self.is_settled() {
            self.only_owners(key).into_iter().for_each(|(old, new)| self.join(old, new));
        }
    }

    /// A name that some items share still pairs the others, unless another value points elsewhere.
    fn join_by_hints(&mut self) {
        let hinted = self.hints.iter().flat_map(|path| self.only_owners(|it| identity(it, path)));
        let hinted: Vec<_> = hinted.collect();
        if hinted.iter().all(|&(old, _)| self.fates[old].is_some()) {
            return;
        }
        let (mut olds, mut news) = (vec![0; self.old.len()], vec![0; self.new.len()]);
        let claims: HashSet<_> =
            self.only_owners(values).into_iter().chain(hinted.clone()).collect();
        for (old, new) in claims {
            olds[old] += 1;
            news[new] += 1;
        }
        for (old, new) in hinted {
            let is_renamed = differ_in(self.hints, &self.old[old], &self.new[new]);
            if olds[old] == 1 && news[new] == 1 && !is_renamed {
                self.join(old, new);
            }
        }
    }

    /// Pairs equal items, in their order. Returns the twins of which as many are left as there were.
    fn join_equals(&mut self) -> Vec<Vec<usize>> {
        let mut twins = Vec::new();
        for Group { old, new } in self.groups(&self.free(), |item| [item]) {
            old.iter().zip(&new).for_each(|(&old, &new)| self.join(old, new));
            if new.len() > old.len() {
                self.doubts.extend(old.into_iter().map(Doubt::Fate));
            } else if new.len() == old.len() {
                twins.extend((old.len() > 1).then_some(old));
            } else if !new.is_empty() {
                self.doubts.push(Doubt::Twins(old));
            }
        }
        twins
    }

    /// An item that is left over was removed, unless it shares a value or a place with a new one.
    fn doubt_removals<const N: usize>(
        &mut self,
        old_places: impl Fn(usize) -> [u64; N],
        new_places: impl Fn(usize) -> [u64; N],
    ) {
        if self.is_settled() {
            return;
        }
        let free = self.free();
        let first_identity =
            |item| self.identifying.iter().copied().find(|it| identity(item, it).is_some());
        let under = |path: Option<_>, item| path.and_then(|path| identity(item, path));
        let paths: HashSet<_> = free.old.iter().map(|&it| first_identity(&self.old[it])).collect();

        // An item with a name can only have become one with the same name, or with none.
        let mut marks = HashSet::new();
        for &index in &free.new {
            let item = &self.new[index];
            for mark in values(item).into_iter().chain(new_places(index)) {
                marks.extend(paths.iter().map(|&path| (path, under(path, item), mark)));
            }
        }
        for index in free.old {
            let item = &self.old[index];
            let path = first_identity(item);
            let is_shared = |mark| {
                [under(path, item), None].iter().any(|&it| marks.contains(&(path, it, mark)))
            };
            if values(item).into_iter().chain(old_places(index)).any(is_shared) {
                self.doubts.push(Doubt::Fate(index));
            }
        }
    }
}
