//! Merges a list, so that each item's unknown fields stay with it.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::pairing::{Lists, Pairing, Sources};
use super::walk::{Defaults, Walk};
use crate::Refusal;
use crate::ask::{Order, Origins, Place, Unknown};
use crate::doubts::Doubt;
use crate::json::{contains, items, without_nulls};
use crate::refusal::Misfit;

impl Walk {
    pub(super) fn list(
        &self,
        old: &Place<'_>,
        new: &Place<'_>,
        defaults: Defaults,
    ) -> Result<Value, Refusal> {
        let held = items(old.held);
        let origins = (self.trace)(old);
        let merge_item =
            |home, was, is| self.value(&old.item(home, was), &new.item(is, is), defaults);

        if old.seen == new.seen {
            // Only defaults are added, so a set keeps its stored order and its repeats.
            let mut merged = held.to_vec();
            for (index, homes) in origins.homes.iter().enumerate() {
                for &home in homes {
                    merged[home] = merge_item(home, index, index)?;
                }
            }
            return Ok(merged.into());
        }

        let sources = self.sources(old, new, &origins)?;
        let mut merged = Vec::with_capacity(sources.len());
        for (is, was) in sources.into_iter().enumerate() {
            match was.map(|was| (was, &*origins.homes[was])) {
                None | Some((_, [])) => merged.push((None, self.fresh(&new.item(is, is)))),
                Some((was, &[home])) => merged.push((Some(home), merge_item(home, was, is)?)),
                // A set has read several as one. Those that differ each hold something of their own.
                Some((was, homes)) => {
                    let mut met = HashSet::new();
                    for &home in homes.iter().filter(|&&home| met.insert(&held[home])) {
                        merged.push((Some(home), merge_item(home, was, is)?));
                    }
                }
            }
        }
        Ok(with_unseen(merged, held, &origins.unseen).into())
    }

    /// The old item that each new one starts from.
    fn sources(
        &self,
        old: &Place<'_>,
        new: &Place<'_>,
        origins: &Origins,
    ) -> Result<Sources, Refusal> {
        let has_places = LazyCell::new(|| has_places(old, new));
        let lists =
            Lists { old: items(old.seen), new: items(new.seen), has_places: &|| *has_places };
        let pairing = lists.inferred();
        let (doubtful, is_level) =
            (doubtful(old, origins, &pairing), lists.old.len() == lists.new.len());
        if !doubtful.is_empty() && is_level && old.is_tuple() {
            return Ok(lists.in_place());
        }

        let mut unknown = Unknown::default();
        old.add_untraced(origins, "", &mut unknown);
        if unknown.has_others {
            let (list, unknown) = (old.path(), unknown.paths);
            return Err(Refusal::UnclearItem { list, unknown, misfit: None });
        }
        // If the caller only settles doubts, that is right whatever the items hold, which is slow to learn.
        let is_open = |was: &Option<usize>| was.is_none_or(|was| doubtful.contains(&was));
        let settles =
            |(inferred, told): (&_, &_)| inferred == told || (is_open(inferred) && is_open(told));
        let told = match self.meaning.items.map(|items| lists.told(items)) {
            Some(Ok(told)) if pairing.sources.iter().zip(&told).all(settles) => return Ok(told),
            Some(Ok(told)) if self.meaning.refused.contains(&old.path()) => return Ok(told),
            told => told,
        };

        let mut with_unknown = |among: &BTreeSet<usize>| {
            let has_unknown = |&was: &usize| {
                let found = unknown.fields.len();
                for &home in &origins.homes[was] {
                    old.item(home, was).add_unknown("", &mut unknown);
                }
                unknown.fields.len() > found || unknown.has_others
            };
            among.iter().copied().filter(has_unknown).collect::<BTreeSet<_>>()
        };
        let (mut at_stake, mut misfit) = (with_unknown(&doubtful), None);
        match told {
            Some(Ok(told)) if at_stake.is_empty() => {
                at_stake = with_unknown(&lists.disputed(&pairing, &told));
                misfit = Some(Misfit::AlsoRemoval);
            }
            Some(Ok(told)) if unknown.has_others => return Ok(told),
            Some(Err(why)) => misfit = Some(why),
            Some(Ok(_)) | None => {}
        }

        let mut sources = pairing.sources;
        if !at_stake.is_empty() {
            let list = old.path();
            if unknown.has_others {
                return Err(Refusal::UnclearItem { list, unknown: unknown.paths, misfit });
            }
            self.doubts.borrow_mut().push(Doubt { list, misfit, fields: unknown.fields });
            for was in &mut sources {
                was.take_if(|was| at_stake.contains(was));
            }
        }
        // With nothing unknown, an item that was changed in place keeps its aliases and its `null`s.
        let taken: HashSet<_> = sources.iter().flatten().copied().collect();
        let harmless = doubtful.difference(&at_stake).copied();
        for at in harmless.filter(|at| is_level && !taken.contains(at) && *has_places) {
            sources[at].get_or_insert(at);
        }
        Ok(sources)
    }
}

/// Whether an item's position says anything of which one it is.
fn has_places(old: &Place<'_>, new: &Place<'_>) -> bool {
    // With nothing unknown to carry, no pairing is wrong.
    if contains(old.seen, old.held) {
        return true;
    }
    let (before, after) = (items(old.seen), items(new.seen));
    let mut changed = before.iter().zip(after).filter(|(was, is)| was != is);
    if let (Some((was, _)), None) = (changed.next(), changed.next()) {
        if before.len() == after.len() && old.keeps_repeats(was) {
            return true;
        }
    }
    // A list that is keyed by a field would read an item and its changed self as one.
    let sample = [before, after].into_iter().find(|list| list.iter().any(|it| *it != list[0]));
    match sample.map_or_else(|| old.order(before.iter().chain(after)), |it| old.order(it)) {
        Order::Kept | Order::Unknown => true,
        Order::Partly | Order::Dropped => false,
    }
}

/// The old items in doubt. Twins that are stored alike can stand for each other.
fn doubtful(old: &Place<'_>, origins: &Origins, pairing: &Pairing) -> BTreeSet<usize> {
    let held = |was: usize| -> Vec<_> {
        origins.homes[was].iter().map(|&home| without_nulls(&old.held[home])).collect()
    };
    let differ = |twins: &&Vec<usize>| twins.windows(2).any(|it| held(it[0]) != held(it[1]));
    pairing.twins.iter().filter(differ).flatten().chain(&pairing.doubtful).copied().collect()
}

/// `items`, each with its stored index, and the stored ones that the closure wasn't shown.
///
/// Each of those goes back at its index, but before any item that it came before, which may hide it.
fn with_unseen(items: Vec<(Option<usize>, Value)>, held: &[Value], unseen: &[usize]) -> Vec<Value> {
    let mut items = items.into_iter().peekable();
    let mut merged = Vec::new();
    for &index in unseen {
        while let Some((_, item)) =
            items.next_if(|(home, _)| merged.len() < index && home.is_none_or(|it| it < index))
        {
            merged.push(item);
        }
        merged.push(held[index].clone());
    }
    merged.extend(items.map(|it| it.1));
    merged
}
