//! Which item of a list became which, in linear time.
//!
//! An item is followed by its name, or else by its whole value. One that can't be followed was removed,
//! unless it may have become a new item. Then it is in doubt, which matters only if it holds unknown
//! fields:
//!
//! ```text
//! [a, b, c] to [b, c, d]   a was removed, and d is new
//! [a, b, c] to [d, b, c]   a is in doubt: it may have been renamed
//! ```

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use serde_json::Value;

use crate::Items;
use crate::ask::digest::{hash, sum};
use crate::json::{fields, is_leaf, items};
use crate::refusal::Misfit;

const IDENTIFYING: [&str; 6] = ["uid", "name", "metadata.name", "id", "key", "type"];

/// For each new item, the index of the old one.
pub(super) type Sources = Vec<Option<usize>>;

pub(super) struct Pairing {
    pub sources: Sources,
    /// Old items that may have become another item than `sources` says.
    pub doubtful: Vec<usize>,
    /// Old items that are equal. Any may have become what another did.
    pub twins: Vec<Vec<usize>>,
    /// For each old item, whether it has no identifying field.
    is_unnamed: Vec<bool>,
}

/// A list before and after the closure.
#[derive(Clone, Copy)]
pub(super) struct Lists<'a> {
    pub old: &'a [Value],
    pub new: &'a [Value],
    /// Tells an ordered list from a set. It is slow the first time.
    pub has_places: &'a dyn Fn() -> bool,
}

/// The indexes of the old items that have some key, and those of the new.
#[derive(Default)]
struct Group {
    old: Vec<usize>,
    new: Vec<usize>,
}

/// Where an item is. A neighbour is the nearest item that is in both lists, by its old index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    After(Option<usize>),
    Before(Option<usize>),
    At(usize),
}

impl<'a> Lists<'a> {
    /// Goes by the values alone.
    pub(super) fn inferred(self) -> Pairing {
        let Self { old, new, .. } = self;
        let is_identifying = |field: &&str| is_unique(old, field) && is_unique(new, field);
        let identifying: Vec<_> = IDENTIFYING.into_iter().filter(is_identifying).collect();
        let name = |item| identifying.iter().find_map(|&it| Some((it, identity(item, it)?)));
        let is_unnamed: Vec<_> = old.iter().map(|item| name(item).is_none()).collect();
        let groups = self.groups(|item| name(item).unwrap_or(("", item)));
        let sources = self.in_order(&groups);

        let (has_new, has_moved) = (sources.contains(&None), !sources.iter().flatten().is_sorted());
        // Of equal items that became more or fewer, any may be the new one, or the one that is gone.
        let mut certain = sources.clone();
        for group in groups.iter().filter(|it| has_new && it.old.len() != it.new.len()) {
            group.new.iter().for_each(|&is| certain[is] = None);
        }
        let mut doubtful = self.maybe_replaced(&certain, &is_unnamed);
        doubtful.extend(self.maybe_assigned(&is_unnamed));
        doubtful.extend(self.against_their_names(&sources, |item| Some(name(item)?.0)));
        let mut twins = Vec::new();
        for Group { old, new } in groups.into_iter().filter(|it| !it.new.is_empty()) {
            let has_shrunk = new.len() < old.len();
            if new.len() > old.len() || (has_shrunk && has_new) {
                doubtful.extend(old);
            } else if has_shrunk || (has_moved && old.len() > 1 && old != new) {
                twins.push(old);
            }
        }
        Pairing { sources, doubtful, twins, is_unnamed }
    }

    /// Goes by what the caller says.
    pub(super) fn told(self, meaning: Items) -> Result<Sources, Misfit> {
        let Self { old, new, has_places } = self;
        match meaning {
            Items::InPlace if new.len() < old.len() => Err(Misfit::Shorter),
            Items::InPlace if !has_places() => Err(Misfit::Set),
            Items::InPlace => Ok(self.in_place()),
            Items::By(field) if old.iter().chain(new).any(|it| identity(it, field).is_none()) => {
                Err(Misfit::Lacking(field))
            }
            Items::By(field) if !is_unique(old, field) || !is_unique(new, field) => {
                Err(Misfit::Shared(field))
            }
            Items::By(field) => Ok(self.in_order(&self.groups(|item| identity(item, field)))),
            Items::Equal => Ok(self.equals()),
        }
    }

