//! The failures of a whole operator, and the summary of its undisturbed steps.

mod account;
mod stalled;
mod unsettled;

use std::collections::BTreeSet;

use retry_runtime::Class;

use super::reconciler::{EXISTS, FINAL, Teller, changed, wrong_state_of};
use super::text::{Explanation, counted};
use super::wrong::Wrong;
use crate::compare::{Difference, Nature};
use crate::trace::{Exchange, Moment, Trace, Who};
pub(crate) use account::account;
pub(crate) use stalled::stalled;
pub(crate) use unsettled::unsettled;

/// So many requests hold the last two passes of most operators.
const RECENT: usize = 100;

const MISSED_DELETE: &str = "the clean-up waits for an event, and none comes for what was deleted while the operator \
    was down. Use kube's `finalizer()`, or give the child an owner reference.";

const MISSED_CHANGE: &str = "the operator compares an object with what it remembers, and a start remembers nothing. \
    Compare it with what is stored.";

const STALE: &str = "a pass trusted a `Store`, or its own object, which hadn't shown the last write yet. Give each \
    child a name that follows from its owner, or decide from an object that is read from the server.";

const EMPTY: &str = "a pass used a `Store` before its first list had come. Await `wait_until_ready` before you run \
    the controller, and give each child a name that follows from its owner.";

pub(super) const BY_WALL: &str = "it waits by the wall's clock, which stands almost still in a check. Measure a wait \
    with `tokio::time::Instant`, or set it to zero.";

pub(crate) fn wrong_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation {
    wrong_state_of(
        &Teller { noun: "operator", account: account::with_suspects, cause },
        story,
        run,
        wrong,
    )
}

fn cause(run: &Trace, wrong: &Difference) -> Option<&'static str> {
    let raced = run.raced()?;
    let is_done_twice = wrong.is_extra_object() || wrong.nature == Nature::Replaced;
    if run.life.has(&Moment::Stopped) {
        let has_deleted =
            run.requests(Who::Then).any(|it| it.step == run.step() && it.route.method == "DELETE");
        return Some(match (has_deleted, is_done_twice) {
            (true, _) => MISSED_DELETE,
            (false, true) => EMPTY,
            (false, false) => MISSED_CHANGE,
        });
    }
    let mut taken = run
        .requests_of_step()
        .rev()
        .take(RECENT)
        .filter(|it| it.class == Some(Class::AlreadyExists));
    let is_stuck = taken.next().is_some_and(|last| {
        run.has_landed_on(&last.route) && taken.any(|it| it.route == last.route)
    });
    let last_write = run.requests_of_step().rfind(|it| it.route.is_write && !it.is_of_event());
    if is_stuck && last_write.is_some_and(|it| it.class.is_some()) {
        return Some(EXISTS);
    } else if has_stored_the_error(run) {
        return Some(FINAL);
    }
    let is_watched = run
        .requests(Who::Subject)
        .any(|it| it.route.is_watch() && it.route.object == raced.route.object);
    let is_late = is_done_twice && is_watched && raced.is_survey() && raced.class.is_some();
    if run.life.has(&Moment::Lagged) || (is_late && raced.route.is_watch()) {
        Some(STALE)
    } else {
        is_late.then_some(EMPTY)
    }
}

/// Whether the failed request was followed by a new status alone, and was never made again.
fn has_stored_the_error(run: &Trace) -> bool {
    let Some(at) = run.log.iter().position(|it| it.is_raced && it.class.is_some()) else {
        return false;
    };
    let mut later =
        run.life.differences.iter().filter(|&&it| it > at).map(|&it| &run.log[it]).peekable();
    later.peek().is_some()
        && later
            .all(|it| it.who == Who::Subject && it.route.subresource.as_deref() == Some("status"))
        && run.log[at + 1..].iter().all(|it| it.route != run.log[at].route)
}

pub(crate) fn no_work(run: &Trace) -> Explanation {
    let (summary, cause) = if run.requests(Who::Subject).next().is_none() {
        (
            "the operator made no request.",
            "it uses another client than the one it is given, or one from an earlier start.",
        )
    } else if run.log.iter().any(Exchange::is_subjects_write) {
        return account(
            Explanation::new("the server found each of the operator's writes invalid."),
            run,
        );
    } else {
        (
            "the operator only listed and watched.",
            "`setup` creates nothing that it watches, as for another namespace or label. If it only calls a fake, \
            check that with `.verify`.",
        )
    };
    account(Explanation::new(summary), run).with_cause(Some(cause))
}

pub(crate) fn overview(run: &Trace) -> Vec<String> {
    let requests = run.requests(Who::Subject).filter(|it| it.route.is_watch());
    let watched: Vec<_> =
        requests.map(|it| &*it.route.object).collect::<BTreeSet<_>>().into_iter().collect();
    let mut lines = vec![format!(
        "it watches {}",
        if watched.is_empty() { "nothing".into() } else { watched.join(", ") }
    )];
    lines.extend(run.steps().map(|step| {
        let name =
            if step.step() == 0 { "`setup`".to_owned() } else { format!("`then` {}", step.step()) };
        let changed = changed(step.journal.since(step.history.first_pass()), Who::Subject);
        let requests = counted(step.requests_of_step().count(), "request");
        format!("after {name}: {requests}, changed {}", changed.as_deref().unwrap_or("nothing"))
    }));
    lines
}
