//! Whether the type keeps a list's order.

use std::collections::HashSet;

use serde_json::Value;

use super::digest::digest;
use super::{Cut, Place, shrink};
use crate::json::items;

/// A `HashSet` of two items often comes out in the order given, so it is asked this often, and
/// a longer one less. The chance that it passes for ordered is then under one in a billion.
const ROUNDS_TIMES_ITEMS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// As by a `Vec`, a tuple or an `IndexSet`.
    Kept,
    /// Items are moved, but their order still counts, as after a stable sort.
    Partly,
    /// As by a `BTreeSet` or a `HashSet`.
    Dropped,
    /// The type doesn't parse the items that it wrote.
    Unknown,
}

impl Place<'_> {
    /// Whether the list here is shown to hold an item twice, which no set does. Unlike `order`, this
    /// takes no longer for large items.
    pub fn keeps_repeats(&self, item: &Value) -> bool {
        let read = |list: Vec<Value>| self.read_cut(Cut::Everywhere, list.into());
        let least = shrink::least(item, &|it| read(vec![it]).is_ok());
        read(vec![least.clone(), least]).is_ok_and(|it| it[0] == it[1] && !it[0].is_null())
    }

    /// Whether the list here is a tuple of different types, whose items can't come, go or move.
    pub fn is_tuple(&self) -> bool {
        let Some((first, rest)) = items(self.held).split_first() else { return false };
        let rotated = || rest.iter().chain([first]).cloned().collect();
        self.read(Value::Array(Vec::new())).is_err()
            && self.read(vec![first.clone(); rest.len() + 2].into()).is_err()
            && self.read(rotated()).is_err()
    }

    /// What the list here does to the order of `typed`, which are items as the type writes them.
    pub fn order<'v>(&self, typed: impl IntoIterator<Item = &'v Value>) -> Order {
        let mut met = HashSet::new();
        let distinct = typed.into_iter().map(|it| (digest(it), it)).filter(|it| met.insert(it.0));
        let (given, sample): (Vec<_>, Vec<_>) = distinct.unzip();
        let Some(&first) = sample.first() else { return Order::Kept };
        let read = |sample: &mut dyn Iterator<Item = &Value>| {
            let list = self.read(sample.cloned().collect()).ok()?;
            Some(items(&list).iter().map(digest).collect::<Vec<_>>())
        };
        let both_ways =
            || (read(&mut sample.iter().copied()), read(&mut sample.iter().copied().rev()));

        let is_unique = read(&mut [first, first].into_iter()).is_some_and(|it| it.len() == 1);
        let rounds = if is_unique { 1 + ROUNDS_TIMES_ITEMS / sample.len() } else { 0 };
        let answer = both_ways();
        match &answer {
            (None, _) => Order::Unknown,
            (_, None) => Order::Kept,
            _ if sample.len() == 1 && !is_unique => Order::Kept,
            (forward, back) if forward == back => Order::Dropped,
            _ if (0..rounds).any(|_| both_ways() != answer) => Order::Dropped,
            (Some(forward), Some(back)) => {
                let is_kept = *forward == given && back.iter().rev().eq(&given);
                if is_kept { Order::Kept } else { Order::Partly }
            }
        }
    }
}