    /// If `inferred` has items removed and others inserted, and the caller says that a removed one is
    /// still there: the old items on which the two differ. `[a, b]` to `[b, c]` may be two assignments.
    /// If the caller's word goes against a named item that is unchanged, it is meant for another list.
    pub(super) fn disputed(self, inferred: &Pairing, told: &Sources) -> BTreeSet<usize> {
        let Pairing { sources, is_unnamed, .. } = inferred;
        let kept: HashSet<_> = sources.iter().flatten().collect();
        let differing = || (0..told.len()).filter(|&is| sources[is] != told[is]);
        let is_beyond_doubt = |is: usize| {
            sources[is].is_some_and(|was| !is_unnamed[was] && self.old[was] == self.new[is])
        };
        if !sources.contains(&None)
            || told.iter().flatten().all(|was| kept.contains(was))
            || differing().any(is_beyond_doubt)
        {
            return BTreeSet::new();
        }
        differing().flat_map(|is| [sources[is], told[is]]).flatten().collect()
    }

    pub(super) fn in_place(self) -> Sources {
        (0..self.new.len()).map(|at| (at < self.old.len()).then_some(at)).collect()
    }

    /// Of several equal items, those that are as far from an end of the list as before come first.
    fn equals(self) -> Sources {
        let Self { old, new, .. } = self;
        let front = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let source = |is: usize| {
            let was = if is < front { is } else { (is + old.len()).checked_sub(new.len())? };
            ((was < front) == (is < front) && old[was] == new[is]).then_some(was)
        };
        let mut sources: Sources = (0..new.len()).map(source).collect();
        let taken: HashSet<_> = sources.iter().flatten().copied().collect();
        for Group { old, mut new } in self.groups(|item| item) {
            new.retain(|&is| sources[is].is_none());
            for (was, is) in old.into_iter().filter(|was| !taken.contains(was)).zip(new) {
                sources[is] = Some(was);
            }
        }
        sources
    }

    fn groups<K: Hash + Eq>(self, key: impl Fn(&'a Value) -> K) -> Vec<Group> {
        let mut groups = HashMap::<K, Group>::new();
        for (was, item) in self.old.iter().enumerate() {
            groups.entry(key(item)).or_default().old.push(was);
        }
        for (is, item) in self.new.iter().enumerate() {
            groups.entry(key(item)).or_default().new.push(is);
        }
        groups.into_values().collect()
    }

    fn in_order(self, groups: &[Group]) -> Sources {
        let mut sources = vec![None; self.new.len()];
        for (&was, &is) in groups.iter().flat_map(|group| group.old.iter().zip(&group.new)) {
            sources[is] = Some(was);
        }
        sources
    }

    /// The items that are gone, where a new one has their place. For one with no name, it is enough
    /// that a new one shares a value. In a set, a changed item may turn up anywhere.
    fn maybe_replaced(self, sources: &Sources, is_unnamed: &[bool]) -> Vec<usize> {
        let mut kept = vec![None; self.old.len()];
        sources.iter().flatten().for_each(|&was| kept[was] = Some(was));
        let (mut gone, added) = (unpaired(&kept), unpaired(sources));
        if gone.is_empty() || added.is_empty() {
            return Vec::new();
        }
        let [old_positions, new_positions] = [&kept, sources].map(|it| positions(it));
        // Where the length has changed, an index is no place that two items could share.
        let ways = if self.old.len() == self.new.len() { 3 } else { 2 };
        let taken: HashSet<_> = added.iter().flat_map(|&is| &new_positions[is][..ways]).collect();
        let added_values: LazyCell<HashSet<_>, _> =
            LazyCell::new(|| added.iter().flat_map(|&is| values(&self.new[is])).collect());
        gone.retain(|&was| {
            old_positions[was].iter().any(|position| taken.contains(position))
                || (is_unnamed[was] && !values(&self.old[was]).is_disjoint(&added_values))
                || !(self.has_places)()
        });
        gone
    }

    /// Where names repeat, a later field follows the items, but a name still casts doubt. It does on
    /// an item that gets another, unless each item keeps its place, and on one that is gone if a new
    /// item has its name. In both lists below, `api` may just have got another key:
    ///
    /// ```text
    /// [db: x, db: y, api: a, tls: b] to [db: x, db: y, api: b, tls: c]
    ///                             or to [db: x, db: y, tls: b, api: c]
    /// ```
    fn against_their_names(
        self,
        sources: &Sources,
        followed_by: impl Fn(&'a Value) -> Option<&'static str>,
    ) -> Vec<usize> {
        let Self { old, new, .. } = self;
        if sources.iter().copied().eq((0..old.len()).map(Some)) {
            return Vec::new();
        }
        let names = |item: &'a Value| {
            let own = followed_by(item);
            let earlier = IDENTIFYING.into_iter().take_while(move |&it| Some(it) != own);
            earlier.filter_map(move |field| Some((field, identity(item, field)?)))
        };
        let mut became = vec![None; old.len()];
        for (was, is) in sources.iter().zip(new) {
            was.inspect(|&was| became[was] = Some(is));
        }
        let added: HashSet<_> =
            unpaired(sources).into_iter().flat_map(|is| names(&new[is])).collect();
        let is_doubtful = |&was: &usize| match became[was] {
            Some(is) => !names(&old[was]).eq(names(is)),
            None => names(&old[was]).any(|name| added.contains(&name)),
        };
        (0..old.len()).filter(is_doubtful).collect()
    }

    /// The items with no name that changed, if changes to numbers and booleans alone give the new
    /// list. One that seems to have moved may then have been assigned, as in `[1, 2]` to `[2, 3]`.
    fn maybe_assigned(self, is_unnamed: &[bool]) -> Vec<usize> {
        let Self { old, new, has_places } = self;
        let unnamed = || (0..old.len()).filter(|&at| is_unnamed[at]);
        if old.len() != new.len() || unnamed().count() < 2 {
            return Vec::new();
        }
        if has_places() {
            let changed: Vec<_> = unnamed().filter(|&at| old[at] != new[at]).collect();
            let is_alike =
                |&at: &usize| apart_from_numbers(&old[at]) == apart_from_numbers(&new[at]);
            return if changed.len() > 1 && changed.iter().all(is_alike) {
                changed
            } else {
                vec![]
            };
        }
        let alike = self.groups(apart_from_numbers);
        if alike.iter().any(|group| group.old.len() != group.new.len()) {
            return Vec::new();
        }
        let is_changed = |group: &Group| {
            sum(group.old.iter().map(|&was| hash(&old[was])))
                != sum(group.new.iter().map(|&is| hash(&new[is])))
        };
        let changed = alike.into_iter().filter(is_changed).flat_map(|group| group.old);
        changed.filter(|&was| is_unnamed[was]).collect()
    }
}

/// The value of `field`, in which dots may lead into the item.
fn identity<'a>(item: &'a Value, field: &str) -> Option<&'a Value> {
    let found = item.get(field).or_else(|| field.split('.').try_fold(item, |it, key| it.get(key)));
    found.filter(|it| !it.is_null() && *it != "")
}

