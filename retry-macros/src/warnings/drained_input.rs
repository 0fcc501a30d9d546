//! An input that one attempt empties, and the next finds empty.

use super::Finding;
use super::trace::{Act, Lasting, Origin, Place, Trace};
use crate::options::Warning;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let lasts = |place: &Place| {
        matches!(
            trace.variables[place.variable].origin,
            Origin::Outside { lasting: Lasting::Borrowed | Lasting::Captured, .. }
        )
    };
    let findings = trace.steps.iter().enumerate().filter_map(|(at, step)| {
        let Act::Drain { place, span, into } = &step.act else { return None };
        let may_fail = |later: usize| {
            matches!(trace.steps[later].act, Act::Await { may_fail: true })
                && trace.leads_to(at, later)
        };
        let is_refilled = trace.touches(place).next().is_some();
        let is_moved = into.as_ref().is_some_and(lasts);
        let is_lost =
            lasts(place) && !is_refilled && !is_moved && (at..trace.steps.len()).any(may_fail);
        is_lost.then(|| Finding {
            warning: Warning::DrainedInput,
            span: *span,
            name: trace.name_of(place),
            advice:
                "is emptied before an await that may fail, so the next attempt finds nothing in \
                     it: read or clone it here, and empty it after the write"
                    .to_owned(),
        })
    });
    findings.collect()
}
