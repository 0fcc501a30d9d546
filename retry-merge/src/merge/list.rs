//! Merges a list, so that each item's unknown fields stay with it.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::pairing::{self, Doubt, only_change};
use super::walk::{Defaults, Walk};
use crate::Refusal;
use crate::ask::{Order, Origins, Place};
use crate::json::{contains, items, without_nulls};

impl Walk {
    pub(super) fn list(
        &self,
        old: &Place<'_>,
        new: &Place<'_>,
        defaults: Defaults,
    ) -> Result<Value, Refusal> {
        let (held, before, after) = (items(old.held), items(old.seen), items(new.seen));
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

        let pairing = pairing::pair(before, after, || has_places(old, new));
        let unknown = unknown_at_stake(old, &origins, &pairing.doubts);
        if !unknown.is_empty() {
            return Err(Refusal::UnclearItem { list: old.path(), unknown });
        }
        let mut merged = Vec::with_capacity(after.len());
        for (is, was) in pairing.origins.into_iter().enumerate() {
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
}

/// Whether an item's position says anything of which one it is.
fn has_places(old: &Place<'_>, new: &Place<'_>) -> bool {
    // With nothing unknown to carry, no pairing is wrong.
    if contains(old.seen, old.held) {
        return true;
    }
    let (before, after) = (items(old.seen), items(new.seen));
    if only_change(before, after).is_some_and(|index| old.keeps_repeats(&before[index])) {
        return true;
    }
    // A list that is keyed by a field would read an item and its changed self as one.
    let sample = [before, after].into_iter().find(|list| list.iter().any(|it| *it != list[0]));
    match sample.map_or_else(|| old.order(before.iter().chain(after)), |it| old.order(it)) {
        Order::Kept | Order::Unknown => true,
        Order::Partly | Order::Dropped => false,
    }
}

/// The unknown fields that would be lost or misplaced if a doubt were settled the wrong way.
fn unknown_at_stake(old: &Place<'_>, origins: &Origins, doubts: &[Doubt]) -> BTreeSet<String> {
    let held = |was: usize| -> Vec<_> {
        origins.homes[was].iter().map(|&home| without_nulls(&old.held[home])).collect()
    };
    let mut at_stake = BTreeSet::new();
    for doubt in doubts {
        match doubt {
            Doubt::Fate(was) => at_stake.extend([*was]),
            Doubt::Twins(twins) if twins.windows(2).all(|it| held(it[0]) == held(it[1])) => {}
            Doubt::Twins(twins) => at_stake.extend(twins),
        }
    }
    let traced = (at_stake.into_iter())
        .flat_map(|was| origins.homes[was].iter().flat_map(move |&it| old.item(it, was).unknown()));
    let untraced = origins.untraced.iter().flat_map(|it| old.unknown_in_untraced(it.0, &it.1));
    traced.chain(untraced).collect()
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
