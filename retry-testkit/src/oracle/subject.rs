//! What the judge needs to know of a subject, and how its runs are asked for.

use super::finding::{FailureKind, Finding};
use crate::compare::Difference;
use crate::explain::{self, Account, Explanation, Wrong};
use crate::faults::{Catalogue, Fault, Trigger};
use crate::sim::{Driver, Simulator};
use crate::trace::{Abort, Plan, Trace};

/// A larger check would take so long that it looks like a hang.
const MOST_REQUESTS: usize = 700_000;

/// The sound plans of a fault.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Undisturbed,
    First,
    Last,
}

pub(super) trait Subject: Driver {
    /// The serial orders in which it gets to see a rival's change.
    const ORDERS_THAT_SHOW_A_CHANGE: &[Order];

    /// When a fault came in the first order, and in the last.
    const MOMENTS: [&str; 2];

    const ACCOUNT: Account;

    const FAULTS: Catalogue;

    /// Judges a raced run that didn't succeed. `Ok` says why the race doesn't count. `fails_anyway` is
    /// whether a serial order fails too.
    fn judge_failure(
        &self,
        race: (&Fault<'_>, &Trigger<'_>),
        raced: &Trace,
        fails_anyway: bool,
    ) -> Result<&'static str, Finding>;

    /// Judges a sound run that didn't succeed. `story` tells its rival, if it has one.
    fn judge_sound_failure(&self, story: Option<&str>, run: &Trace) -> Result<(), Finding>;

    /// What is wrong with a raced run, and no comparison of end states shows.
    fn hidden_differences(
        &self,
        fault: &Fault<'_>,
        sound: &[&Trace],
        raced: &Trace,
    ) -> Vec<Difference>;

    fn explain_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation;
}

/// Plays one run. `usual_requests` is for one with a race: how many requests all make when there is none.
pub(super) async fn play(
    simulator: &mut Simulator<'_>,
    (driver, account): (&mut impl Driver, Account),
    plan: &Plan,
    usual_requests: Option<usize>,
) -> Result<Trace, Finding> {
    simulator.play(driver, plan, usual_requests).await.map_err(|aborted| {
        let kind = match aborted.why {
            Abort::Unserved(_)
            | Abort::Refused(_)
            | Abort::Blocked
            | Abort::TooLong(_)
            | Abort::TooWide(_)
            | Abort::TooBusy(_)
            | Abort::WaitsByWall => FailureKind::Unsupported,
            Abort::Setup(..) | Abort::RivalHangs | Abort::Backend(_) | Abort::Leftovers => {
                FailureKind::Undisturbed
            }
        };
        kind.because(explain::aborted(&aborted.why, &aborted.trace, &aborted.left, account))
    })
}

/// Plays a run with no fault, and judges it.
pub(super) async fn undisturbed<S: Subject>(
    simulator: &mut Simulator<'_>,
    subject: &mut S,
) -> Result<Trace, Finding> {
    let run = play(simulator, (subject, S::ACCOUNT), &Plan::default(), None).await?;
    if !run.has_succeeded() {
        subject.judge_sound_failure(None, &run)?;
    }
    verified(&run, S::ACCOUNT).map(|()| run)
}

/// For a run with no race, in which `verify` must pass.
pub(super) fn verified(run: &Trace, account: Account) -> Result<(), Finding> {
    let Some(outcome) = &run.failed_verify else { return Ok(()) };
    let summary = Explanation::new(format!("with no race, `verify` {outcome}"));
    Err(FailureKind::Undisturbed.because(account(summary, run)))
}

/// Each of at least `runs` has about as many requests as an undisturbed one.
pub(super) fn check_size(runs: usize, requests: usize) -> Result<(), Finding> {
    if runs.saturating_mul(requests) <= MOST_REQUESTS {
        return Ok(());
    }
    let why = format!(
        "it needs {runs} runs or more, of {requests} requests each. The limit is {MOST_REQUESTS} requests in all"
    );
    Err(FailureKind::Unsupported.because(explain::too_large(&why)))
}
