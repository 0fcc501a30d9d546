//! The runs with no race in them, and how a raced run differs from them.

use super::compare::{Difference, differences};
use super::noise::Ignored;
use super::plan::Plan;
use super::played::Played;
use super::state::State;

/// How many more sound runs must agree on a value before a raced run is failed for it. They come
/// after that run, so a value that follows the clock shows as noise.
pub(super) const CONFIRMING_RUNS: usize = 3;

/// The runs so far of one sound plan.
pub(super) struct Baseline {
    pub plan: Plan,
    pub runs: Vec<Played>,
}

impl Baseline {
    pub(super) fn new(plan: Plan) -> Self {
        Self { plan, runs: Vec::new() }
    }

    pub(super) fn states(&self) -> Vec<State> {
        self.runs.iter().map(|run| run.state.clone()).collect()
    }
}

/// The differences from the first of `right`, in the objects that match none of them.
pub(super) fn unexplained(
    right: impl Iterator<Item = Vec<State>>,
    raced: &State,
    ignored: &Ignored,
) -> Vec<Difference> {
    let each = right.filter(|it| !it.is_empty()).map(|sound| differences(&sound, raced, ignored));
    let in_both = |mut first: Vec<Difference>, other: Vec<Difference>| {
        first.retain(|it| other.iter().any(|other| other.path[0] == it.path[0]));
        first
    };
    each.reduce(in_both).unwrap_or_default()
}
