//! What became of an operator's process in one run, and when its work changed anything.

use std::time::Duration;

use super::outcome::Outcome;
use super::state::State;

/// So long with no difference settles a run. The odd minutes are for an hourly requeue with jitter.
pub(crate) const QUIET_HOUR: Duration = Duration::from_secs(70 * 60);

/// How long a watch lags, and how long an operator stays down.
pub(crate) const DELAY: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(crate) struct Life {
    /// Each with the index in the log that it comes before.
    pub moments: Vec<(usize, Moment)>,
    /// The index in the log of each write that made a difference.
    pub differences: Vec<usize>,
    /// The same for those whose difference was soon taken back.
    pub flips: Vec<usize>,
    /// Whether the fault came before its `then` had ended.
    pub has_met_step: bool,
    /// How many of the objects from `setup` and the `then`s have gone.
    pub gone: usize,
    /// What a restart left, if that made a difference.
    pub restarted: Option<State>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Moment {
    Exited(Outcome),
    Crashed,
    /// The kit stopped it before a step.
    Stopped,
    StartedAgain,
    /// The kit restarted it, once it had settled.
    Restarted,
    /// The event that comes next is held back, with all that follow on its watch.
    Lagged,
    CaughtUp,
}

impl Life {
    /// The last that it ended by itself.
    pub(crate) fn last_exit(&self) -> Option<&Outcome> {
        self.moments
            .iter()
            .rev()
            .find_map(|it| if let Moment::Exited(how) = &it.1 { Some(how) } else { None })
    }

    /// The index in the log at which the kit last restarted it.
    pub(crate) fn restart(&self) -> Option<usize> {
        self.moments.iter().rfind(|it| it.1 == Moment::Restarted).map(|it| it.0)
    }

    pub(crate) fn has(&self, moment: &Moment) -> bool {
        self.moments.iter().any(|it| it.1 == *moment)
    }
}
