//! Which wake-up never came, for an operator that had work left when it was restarted.

use super::account::with_suspects;
use crate::compare::{Difference, Rules, details_of_status, progress};
use crate::explain::reconciler::{first_few, lead_in};
use crate::explain::text::Explanation;
use crate::explain::wrong::sides;
use crate::json::items;
use crate::trace::{Revision, Trace, Who};

const USUAL: &str = "The usual causes: a missing `.owns` or `.watches`, a child with no owner reference, a predicate \
    that hides a change, an error that brings no requeue, or a note in memory that the work is done.";

const BY_WALL: &str = "Or it waits by the wall's clock, which stands almost still in a check: use \
    `tokio::time::Instant`.";

const NO_RETRY: &str = "no pass made the request again. Return its error, and have `error_policy` return \
    `Action::requeue`. If the context notes that the work is done, do that only afterwards.";

const DEAD: &str = "the error ended a watch, and nothing started it again. Don't stop at a watcher's first error, as \
    `try_for_each` does, or else exit.";

const FILTERED: &str = "adding a finalizer or a status doesn't change the generation, so a predicate on that hides \
    the event. Combine it with `predicates::finalizers`, or requeue after such a write.";

const EACH_PASS: &str = "each pass or each start makes this anew. Keep what is stored, or `.ignore` a field \
    that only counts.";

pub(crate) fn stalled(story: Option<&str>, run: &Trace, rules: &Rules) -> Explanation {
    let restarted = run.life.restarted.as_ref().unwrap_or(&run.state);
    let mut found = progress(&run.state, restarted, rules);
    if found.is_empty() {
        found = details_of_status(&run.state, restarted, rules);
    }
    let lines = found.iter().map(|difference| {
        let [before, after] = sides(difference);
        format!("{}: from {before} to {after}", difference.place())
    });
    let summary = format!(
        "{} the operator went quiet with work left, which a restart got done.",
        lead_in(story, run)
    );
    let suspects: Vec<_> = found.iter().map(Difference::object).collect();
    let usual = if run.has_kept_trying() { format!("{USUAL} {BY_WALL}") } else { USUAL.to_owned() };
    with_suspects(Explanation::new(summary), run, &suspects)
        .with_list("What the restart changed", &first_few(lines.collect()), 0)
        .with_cause(cause(run, &found))
        .with_note(&usual)
}

fn cause(run: &Trace, found: &[Difference]) -> Option<String> {
    let restart = run.life.restart()?;
    let before = &run.log[..restart];
    // Whether the operator did anything after the request with that index.
    let has_acted =
        |at: usize| before[at + 1..].iter().any(|it| it.who == Who::Subject && !it.is_of_event());

    if let Some(at) = before.iter().position(|it| it.is_raced && it.class.is_some()) {
        let refused = &before[at];
        let is_repeated = before[at + 1..].iter().any(|it| it.route == refused.route);
        if refused.is_survey()
            && !is_repeated
            && run
                .log
                .iter()
                .any(|it| it.route.is_watch() && it.route.object == refused.route.object)
        {
            return Some(DEAD.into());
        } else if refused.step == run.step() && !is_repeated {
            return Some(NO_RETRY.into());
        }
    }
    if before
        .iter()
        .rfind(|it| it.who == Who::Subject && !it.is_of_event())
        .is_some_and(|it| it.route.is_write && it.class.is_some())
        && !run.has_kept_trying()
    {
        return Some(NO_RETRY.into());
    }
    let of_step = run.journal.since(run.history.first_pass());
    let is_difference =
        |it: &&Revision| it.at < restart && run.life.differences.binary_search(&it.at).is_ok();
    let last = of_step.iter().rfind(is_difference)?;
    let is_shown =
        before[last.at..].iter().any(|it| it.who == Who::Watch && it.id() == Some(&last.id));
    let (label, kind) = (&last.label, last.id.resource());
    let is_made_anew = |difference: &Difference| {
        let is_own = |it: &&Revision| it.who == Who::Subject && it.label == difference.object();
        let is_made = of_step
            .iter()
            .filter(is_difference)
            .filter(is_own)
            .any(|it| it.alters(difference.keys()));
        is_made && (difference.is_in_secret() || difference.expected.is_number())
    };
    let is_child = run
        .journal
        .revisions
        .iter()
        .any(|it| it.id == last.id && it.who == Who::Subject && it.before.is_null());
    let has_owner = !items(&last.after["metadata"]["ownerReferences"]).is_empty();
    let is_watched = before.iter().any(|it| it.route.is_watch() && it.route.kind() == kind);
    let is_shown_before = before.iter().any(|it| it.is_cached && it.shown(&last.id).is_some());

    match (last.who == Who::Subject, is_shown) {
        (true, _) if found.iter().all(is_made_anew) => Some(EACH_PASS.into()),
        _ if has_acted(last.at) && last.who != Who::Subject => None,
        (true, true) if !is_child && !has_acted(last.at) => Some(FILTERED.into()),
        (_, false) if is_watched && !is_shown_before => Some(format!(
            "the watch of {kind} never showed {label}. Its selector or its namespace leaves that out."
        )),
        (_, false) if is_child && !is_watched => Some(format!(
            "no watch showed the last change to {label}. Add `.owns` for {kind}, or requeue while you wait."
        )),
        (false, false) => Some(format!(
            "no watch showed the change to {label}. Add `.watches` for {kind}, or requeue."
        )),
        (_, true) if is_child && !has_owner => Some(format!(
            "{label} has no owner reference, so `.owns` can't tell which object its event is for. Give it `controller_owner_ref`."
        )),
        (false, true) => Some(format!(
            "the event for {label} woke nothing. A predicate hides it, or a mapper gives no object for it."
        )),
        (true, _) => None,
    }
}
