//! The failures of a call, and of two replicas.

mod error;
mod sides;
mod state;

use retry_runtime::Class;

use super::text::{Explanation, shortened};
use super::wrong::Wrong;
use crate::trace::{Exchange, Outcome, Trace, Who};

const SELF_CONFLICT: &str = "the call conflicts with itself. Its first write gives the object a new \
    resourceVersion, and its second sends the old one. Keep the reply, as in \
    `live = api.replace(…).await?`, or give each write a retry of its own.";

const ABSENT: &str = "the call is wrong by itself, or `setup` doesn't create what it needs.";

/// For a call that fails with no rival, or succeeds only after a conflict with itself.
pub(crate) fn undisturbed(run: &Trace) -> Explanation {
    let summary = match run.error() {
        Some(error) => format!("with no rival, the call failed:\n  {error}"),
        None if run.has_succeeded() => {
            "with no rival, the call met a conflict and repeated a write.".to_owned()
        }
        None => "with no rival, the call never ended.".to_owned(),
    };
    let is_absent =
        run.requests(Who::Subject).next_back().is_some_and(|it| it.class == Some(Class::NotFound));
    let cause = run.conflicts_with_itself().then_some(SELF_CONFLICT);
    Explanation::new(summary).with_requests(run).with_cause(cause.or(is_absent.then_some(ABSENT)))
}

pub(crate) fn nothing_to_check(run: &Trace) -> Explanation {
    let (summary, cause) = if run.log.iter().any(Exchange::is_subjects_write) {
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
    Explanation::new(summary).with_requests(run).with_cause(Some(cause))
}

/// `fails_anyway` is whether the call also fails when the fault comes before it.
pub(crate) fn not_retried(story: &str, run: &Trace, fails_anyway: bool) -> Explanation {
    let ending = run.error().map_or_else(|| "never ended.".into(), |it| format!("failed:\n  {it}"));
    let explanation = Explanation::new(format!("{story}, and the call {ending}"))
        .with_requests(run)
        .with_cause(error::cause(run, fails_anyway));
    if matches!(run.outcome(), Some(Outcome::Failed(_))) && !run.has_failed_in_kubes_finalizer() {
        explanation.with_note(
            "If a controller runs this code again after an error, check it with `reconcile`.",
        )
    } else {
        explanation
    }
}

pub(crate) fn wrong_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation {
    let ending = if run.has_succeeded() { "returned `Ok`, but" } else { "failed, and" };
    let summary = format!("{story}. The call {ending} left the wrong state.");
    match run.rival.as_ref().and_then(Outcome::error) {
        Some(error) if !wrong.is_erased && !wrong.fields.is_empty() => {
            let why = "The rival failed there, so its change may be missing";
            differences(format!("{summary} {why}:\n  {error}"), run, wrong)
        }
        Some(_) | None => {
            differences(summary, run, wrong).with_cause(state::cause(run, wrong, false))
        }
    }
}

/// `has_given_way` is whether the raced replica returned something else than when it goes first. It
/// may mean to, so only a conflict that it hands on says anything then.
pub(crate) fn wrong_replicas(
    story: &str,
    run: &Trace,
    wrong: &Wrong,
    has_given_way: bool,
) -> Explanation {
    let mut summary = format!("{story}. They didn't end as they do one after the other.");
    if let Some(error) = run.error().or_else(|| run.rival.as_ref()?.error()) {
        summary = format!("{summary} One gave way:\n  {}", shortened(&error, 200).trim_end());
    }
    let last = run.requests(Who::Subject).next_back().and_then(|it| it.class);
    let cause = match (run.has_succeeded(), last) {
        (true, _) if !has_given_way => state::cause(run, wrong, true),
        (false, Some(Class::Conflict)) => error::cause(run, false),
        _ => None,
    };
    differences(summary, run, wrong).with_cause(cause)
}

pub(crate) fn replicas_wait(run: &Trace) -> Explanation {
    let summary = "neither replica got in before a write of the other.";
    let cause = "each waits for the other, as for a lock that both share, or sleeps for over 2 s. Give \
        each index a lock of its own, as each process has, and shorten the sleep.";
    Explanation::new(summary).with_requests(run).with_cause(Some(cause))
}

fn differences(summary: String, run: &Trace, wrong: &Wrong) -> Explanation {
    Explanation::new(wrong.summary(summary)).with_requests(run).with_list(
        "Differences",
        &wrong.lines(),
        0,
    )
}
