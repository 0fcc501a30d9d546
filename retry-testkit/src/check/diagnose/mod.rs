//! From a run that went wrong to its failure.
//!
//! A likely cause is given only where the requests show it, and code that follows its advice must
//! pass. Each has a test that does so.

mod apply;
mod around;
mod error;
mod passes;
mod settled;
mod state;
mod undisturbed;
mod unsettled;

use retry_runtime::Class;

use super::actor::PANIC;
use super::compare::Difference;
use super::failure::{Failure, FailureKind, shortened};
use super::log::{Exchange, Who};
use super::played::Played;
use crate::json::text;
pub(super) use error::{is_kubes_finalizer, is_unreadable};
pub(super) use passes::with_account;
pub(super) use undisturbed::{undisturbed, verified_undisturbed};
pub(super) use unsettled::unsettled;

/// How many fields a reconciler's failure lists.
const MOST_FIELDS: usize = 6;

/// What a run left that it shouldn't have.
pub(super) struct Wrong {
    fields: Vec<Difference>,
    /// Whether `fields` are a rival's changes that had to stay.
    is_erased: bool,
    pub values: Option<String>,
    /// How `verify` ended.
    pub verify: Option<String>,
}

impl Wrong {
    pub(super) fn of(run: &Played, fields: Vec<Difference>, is_erased: bool) -> Self {
        Self { fields, is_erased, values: None, verify: run.verify_fault.clone() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.values.is_none() && self.verify.is_none()
    }

    fn failure(&self, mut summary: String, run: &Played) -> Failure {
        if let Some(ending) = &self.verify {
            summary = format!("{summary} `verify` {ending}");
        }
        let fields = self.fields.iter().map(ToString::to_string);
        let lines: Vec<_> = self.values.iter().cloned().chain(fields).collect();
        let failure = Failure::new(FailureKind::WrongState, summary).with_requests(&run.log);
        failure.with_list("Differences", &lines, 0)
    }
}

pub(super) fn nothing_to_check(log: &[Exchange]) -> Failure {
    let (summary, cause) = if log.iter().any(Exchange::is_calls_write) {
        (
            "no rival had a write to race.",
            "the call writes only objects that don't exist yet, and the kit's rivals only change one. \
             Create the object in `setup`, or add `.rival` with the same function.",
        )
    } else {
        (
            "the call made no write.",
            "`setup` leaves the object as the call wants it, or the call uses another client than the one it is given.",
        )
    };
    Failure::new(FailureKind::NothingToCheck, summary).with_requests(log).with_cause(Some(cause))
}

pub(super) fn no_request(run: &Played) -> Failure {
    let (summary, cause) = if run.history.as_ref().is_some_and(|it| it.passes.is_empty()) {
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
    Failure::new(FailureKind::NothingToCheck, summary)
        .with_requests(&run.log)
        .with_cause(Some(cause))
}

/// For the last request of a run in memory that was `Unsupported`.
pub(super) fn unserved(request: &Exchange) -> Option<&'static str> {
    let cause = if text(&request.reply["message"]).ends_with("watches") {
        "no server of a check serves a watch, such as that of `await_condition`. Read the object with `get`."
    } else {
        "the call needs a real server. Give the check one with `.against`."
    };
    (request.code == 405).then_some(cause)
}

fn first_few(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_FIELDS + 1 {
        let rest = lines.split_off(MOST_FIELDS);
        lines.push(format!("({} more)", rest.len()));
    }
    lines
}

pub(super) fn replicas_wait(log: &[Exchange]) -> Failure {
    let summary = "neither replica got in before a write of the other.";
    let cause = "each waits for the other, as for a lock that both share, or sleeps for over 2 s. Give \
        each index a lock of its own, as each process has, and shorten the sleep.";
    Failure::new(FailureKind::NothingToCheck, summary).with_requests(log).with_cause(Some(cause))
}

/// `fails_anyway` is whether the call also fails when the disturbance comes before it.
pub(super) fn not_retried(story: &str, run: &Played, fails_anyway: bool) -> Failure {
    let error = run.call.as_ref().and_then(|outcome| outcome.as_ref().err());
    let ending = error.map_or_else(|| "never ended.".to_owned(), |it| format!("failed:\n  {it}"));
    let failure = Failure::new(FailureKind::NotRetried, format!("{story}, and the call {ending}"));
    let failure = failure.with_requests(&run.log).with_cause(error::cause(run, fails_anyway));
    if error.is_some_and(|it| !it.starts_with(PANIC)) && !is_kubes_finalizer(run) {
        failure.with_note(
            "If a controller runs this code again after an error, check it with `reconcile`.",
        )
    } else {
        failure
    }
}

pub(super) fn wrong_state(story: &str, run: &Played, wrong: &Wrong) -> Failure {
    if let Some(history) = &run.history {
        return settled::wrong_state(story, run, history, wrong);
    }
    let ending = if run.has_succeeded() { "returned `Ok`, but" } else { "failed, and" };
    let mut summary = format!("{story}. The call {ending} left the wrong state.");
    let cause = match &run.rival {
        Some(Err(error)) if !wrong.is_erased && !wrong.fields.is_empty() => {
            summary = format!(
                "{summary} The rival failed there, so its change may be missing:\n  {error}"
            );
            None
        }
        _ => state::cause(run, wrong, false),
    };
    wrong.failure(summary, run).with_cause(cause)
}

/// `has_given_way` is whether the raced replica returned something else than when it goes first. It
/// may mean to, so only a conflict that it hands on says anything then.
pub(super) fn wrong_replicas(
    story: &str,
    run: &Played,
    wrong: &Wrong,
    has_given_way: bool,
) -> Failure {
    let mut summary = format!("{story}. They didn't end as they do one after the other.");
    let error = [&run.call, &run.rival].into_iter().flatten().find_map(|it| it.as_ref().err());
    if let Some(error) = error {
        summary = format!("{summary} One gave way:\n  {}\n", shortened(error, 200));
    }
    let last = run.requests(Who::Call).last().and_then(|it| it.class);
    let cause = match (run.has_succeeded(), last) {
        (true, _) if !has_given_way => state::cause(run, wrong, true),
        (false, Some(Class::Conflict)) => error::cause(run, false),
        _ => None,
    };
    wrong.failure(summary.trim_end().to_owned(), run).with_cause(cause)
}
