//! The rules that go by position, for a list whose type keeps its order.

use std::collections::HashMap;

use serde_json::Value;

use super::evidence::{
    apart_from_numbers, differ_in, have_one_field, keeps_a_value_in_place, values,
};
use super::{Doubt, Group, Lists, only_change};
use crate::ask::digest::hash;

/// The paired items on each side of an item, by their old indexes.
type Gap = [Option<usize>; 2];

impl Lists<'_> {
    pub(super) fn join_by_places(&mut self) {
        // The rules below would agree, but they hash each item whole, again at each level of nesting.
        let only = only_change(self.old, self.new).map(|it| (&self.old[it], &self.new[it]));
        if only.is_some_and(|(was, is)| {
            keeps_a_value_in_place(was, is) && !differ_in(self.hints, was, is)
        }) {
            return (0..self.old.len()).for_each(|it| self.join(it, it));
        }
        let free = self.free();
        if self.has_nothing_moved(&free) {
            self.join_in_place(&free);
        } else {
            self.join_around_insertions_or_removals();
            let twins = self.join_equals();
            self.doubt_shuffled(twins);
            self.doubt_shifted_numbers(&free);
        }
        self.join_the_one_changed();

        let (old_gaps, new_gaps) = self.gaps();
        let is_level = self.old.len() == self.new.len();
        let places = |[before, after]: Gap, index: usize, side: bool| {
            // Where the length has changed, an index is no place that two items could share.
            [hash((0, before)), hash((1, after)), hash((2, index, is_level || side))]
        };
        self.doubt_removals(
            |it| places(old_gaps[it], it, false),
            |it| places(new_gaps[it], it, true),
        );
    }

    /// Whether the length is the same, and no item turns up in another's place.
    fn has_nothing_moved(&self, free: &Group) -> bool {
        let is_in_place =
            |(index, fate): (usize, &Option<usize>)| fate.is_none_or(|it| it == index);
        self.old.len() == self.new.len() && self.fates.iter().enumerate().all(is_in_place) && {
            let changed = free.old.iter().copied().filter(|&it| self.old[it] != self.new[it]);
            let changed = Group { old: changed.clone().collect(), new: changed.collect() };
            self.groups(&changed, |it| [it]).iter().all(|it| it.old.is_empty() || it.new.is_empty())
        }
    }

    /// Pairs the items that are unchanged, and those that changed only in numbers and booleans.
    fn join_in_place(&mut self, free: &Group) {
        let (old, new) = (self.old, self.new);
        free.old.iter().filter(|&&it| old[it] == new[it]).for_each(|&it| self.join(it, it));
        let has_moved = |(from, to): (usize, usize)| {
            from != to && self.fates[from].is_none() && self.fates[to].is_none()
        };
        // It takes two changed items for a value to go from one to the other.
        if self.free().old.len() > 1 && self.only_owners(values).into_iter().any(has_moved) {
            return;
        }
        for index in self.free().old {
            if apart_from_numbers(&old[index]) == apart_from_numbers(&new[index]) {
                self.join(index, index);
            }
        }
    }

    /// If one list is the other with items left out, pairs those that fit in only one place.
    fn join_around_insertions_or_removals(&mut self) {
        let has_grown = self.new.len() > self.old.len();
        let (short, long) = if has_grown { (self.old, self.new) } else { (self.new, self.old) };
        let earliest = fit(short.iter(), long.iter().enumerate());
        let latest = fit(short.iter().rev(), long.iter().enumerate().rev());
        let (Some(earliest), Some(latest)) = (earliest, latest) else { return };
        let both = earliest.into_iter().zip(latest.into_iter().rev()).enumerate();
        for (short, (long, _)) in both.filter(|(_, (first, last))| first == last) {
            if has_grown { self.join(short, long) } else { self.join(long, short) }
        }
    }

    /// Equal items keep their order among themselves, unless they were part of a reordering.
    fn doubt_shuffled(&mut self, twins: Vec<Vec<usize>>) {
        if !self.origins.iter().flatten().is_sorted() {
            let has_moved = |twins: &Vec<usize>| twins.iter().any(|&it| self.fates[it] != Some(it));
            self.doubts.extend(twins.into_iter().filter(has_moved).map(Doubt::Twins));
        }
    }

    /// Among items that differ only in numbers, one that seems to have moved may have been assigned:
    /// `[1, 2]` to `[2, 3]` is a removal and an insertion, or two increments.
    fn doubt_shifted_numbers(&mut self, among: &Group) {
        for Group { old, new } in self.groups(among, |it| [apart_from_numbers(it)]) {
            let origins: Vec<_> = new.iter().map(|&it| self.origins[it]).collect();
            let has_kept_its_rank =
                |rank: usize| origins.get(rank) == Some(&old.get(rank).copied());
            let has_shifted =
                (0..new.len()).any(|it| origins[it].is_some() && !has_kept_its_rank(it));
            let is_only_longer_or_shorter = origins.iter().flatten().is_sorted()
                && origins.iter().flatten().count() == old.len().min(new.len());
            if has_shifted && !is_only_longer_or_shorter {
                let shifted = (0..old.len()).filter(|&rank| !has_kept_its_rank(rank));
                self.doubts.extend(shifted.map(|rank| Doubt::Fate(old[rank])));
            }
        }
    }

    /// Pairs one item that was changed in place, if it keeps its name, and a value or its only field.
    fn join_the_one_changed(&mut self) {
        let (free, (old_gaps, new_gaps)) = (self.free(), self.gaps());
        let mut gaps = HashMap::<Gap, Group>::new();
        free.old.iter().for_each(|&it| gaps.entry(old_gaps[it]).or_default().old.push(it));
        free.new.iter().for_each(|&it| gaps.entry(new_gaps[it]).or_default().new.push(it));
        let mut alone = gaps.values().filter_map(|gap| match (&*gap.old, &*gap.new) {
            (&[old], &[new]) if !self.are_distinct(&self.old[old], &self.new[new]) => {
                Some((old, new))
            }
            _ => None,
        });
        let (Some((old, new)), None) = (alone.next(), alone.next()) else { return };

        let (was, is) = (&self.old[old], &self.new[new]);
        let (old_values, new_values) = (values(was), values(is));
        let could_be = |item, own_values, other| {
            !self.are_distinct(item, other) && !values(other).is_disjoint(own_values)
        };
        let has_rival =
            free.new.iter().any(|&it| it != new && could_be(was, &old_values, &self.new[it]))
                || free.old.iter().any(|&it| it != old && could_be(is, &new_values, &self.old[it]));
        let is_alike = !old_values.is_disjoint(&new_values) || have_one_field(was, is);
        if is_alike && !has_rival && !differ_in(self.hints, was, is) {
            self.join(old, new);
        }
    }

    /// The gap of each old item, and of each new one.
    fn gaps(&self) -> (Vec<Gap>, Vec<Gap>) {
        let olds: Vec<_> = self.fates.iter().enumerate().map(|(at, it)| it.map(|_| at)).collect();
        (gaps(&olds), gaps(&self.origins))
    }
}

/// For each of `paired`, the nearest before it and after it that is `Some`.
fn gaps(paired: &[Option<usize>]) -> Vec<Gap> {
    let nearest =
        |last: &mut Option<usize>, it: &Option<usize>| Some(std::mem::replace(last, it.or(*last)));
    let after: Vec<_> = paired.iter().rev().scan(None, nearest).collect();
    paired.iter().scan(None, nearest).zip(after.into_iter().rev()).map(Into::into).collect()
}

/// The index in `long` of each item of `short`, each the first that fits after the one before.
fn fit<'a>(
    short: impl Iterator<Item = &'a Value>,
    mut long: impl Iterator<Item = (usize, &'a Value)>,
) -> Option<Vec<usize>> {
    short.map(|item| long.find(|it| it.1 == item).map(|it| it.0)).collect()
}
