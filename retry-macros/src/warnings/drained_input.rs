//! An input that one attempt empties, and the next finds empty.

use super::Finding;
use super::sources::{Link, Root, Source, sources};
use super::trace::{Act, Change, Lasting, Origin, Place, Takes, Trace, VERSION, Write};
use crate::options::Warning;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let lasts = |place: &Place| {
        matches!(
            trace.variables[place.variable].origin,
            Origin::Outside { lasting: Lasting::Borrowed | Lasting::Captured, .. }
        )
    };
    let findings = trace.steps.iter().enumerate().filter_map(|(at, step)| {
        let Act::Drain { place, span, into, takes } = &step.act else { return None };
        let is_refilled = trace.touches(place).next().is_some();
        let is_moved = into.as_ref().is_some_and(lasts);
        let is_lost = lasts(place)
            && !is_refilled
            && !is_moved
            && may_retry_after(trace, at)
            && (*takes != Takes::Spare || is_passed_on(trace, at, place));
        let advice = match takes {
            Takes::All => {
                "is emptied before an await that may fail, so the next attempt finds nothing in \
                 it: read or clone it here, and empty it after the write"
            }
            Takes::Next | Takes::Spare => {
                "gives up an item before an await that may fail, so the next attempt doesn't find \
                 that item: read or clone it here, and take it out after the write"
            }
        };
        is_lost.then(|| Finding {
            warning: Warning::DrainedInput,
            span: *span,
            name: trace.name_of(place),
            advice: advice.to_owned(),
        })
    });
    findings.collect()
}

/// Whether an await may fail after the step `at`, and that step doesn't follow the last write.
fn may_retry_after(trace: &Trace, at: usize) -> bool {
    let act = |step: usize| &trace.steps[step].act;
    let before = || (0..at).filter(|&step| trace.may_lead_to(step, at)).map(act);
    let after = || (at..trace.steps.len()).filter(|&step| trace.leads_to(at, step)).map(act);
    let writes = |act: &Act| match act {
        Act::Write(write) => !write.is_dry_run,
        act => matches!(act, Act::OtherWrite { .. }),
    };
    let may_write = |act: &Act| writes(act) || matches!(act, Act::Await { may_write: true, .. });
    after().any(|act| matches!(act, Act::Await { may_fail: true, .. }))
        && (after().any(may_write) || !before().any(writes))
}

/// Whether what `place` held before the step `at` goes to other code after it. A copy of the object that
/// only saves a read doesn't count.
fn is_passed_on(trace: &Trace, at: usize, place: &Place) -> bool {
    let is_taken = |it: &Source<'_>| {
        matches!(it.root, Root::Outside(used) if used.place.variable == place.variable && used.after <= at)
            && it.path.starts_with(&place.fields)
    };
    let saves_a_read = trace.writes().any(|(step, write)| {
        let versions = sources(trace, &write.sent, &VERSION, step);
        let mut closest = versions.iter().filter(|it| it.link != Link::Perhaps);
        closest.clone().any(is_taken) && closest.any(|it| it.root.is_read())
    });
    let passes_on = |step: usize| match &trace.steps[step].act {
        Act::Touch(_, Change::To(value) | Change::Adds(value) | Change::Unknown(value))
        | Act::Await { future: value, may_fail: true, .. }
        | Act::Write(Write { sent: value, .. }) => {
            sources(trace, value, &[], step).iter().any(is_taken)
        }
        Act::Await { .. }
        | Act::OtherWrite { .. }
        | Act::Drain { .. }
        | Act::Drop(..)
        | Act::Exit { .. } => false,
    };
    !saves_a_read && (at..trace.steps.len()).any(passes_on)
}
