//! The passes of a run. Those of an operator can't be seen, so they have only a number, which is a guess.

use super::outcome::Outcome;

/// How many passes a reconciler gets to settle, from the start or from a fault.
pub(crate) const MOST_PASSES: usize = 100;

/// How many passes in a row must change nothing in the run that goes on after settling. A list of
/// two items in a random order looks settled in every second pass.
pub(crate) const IDLE_PASSES: usize = 30;

#[derive(Clone, Default)]
pub(crate) struct History {
    /// They are numbered from 1, and `setup` counts as pass 0.
    pub passes: Vec<Pass>,
    /// For each `then` so far, the number of the first pass after it.
    pub steps: Vec<usize>,
    /// The pass that the fault met, or came just before.
    pub disturbed: Option<usize>,
    /// The pass with which it last settled.
    pub settled: Option<usize>,
    /// Whether the last pass sent a request with the client of an earlier one.
    pub has_used_old_client: bool,
    /// Whether the last pass had returned before its last request.
    pub has_returned: bool,
}

#[derive(Clone)]
pub(crate) struct Pass {
    pub view: View,
    pub outcome: Outcome,
    /// Whether its error is one that the user counts as `Ok`.
    pub is_excused: bool,
}

/// What a pass is shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Fresh,
    /// The object that the pass before it got.
    Stale,
    /// Replies in which each time is long ago.
    Aged,
}

impl History {
    /// The number of the first pass of the present step.
    pub(crate) fn first_pass(&self) -> usize {
        self.steps.last().copied().unwrap_or(1)
    }

    pub(crate) fn passes_of_step(&self) -> &[Pass] {
        &self.passes[self.first_pass() - 1..]
    }
}

impl Pass {
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_) | Outcome::Panicked(_)) && !self.is_excused
    }
}
