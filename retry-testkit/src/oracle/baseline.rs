//! The runs with no race in them, and how a raced run differs from them.

use crate::compare::Difference;
use crate::trace::{Plan, State, Trace};

/// How many more sound runs must agree on a value before a raced run is failed for it. They come
/// after that run, so a value that follows the clock shows as noise.
pub(super) const CONFIRMING_RUNS: usize = 3;

/// How many it takes before the check fails. A value with two forms, such as a `HashMap` of two entries
/// in a text, then looks constant once in 2,000 times.
pub(super) const FINAL_RUNS: usize = 12;

/// And how many if the faulted run differs only at times, so that chance has a hand in it.
pub(super) const RUNS_FOR_CHANCE: usize = 8 * FINAL_RUNS;

/// The runs so far of one sound plan.
pub(super) struct Baseline {
    pub plan: Plan,
    pub runs: Vec<Trace>,
}

impl Baseline {
    pub(super) fn new(plan: Plan) -> Self {
        Self { plan, runs: Vec::new() }
    }

    /// Those that got into that step, as they were at its end.
    pub(super) fn at(&self, step: usize) -> Vec<&Trace> {
        self.runs.iter().filter_map(|run| run.at(step)).collect()
    }

    pub(super) fn states(&self, step: usize) -> Vec<&State> {
        self.at(step).into_iter().map(|run| &run.state).collect()
    }
}

/// Of a run's differences from each order, the first order's, in the objects that match none.
pub(super) fn unexplained(mut each: impl Iterator<Item = Vec<Difference>>) -> Vec<Difference> {
    let mut first = each.next().unwrap_or_default();
    while !first.is_empty() {
        let Some(other) = each.next() else { break };
        first.retain(|it| other.iter().any(|other| other.object() == it.object()));
    }
    first
}
