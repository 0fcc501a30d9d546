//! Why a reconciler never settled.

use http::Method;
use retry_runtime::Class;
use serde_json::Value;

use super::account::with_passes;
use super::first_few;
use crate::compare::{Novelty, Rules, novelty};
use crate::explain::apply;
use crate::explain::text::{Explanation, brief, side_by_side};
use crate::field;
use crate::trace::{Ending, IDLE_PASSES, MOST_PASSES, Revision, Trace, Who};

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

const GROWS: &str = "the pass stores its own last value inside the new one, as when a copy of the object \
    goes into its annotation. Leave that field out of the copy.";

const PANICS: &str = "a panic takes the controller down. Return the error with `?`, and the controller runs \
    the pass again.";

/// `story` tells the fault, if there was one.
pub(crate) fn unsettled(story: Option<&str>, run: &Trace, rules: &Rules) -> Explanation {
    let start = story.map_or_else(|| "with no disturbance,".to_owned(), |it| format!("{it}, and"));
    let told = |error: &str| brief(error, LONGEST_ERROR);
    let last_class = run.log.last().and_then(|it| it.class);
    let (what, cause) =
        match (&run.ending, run.history.passes.last().and_then(|it| it.outcome.error())) {
            (Ending::Unread(outcome), _) => (
                format!("`read` failed:\n  {}", told(&outcome.error().unwrap_or_default())),
                (last_class == Some(Class::NotFound)).then_some(READ),
            ),
            (Ending::Panicked(text), _) => {
                (format!("a pass panicked:\n  {}", told(text)), last_class.and(Some(PANICS)))
            }
            (Ending::Outgrown, _) => {
                let route =
                    run.last_refused_write().map(|it| it.route.to_string()).unwrap_or_default();
                (format!("{route} grew with each pass, until the server refused it."), Some(GROWS))
            }
            (Ending::Stopped, _) => {
                ("a pass never ended.".to_owned(), run.history.has_returned.then_some(TASK))
            }
            (_, Some(error)) => (
                format!(
                    "the reconciler still fails after {MOST_PASSES} passes:\n  {}",
                    told(&error)
                ),
                failure_cause(run),
            ),
            (_, None) => return restless(&start, run, rules),
        };
    with_passes(Explanation::new(format!("{start} {what}")), run, &[]).with_cause(cause)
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
    let passes = history.passes.len();
    let passes = if history.disturbed.is_some() { MOST_PASSES } else { passes };
    let (what, recent) = match run.ending {
        Ending::FollowsClock => {
            ("a pass writes again whenever the clock has moved on.".to_owned(), 1)
        }
        _ => (format!("the reconciler still writes after {passes} passes."), IDLE_PASSES),
    };
    let recent = run.journal.since((history.passes.len() + 1).saturating_sub(recent));
    let mut changes: Vec<(&Revision, &[String])> = Vec::new();
    for revision in recent.iter().rev() {
        for keys in rules.heeded(revision) {
            if !changes.iter().any(|it| it.0.label == revision.label && it.1 == keys) {
                changes.push((revision, keys));
            }
        }
    }
    let own = || changes.iter().filter(|it| it.0.who == Who::Subject);
    let are_all = |wanted| own().next().is_some() && own().all(|it| novelty(it.0, it.1) == wanted);
    let cause = are_all(Novelty::Time).then_some(TIME).or(are_all(Novelty::Order).then_some(ORDER));
    let suspects: Vec<_> = changes.iter().map(|it| &*it.0.label).collect();
    let lines = first_few(changes.iter().map(|it| change(it.0, it.1)).collect());
    with_passes(Explanation::new(format!("{start} {what}")), run, &suspects)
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
