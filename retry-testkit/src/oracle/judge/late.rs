//! What the order with the rival last shows, if the rival can't do there what it did in the race.
//!
//! It may find the object deleted, or claimed. That order then excuses no loss of the change, since
//! it never made it. Nor does it say how the objects end that the rival didn't get to.

use retry_runtime::Class;

use crate::compare::{Difference, Rules, differences, lost};
use crate::trace::{Change, Exchange, Outcome, Trace, Who};

/// Those of the differences from the order with the rival `first` that the other doesn't explain.
pub(super) fn unexplained(
    mut first: Vec<Difference>,
    last: &[&Trace],
    raced: &Trace,
    rules: &Rules,
) -> Vec<Difference> {
    if first.is_empty() {
        return first;
    }
    let label = |change: &Change| change.path.id.label(&raced.state.namespace);
    let is_made_last = |label: &str| last.iter().any(|run| changes(run, label));
    let mut unexcused = lost(&raced.changes, &raced.state, rules);
    unexcused.retain(|(change, loss)| {
        let is_in_first = first.iter().any(|it| it.overlaps(loss));
        !is_made_last(&label(change)) && (is_in_first || change.went_with_object(&raced.state))
    });
    // What the call copied from such an object is all that is left of it.
    let is_deleted_unseen = unexcused
        .iter()
        .any(|(change, _)| change.went_with_object(&raced.state) && !has_seen(raced, change));

    let mut undone = raced.state.clone();
    if last.iter().copied().all(is_stopped_by_a_delete) {
        for change in raced.changes.iter().filter(|it| !is_made_last(&label(it))) {
            let end = undone.objects.get_mut(&change.path.id);
            if let Some(end) = end.filter(|end| **end == change.after && !change.before.is_null()) {
                end.clone_from(&change.before);
            }
        }
    }
    let states: Vec<_> = last.iter().map(|run| &run.state).collect();
    let from_last = [&raced.state, &undone].map(|it| differences(&states, it, rules));

    first.retain(|difference| {
        let object = &difference.path[0];
        unexcused.iter().any(|(change, _)| label(change) == *object)
            || (is_deleted_unseen && !changes(raced, object) && !difference.is_unnamed())
            || from_last.iter().all(|found| found.iter().any(|it| it.path[0] == *object))
    });
    first
}

/// Whether the rival changed the object with that label.
fn changes(run: &Trace, label: &str) -> bool {
    let mut changes = run.changes.iter().filter(|it| it.before != it.after);
    changes.any(|it| it.path.id.label(&run.state.namespace) == label)
}

/// Whether the call read the object between the change and its delete.
fn has_seen(raced: &Trace, change: &Change) -> bool {
    raced
        .since_the_race()
        .take_while(|it| !it.has_deleted(&change.path.id))
        .any(|it| it.shown(&change.path.id).is_some())
}

fn is_stopped_by_a_delete(run: &Trace) -> bool {
    matches!(run.rival, Some(Outcome::Failed(_) | Outcome::Panicked(_))) && has_met_a_delete(run)
}

/// Whether the rival asked for an object that the call had deleted.
pub(super) fn has_met_a_delete(run: &Trace) -> bool {
    let misses = run.requests(Who::Rival).filter(|it| it.class == Some(Class::NotFound));
    misses
        .filter_map(Exchange::id)
        .any(|id| run.requests(Who::Subject).any(|it| it.has_deleted(id)))
}
