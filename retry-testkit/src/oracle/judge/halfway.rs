//! A rival that stops a reconciler, as by pausing its object or deleting its input, may leave the work
//! anywhere between the two serial orders:
//!
//! ```text
//! undisturbed  phase: nothing, then "Creating", then "Ready"
//! rival first  nothing      it keeps the field from getting there
//! rival last   "Ready"      it doesn't change the field
//! raced        "Creating"   which is on the way
//! ```

use crate::compare::{Difference, Rules, differences};
use crate::oracle::baseline::Baseline;
use crate::trace::{Trace, Who, compared};

/// Drops the differences of each object that is as with the rival last, but for such fields.
pub(super) fn excuse(
    found: &mut Vec<Difference>,
    [undisturbed, first, last]: [&Baseline; 3],
    raced: &Trace,
    rules: &Rules,
) {
    let step = raced.step();
    let from_undisturbed = |order: &Baseline, step| {
        differences(&undisturbed.states(step), order.states(step)[0], rules)
    };
    // In a later step, a rival that came last has stopped that step's work too.
    let (prevented, changed) =
        (from_undisturbed(first, step), from_undisturbed(last, last.plan.step));
    let way = undisturbed.at(step)[0];
    let is_on_the_way = |difference: &Difference| {
        // It may have stopped in an earlier step.
        let own = way.journal.revisions.iter().filter(|it| it.label == difference.object());
        let mut values =
            own.flat_map(|it| [&it.before, &it.after]).map(|it| compared(it, difference.keys()));
        difference.found.is_null() || values.any(|it| *it == difference.found)
    };
    // A field may also end where it began, as a phase does in an update.
    let Trace { journal, history, .. } = first.at(step)[0];
    let stops_all = journal.since(history.first_pass()).iter().all(|it| it.who != Who::Subject);
    let is_halfway = |difference: &Difference| {
        is_on_the_way(difference)
            && (stops_all
                || prevented.iter().any(|it| it.overlaps(difference) && is_on_the_way(it)))
            && !changed.iter().any(|it| it.overlaps(difference))
    };
    let from_last = differences(&last.states(step), &raced.state, rules);
    found.retain(|difference| {
        let mut own = from_last.iter().filter(|it| it.object() == difference.object()).peekable();
        own.peek().is_none() || !own.all(is_halfway)
    });
}
