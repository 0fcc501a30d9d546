//! What is new in a field that a write changed.

use super::times::timeless;
use crate::trace::{Revision, is_reordered};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Novelty {
    Time,
    Order,
    Value,
}

pub(crate) fn novelty(revision: &Revision, keys: &[String]) -> Novelty {
    let [before, after] = revision.values(keys);
    if timeless(&revision.id, before) == timeless(&revision.id, after) {
        Novelty::Time
    } else if !before.is_number() && is_reordered(before, after) {
        Novelty::Order
    } else {
        Novelty::Value
    }
}