fn is_unique(list: &[Value], field: &str) -> bool {
    let mut met = HashSet::new();
    list.iter().filter_map(|item| identity(item, field)).all(|it| met.insert(it))
}

fn unpaired(pairs: &[Option<usize>]) -> Vec<usize> {
    (0..pairs.len()).filter(|&at| pairs[at].is_none()).collect()
}

/// The position of each item, in each way. `kept` has the old index of those that are in both lists.
fn positions(kept: &[Option<usize>]) -> Vec<[Position; 3]> {
    let nearest =
        |last: &mut Option<usize>, it: &Option<usize>| Some(std::mem::replace(last, it.or(*last)));
    let next: Vec<_> = kept.iter().rev().scan(None, nearest).collect();
    let neighbours = kept.iter().scan(None, nearest).zip(next.into_iter().rev()).enumerate();
    neighbours
        .map(|(at, (last, next))| [Position::After(last), Position::Before(next), Position::At(at)])
        .collect()
}

/// A hash that is equal for items that differ only in numbers and booleans, set or not.
fn apart_from_numbers(item: &Value) -> Option<u64> {
    match item {
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
        Value::String(text) => Some(hash(text)),
        Value::Array(all) => Some(hash(all.iter().map(apart_from_numbers).collect::<Vec<_>>())),
        Value::Object(_) => Some(sum(
            fields(item).filter_map(|(key, it)| Some(hash((key, apart_from_numbers(it)?))))
        )),
    }
}

/// A hash of each scalar and each empty container, with the keys that lead to it. A `null` is no value.
fn values(item: &Value) -> HashSet<u64> {
    fn collect(value: &Value, path: u64, all: &mut HashSet<u64>) {
        fields(value).for_each(|(key, it)| collect(it, hash((path, key)), all));
        for item in items(value) {
            collect(item, path, all);
        }
        if is_leaf(value) {
            all.insert(hash((path, value)));
        }
    }
    let mut all = HashSet::new();
    collect(item, 0, &mut all);
    all
}
