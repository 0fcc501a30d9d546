//! Why a reconciler never settled.

use http::Method;
use retry_runtime::Class;
use serde_json::Value;

use super::account::with_passes;
use super::{first_few, lead_in};
use crate::compare::{Novelty, Rules, novelty};
use crate::explain::apply;
use crate::explain::text::{Explanation, brief, side_by_side};
use crate::field;
use crate::trace::{Ending, IDLE_PASSES, MOST_PASSES, Outcome, Pass, Revision, Trace, Who};

const LONGEST_ERROR: usize = 300;
const LONGEST_VALUE: usize = 60;

const TIME: &str = "each pass writes the present time, and each such write starts another pass. Keep the \
    stored time unless something else changes, or `.ignore` the field if it is a heartbeat.";

const ORDER: &str = "the order changes from pass to pass, as that of a `HashMap` does. Sort the items, or \
    use a `BTreeMap`.";

pub(in crate::explain) const EXISTS: &str = "an earlier pass has created the object, and this one takes `AlreadyExists` for an \
    error. Apply the object, or use `ensure_created`.";

const DELETED: &str = "the object isn't there, and the pass takes that for an error. Count `NotFound` on a \
    delete as done.";

const OLD_CLIENT: &str = "the pass uses the client of an earlier pass. Build its context, with any \
    `Recorder`, from the client that it is given.";

const READ: &str = "`read` and `cluster` must work in every state of a run. Use `get_opt`, also for a child that may not \
    exist yet.";

const AFTER_RIVAL: &str = "what a `then` asserts must hold whatever your rivals did. If this doesn't, give the rival \
    a check of its own.";

const TASK: &str = "the pass returned, but a task that it spawned kept using its client. Check such a worker \
    by itself, and don't start it here.";

const WAITS: &str = "the pass waits in a watch, and `cluster` runs only between passes. Check it with \
    `operator`, where `cluster` can end the wait.";

pub(in crate::explain) const GROWS: &str = "the pass stores its own last value inside the new one, as when a copy of the object \
    goes into its annotation. Leave that field out of the copy.";

const STEADY: &str = "If the error is meant to last, as for a missing Secret, add `.settles_on_error(\"…\")` \
    with a part of its text as it is shown here.";

const PANICS: &str = "a panic takes the controller down. Return the error with `?`, and the controller runs \
    the pass again.";

/// `story` tells the fault, if there was one.
pub(crate) fn unsettled(story: Option<&str>, run: &Trace, rules: &Rules) -> Explanation {
    let start = lead_in(story, run);
    let told = |error: &str| brief(error, LONGEST_ERROR);
    let last_class = run.log.last().and_then(|it| it.class);
    let failed = run.history.passes.last().filter(|it| it.has_failed());
    let (what, cause) = match (&run.ending, failed.and_then(|it| it.outcome.error())) {
        (Ending::Failed(who, outcome), _) => failed_closure(run, *who, outcome),
        (Ending::Panicked(text), _) => {
            (format!("a pass panicked:\n  {}", told(text)), last_class.and(Some(PANICS)))
        }
        (Ending::Outgrown, _) => {
            let what = run
                .runaway_write()
                .map(|it| format!("{} grew with each pass, to {} kB.", it.route, it.size() / 1000));
            (what.unwrap_or_default(), Some(GROWS))
        }
        (Ending::Stopped, _) => {
            let waits = run.log.last().is_some_and(|it| it.route.is_watch());
            let cause = run.history.has_returned.then_some(TASK).or(waits.then_some(WAITS));
            ("a pass never ended.".to_owned(), cause)
        }
        (_, Some(error)) => (
            format!("the reconciler still fails after {MOST_PASSES} passes:\n  {}", told(&error)),
            failure_cause(run),
        ),
        (_, None) => return restless(&start, run, rules),
    };
    let explanation =
        with_passes(Explanation::new(format!("{start} {what}")), run, &[]).with_cause(cause);
    // An error that only a race or a fault brings is no steady state.
    let may_be_steady = run.ending == Ending::Unsettled
        && run.raced().is_none()
        && (cause.is_none() || run.history.passes_of_step().iter().all(Pass::has_failed));
    if may_be_steady { explanation.with_note(STEADY) } else { explanation }
}

