//! Why a reconciler never settled.

use http::Method;
use retry_runtime::Class;
use serde_json::Value;

use super::passes::{brief, with_account};
use super::{apply, first_few};
use crate::check::actor::{ENDED, PANIC};
use crate::check::failure::{Failure, FailureKind, side_by_side};
use crate::check::field;
use crate::check::log::{Exchange, Who};
use crate::check::noise::Ignored;
use crate::check::played::Played;
use crate::check::reconcile::{Ending, History, IDLE_PASSES, MOST_PASSES, Novelty, Revision};

const LONGEST_ERROR: usize = 300;
const LONGEST_VALUE: usize = 60;

const TIME: &str = "each pass writes the present time, and each such write starts another pass. Keep the \
    stored time unless something else changes, or `.ignore` the field if it is a heartbeat.";

const ORDER: &str = "the order changes from pass to pass, as that of a `HashMap` does. Sort the items, or \
    use a `BTreeMap`.";

const EXISTS: &str = "an earlier pass has created the object, and this one takes `AlreadyExists` for an \
    error. Apply the object, or use `ensure_created`.";

const DELETED: &str = "the object isn't there, and the pass takes that for an error. Count `NotFound` on a \
    delete as done.";

const OLD_CLIENT: &str = "the pass uses the client of an earlier pass. Build its context, with any \
    `Recorder`, from the client that it is given.";

const READ: &str = "`read` must work in every state of a run. Use `get_opt`, also for a child that may not \
    exist yet.";

const TASK: &str = "the pass returned, but a task that it spawned kept using its client. Check such a worker \
    by itself, and don't start it here.";

const PANICS: &str = "a panic takes the controller down. Return the error with `?`, and the controller runs \
    the pass again.";

/// `story` tells the disturbance, if there was one.
pub(in crate::check) fn unsettled(
    story: Option<&str>,
    run: &Played,
    history: &History,
    ignored: &Ignored,
) -> Failure {
    let start = story.map_or_else(|| "with no disturbance,".to_owned(), |it| format!("{it}, and"));
    let if_disturbed = |kind| if story.is_some() { kind } else { FailureKind::Undisturbed };
    let error = history.passes.last().and_then(|it| it.error());
    let told = |error| brief(error, LONGEST_ERROR);
    let (kind, what, cause) = match (&history.ending, error) {
        (Ending::Unread(error), _) => {
            let is_absent = run.log.last().is_some_and(|it| it.class == Some(Class::NotFound));
            (
                FailureKind::Undisturbed,
                format!("`read` failed:\n  {}", told(error)),
                is_absent.then_some(READ),
            )
        }
        (Ending::Panicked, Some(error)) => {
            let what = format!("a pass panicked:\n  {}", told(error.trim_start_matches(PANIC)));
            let is_on_error = run.log.last().is_some_and(|it| it.class.is_some());
            (if_disturbed(FailureKind::NotRetried), what, is_on_error.then_some(PANICS))
        }
        (Ending::Stopped, _) => (
            if_disturbed(FailureKind::NeverSettles),
            "a pass never ended.".to_owned(),
            history.has_returned.then_some(TASK),
        ),
        (_, Some(error)) => {
            let last = run.requests(Who::Call).filter(|it| it.pass == history.passes.len());
            let refused = last.filter(|it| it.aim.is_write && it.class.is_some()).last();
            let has_worked = history.passes.iter().any(|it| it.error().is_none());
            let is_repeat = refused.is_some_and(|refused| {
                run.requests(Who::Call).any(|it| it.has_landed() && it.aim == refused.aim)
            });
            let kind = FailureKind::NeverSettles;
            let cause = if error.contains(ENDED) {
                Some(OLD_CLIENT)
            } else {
                refused.and_then(|it| refusal(run, it))
            };
            let what = format!(
                "the reconciler still fails after {MOST_PASSES} passes:\n  {}",
                told(error)
            );
            (if has_worked && is_repeat { kind } else { if_disturbed(kind) }, what, cause)
        }
        (_, None) => return restless(&start, run, history, ignored),
    };
    with_account(Failure::new(kind, format!("{start} {what}")), run, &[]).with_cause(cause)
}

fn refusal(run: &Played, refused: &Exchange) -> Option<&'static str> {
    let is_own = || run.requests(Who::Call).any(|it| it.has_landed() && it.aim == refused.aim);
    match refused.class? {
        Class::AlreadyExists if is_own() => Some(EXISTS),
        Class::NotFound if refused.aim.method == Method::DELETE => Some(DELETED),
        Class::FieldManagerConflict => Some(apply::conflict(refused)),
        _ => None,
    }
}

/// For one whose passes return `Ok`.
fn restless(start: &str, run: &Played, history: &History, ignored: &Ignored) -> Failure {
    let passes = history.passes.len();
    let passes = if history.disturbed.is_some() { MOST_PASSES } else { passes };
    let (what, recent) = match history.ending {
        Ending::FollowsClock => {
            ("a pass writes again whenever the clock has moved on.".to_owned(), 1)
        }
        _ => (format!("the reconciler still writes after {passes} passes."), IDLE_PASSES),
    };
    let recent = history.journal.since((history.passes.len() + 1).saturating_sub(recent));
    let mut changes: Vec<(&Revision, &[String])> = Vec::new();
    for revision in recent.iter().rev() {
        for keys in revision.heeded(ignored) {
            if !changes.iter().any(|it| it.0.label == revision.label && it.1 == keys) {
                changes.push((revision, keys));
            }
        }
    }
    let own = || changes.iter().filter(|it| it.0.who == Who::Call);
    let are_all = |novelty| own().next().is_some() && own().all(|it| it.0.novelty(it.1) == novelty);
    let cause = are_all(Novelty::Time).then_some(TIME).or(are_all(Novelty::Order).then_some(ORDER));
    let suspects: Vec<_> = changes.iter().map(|it| &*it.0.label).collect();
    let lines = first_few(changes.iter().map(|it| change(it.0, it.1)).collect());
    let failure = Failure::new(FailureKind::NeverSettles, format!("{start} {what}"));
    with_account(failure, run, &suspects)
        .with_list("What keeps changing", &lines, 0)
        .with_cause(cause)
}

fn change(revision: &Revision, keys: &[String]) -> String {
    let (label, by) = (&revision.label, if revision.who == Who::Read { ", by `read`" } else { "" });
    if keys.is_empty() {
        return format!(
            "{label}: {}{by}",
            if revision.before.is_null() { "created" } else { "deleted" }
        );
    }
    let how = match revision.novelty(keys) {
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
