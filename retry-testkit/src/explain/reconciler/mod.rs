//! The failures of a reconciler, and the summary of its undisturbed passes.

mod account;
mod overview;
mod settled;
mod unsettled;

use super::text::Explanation;
use crate::trace::Trace;
pub(crate) use account::account;
pub(super) use account::is_suspect;
pub(super) use overview::changed;
pub(crate) use overview::overview;
pub(crate) use settled::wrong_state;
pub(super) use settled::{FINAL, Teller, wrong_state_of};
pub(crate) use unsettled::unsettled;
pub(super) use unsettled::{EXISTS, GROWS, failed_closure, what_changes};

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

pub(super) fn first_few(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_FIELDS + 1 {
        let rest = lines.split_off(MOST_FIELDS);
        lines.push(format!("({} more)", rest.len()));
    }
    lines
}

/// The start of a sentence about the subject. `story` tells the fault, if there was one.
pub(super) fn lead_in(story: Option<&str>, run: &Trace) -> String {
    let start = story.map_or_else(|| "with no disturbance,".to_owned(), |it| format!("{it}, and"));
    let is_new_step = run.history.disturbed.is_none_or(|it| it < run.history.first_pass());
    if run.step() > 0 && is_new_step && run.failed_step().is_none() {
        format!("{start} after `then` {}", run.step())
    } else {
        start
    }
}
