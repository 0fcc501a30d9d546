//! The passes of one run, and how they ended.

use super::journal::Journal;
use crate::check::actor::Outcome;
use crate::check::plan::Fault;

/// How many passes a reconciler gets to settle, from the start or from a disturbance.
pub(in crate::check) const MOST_PASSES: usize = 100;

/// How many passes in a row must change nothing in the run that goes on after settling. A list of
/// two items in a random order looks settled in every second pass.
pub(in crate::check) const IDLE_PASSES: usize = 30;

#[derive(Clone)]
pub(in crate::check) struct History {
    /// They are numbered from 1, and `setup` counts as pass 0.
    pub passes: Vec<Pass>,
    pub journal: Journal,
    pub ending: Ending,
    pub fault: Option<Fault>,
    /// The pass that the disturbance met, or came just before.
    pub disturbed: Option<usize>,
    /// The pass with which it last settled.
    pub settled: Option<usize>,
    /// Whether a client outlived its pass.
    pub has_kept_client: bool,
    /// Whether the last pass had returned before its last request.
    pub has_returned: bool,
}

#[derive(Clone)]
pub(in crate::check) struct Pass {
    pub view: View,
    /// `None` if it crashed, or was stopped at a bound.
    pub outcome: Option<Outcome>,
}

/// What a pass is shown.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::check) enum View {
    Fresh,
    /// The object that the pass before it got.
    Stale,
    /// Replies in which each time is long ago.
    Aged,
}

#[derive(Clone, PartialEq)]
pub(in crate::check) enum Ending {
    Settled,
    /// `read` gave `None`.
    Gone,
    /// It used up its passes.
    Unsettled,
    /// The last pass changed only times, once the wall's clock had moved on.
    FollowsClock,
    Panicked,
    /// `read` failed with this error.
    Unread(String),
    /// A pass ran out of time or of requests.
    Stopped,
}

impl Ending {
    pub(in crate::check) fn is_settled(&self) -> bool {
        matches!(self, Self::Settled | Self::Gone)
    }
}

impl Pass {
    pub(in crate::check) fn error(&self) -> Option<&str> {
        self.outcome.as_ref()?.as_ref().err().map(String::as_str)
    }
}
