//! The failures of a reconciler, and the summary of its undisturbed passes.

mod account;
mod overview;
mod settled;
mod unsettled;

use super::text::Explanation;
use crate::trace::Trace;
pub(crate) use account::account;
pub(crate) use overview::overview;
pub(crate) use settled::wrong_state;
pub(crate) use unsettled::unsettled;

/// How many fields a failure lists.
const MOST_FIELDS: usize = 6;

pub(crate) fn no_request(run: &Trace) -> Explanation {
    let (summary, cause) = if run.history.passes.is_empty() {
        (
            "`read` gave `None` before the first pass.",
            "`setup` doesn't create the object that `read` asks for.",
        )
    } else {
        (
            "no pass made a request.",
            "`setup` leaves the reconciler nothing to do, or the pass uses another client than the one it is given.",
        )
    };
    Explanation::new(summary).with_requests(run).with_cause(Some(cause))
}

fn first_few(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_FIELDS + 1 {
        let rest = lines.split_off(MOST_FIELDS);
        lines.push(format!("({} more)", rest.len()));
    }
    lines
}