/// What happened to `read`, `cluster` or a `then`, and the likely cause.
pub(in crate::explain) fn failed_closure(
    run: &Trace,
    who: Who,
    outcome: &Outcome,
) -> (String, Option<&'static str>) {
    let is_absent = run.log.last().is_some_and(|it| it.class == Some(Class::NotFound));
    let number = if who == Who::Then { format!(" {}", run.step()) } else { String::new() };
    let how = outcome.error().map_or_else(
        || outcome.to_string(),
        |it| format!("failed:\n  {}", brief(&it, LONGEST_ERROR)),
    );
    let is_after_rival = who == Who::Then && run.rival.is_some() && outcome.is_panic();
    let cause = (is_absent && who.is_background())
        .then_some(READ)
        .or(is_after_rival.then_some(AFTER_RIVAL));
    (format!("`{}`{number} {how}", who.name()), cause)
}

fn failure_cause(run: &Trace) -> Option<&'static str> {
    if run.history.has_used_old_client {
        return Some(OLD_CLIENT);
    }
    let refused = run.last_refused_write()?;
    match refused.class? {
        Class::AlreadyExists if run.has_landed_on(&refused.route) => Some(EXISTS),
        Class::NotFound if refused.route.method == Method::DELETE => Some(DELETED),
        Class::FieldManagerConflict => Some(apply::conflict(refused)),
        _ => None,
    }
}

/// For one whose passes return `Ok`.
fn restless(start: &str, run: &Trace, rules: &Rules) -> Explanation {
    let history = &run.history;
    let passes = history.passes_of_step().len();
    let passes = if history.disturbed.is_some() { MOST_PASSES } else { passes };
    let (what, recent) = match run.ending {
        Ending::FollowsClock => {
            ("a pass writes again whenever the clock has moved on.".to_owned(), 1)
        }
        _ => (format!("the reconciler still writes after {passes} passes."), IDLE_PASSES),
    };
    let recent = run.journal.since((history.passes.len() + 1).saturating_sub(recent));
    let changes = what_changes(recent, |revision| rules.heeded(revision).collect());
    with_passes(Explanation::new(format!("{start} {what}")), run, &changes.labels)
        .with_list("What keeps changing", &changes.lines, 0)
        .with_cause(changes.novelty.and_then(|it| match it {
            Novelty::Time => Some(TIME),
            Novelty::Order => Some(ORDER),
            Novelty::Value => None,
        }))
}

/// The last change to each field.
pub(in crate::explain) struct Changes<'a> {
    pub labels: Vec<&'a str>,
    pub lines: Vec<String>,
    /// That of all the subject's own, if they have the same.
    pub novelty: Option<Novelty>,
}

pub(in crate::explain) fn what_changes<'a>(
    recent: &'a [Revision],
    fields: impl Fn(&'a Revision) -> Vec<&'a [String]>,
) -> Changes<'a> {
    let mut changes: Vec<(&Revision, &[String])> = Vec::new();
    for revision in recent.iter().rev() {
        for keys in fields(revision) {
            if !changes.iter().any(|it| it.0.label == revision.label && it.1 == keys) {
                changes.push((revision, keys));
            }
        }
    }
    let mut own =
        changes.iter().filter(|it| it.0.who == Who::Subject).map(|it| novelty(it.0, it.1));
    Changes {
        labels: changes.iter().map(|it| &*it.0.label).collect(),
        lines: first_few(changes.iter().map(|it| change(it.0, it.1)).collect()),
        novelty: own.next().filter(|first| own.all(|it| it == *first)),
    }
}

fn change(revision: &Revision, keys: &[String]) -> String {
    let (label, by) = (
        &revision.label,
        if revision.who == Who::Subject {
            String::new()
        } else {
            format!(", by `{}`", revision.who.name())
        },
    );
    if keys.is_empty() {
        return format!(
            "{label}: {}{by}",
            if revision.before.is_null() { "created" } else { "deleted" }
        );
    }
    let how = match novelty(revision, keys) {
        Novelty::Time => "a new time".to_owned(),
        Novelty::Order => "a new order".to_owned(),
        Novelty::Value => {
            let show =
                |it: &Value| if it.is_null() { "nothing".to_owned() } else { it.to_string() };
            let [before, after] = revision.values(keys).map(show);
            let [before, after] = side_by_side([&before, &after], LONGEST_VALUE);
            format!("from {before} to {after}")
        }
    };
    format!("{label} {}: {how}{by}", field::pointer(keys))
}
