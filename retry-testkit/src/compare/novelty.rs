//! What is new in a field that a write changed, or in a state that a run has gone on to.

use super::difference::Difference;
use super::rules::Rules;
use super::runs::differences;
use super::status_history::is_detail_of_condition;
use super::times::{timeless, without_times};
use crate::field;
use crate::trace::{Revision, State, changed_fields, is_reordered};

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

/// Whether a comparison of the states before and after it would show anything.
pub(crate) fn makes_a_difference(revision: &Revision, rules: &Rules) -> bool {
    rules.heeded(revision).any(|keys| {
        keys.is_empty()
            || (!is_detail_of_condition(keys) && novelty(revision, keys) == Novelty::Value)
    })
}

/// Whether those revisions made a difference only in statuses, and have left none.
pub(crate) fn is_flip_of_status(revisions: &[Revision], rules: &Rules) -> bool {
    let mut made = revisions.iter().filter(|it| makes_a_difference(it, rules));
    made.all(|revision| {
        let mut own = revisions.iter().filter(|it| it.label == revision.label);
        let (first, last) = (own.next().unwrap_or(revision), own.next_back().unwrap_or(revision));
        let (fields, after) = (changed_fields(&first.before, &last.after), last.after.clone());
        rules.heeded(revision).all(|keys| keys.first().is_some_and(|it| it == "status"))
            && !makes_a_difference(&Revision { after, fields, ..first.clone() }, rules)
    })
}

/// Both are of one run. With no sound runs to show it as noise, a number that is a time is left out here.
pub(crate) fn progress(before: &State, after: &State, rules: &Rules) -> Vec<Difference> {
    let mut found = differences(&[before], after, rules);
    found.retain(|it| {
        without_times(&it.expected.to_string()) != without_times(&it.found.to_string())
    });
    found
}

/// What [`progress`] leaves out of the statuses, apart from messages and from times that have only moved on.
pub(crate) fn details_of_status(before: &State, after: &State, rules: &Rules) -> Vec<Difference> {
    let mut found = Vec::new();
    for (id, old, new) in
        before.objects.iter().filter_map(|(id, old)| Some((id, old, after.objects.get(id)?)))
    {
        for keys in changed_fields(old, new)
            .into_iter()
            .filter(|keys| keys[0] == "status" && !rules.omits(id, keys))
        {
            let [old, new] = [old, new].map(|it| field::get(it, &keys));
            let is_new = timeless(id, old) != timeless(id, new)
                && (old.is_number() || !is_reordered(old, new));
            if is_new
                && keys.last().is_some_and(|it| !["message", "observedGeneration"].contains(&&**it))
            {
                found.push(Difference::new(
                    &[vec![id.label(&before.namespace)], keys].concat(),
                    old,
                    new,
                ));
            }
        }
    }
    found
}
