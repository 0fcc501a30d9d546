//! Why an operator never settled.

use std::time::Duration;

use super::account::{account, with_suspects};
use crate::compare::{Novelty, Rules};
use crate::explain::reconciler::{GROWS, failed_closure, lead_in, what_changes};
use crate::explain::text::{Explanation, brief};
use crate::trace::{Ending, Moment, Outcome, Revision, Trace, Unrest};

const LONGEST_ERROR: usize = 300;

/// How many of the last changes show what keeps changing.
const RECENT: usize = 20;

const RETURNS: &str = "the closure must run for as long as the operator does. Await the controllers, or the handles \
    of their tasks.";

const NOT_AGAIN: &str = "the start-up fails on what an earlier start left, or uses that start's client. Apply what it \
    creates, and keep nothing in a `static`.";

const STUCK: &str = "a task loops and never waits, or a blocking task never ends. Either keeps the paused clock still.";

const SPINS: &str = "a requeue has no delay, or a watcher has no backoff. Requeue after a second or more, and add \
    `.default_backoff()` to each watcher.";

const TIME: &str = "each pass writes the present time, and the event for that write starts another pass. Keep the \
    stored time unless something else changes, or have a predicate hide the event.";

const ECHO: &str = "the event for each write starts another pass, which writes again. Write only what has changed, or \
    have a predicate hide the event.";

const TIMER: &str = "a timer or a requeue changes this again and again. `.ignore` the field if it is a heartbeat or \
    a count of attempts. If it only says that a pass is under way, give the requeue twice as long as a pass takes.";

/// `story` tells the fault, if there was one.
pub(crate) fn unsettled(story: Option<&str>, run: &Trace, rules: &Rules) -> Explanation {
    let start = lead_in(story, run);
    let (what, cause) = match &run.ending {
        Ending::Failed(who, outcome) => failed_closure(run, *who, outcome),
        Ending::Exited => exited(story.is_some(), run),
        Ending::Outgrown => {
            let write = run
                .log
                .last()
                .map(|it| format!("{} grew with each pass, to {} kB.", it.route, it.size() / 1000));
            (write.unwrap_or_default(), Some(GROWS))
        }
        Ending::Restless(Unrest::Spins) => {
            ("the operator repeats requests with no wait.".to_owned(), Some(SPINS))
        }
        Ending::Restless(unrest) => return restless(&start, *unrest, run, rules),
        _ => (
            "the operator made no request for over 30 s of the wall's clock.".to_owned(),
            Some(STUCK),
        ),
    };
    account(Explanation::new(format!("{start} {what}")), run).with_cause(cause)
}

fn exited(is_disturbed: bool, run: &Trace) -> (String, Option<&'static str>) {
    let what =
        if is_disturbed { "the operator exits after each start" } else { "the operator exited" };
    let is_second_start = is_disturbed || run.life.has(&Moment::Restarted);
    match run.life.last_exit().and_then(Outcome::error) {
        Some(error) => {
            let start = run
                .life
                .moments
                .iter()
                .rfind(|it| !matches!(it.1, Moment::Exited(_)))
                .map_or(0, |it| it.0);
            let has_watched = run.log[start..].iter().any(|it| it.route.is_watch());
            (
                format!("{what}:\n  {}", brief(&error, LONGEST_ERROR)),
                (is_second_start && !has_watched).then_some(NOT_AGAIN),
            )
        }
        None => (format!("{what}, with `Ok`."), Some(RETURNS)),
    }
}

fn restless<'a>(start: &str, unrest: Unrest, run: &'a Trace, rules: &'a Rules) -> Explanation {
    let all = &run.journal.revisions;
    let recent = &all[all.len().saturating_sub(RECENT)..];
    let fields = |revision: &'a Revision| match unrest {
        Unrest::Changes => rules.heeded(revision).collect(),
        // What is ignored wakes it too.
        Unrest::WakesItself | Unrest::Spins => revision.fields.iter().map(Vec::as_slice).collect(),
    };
    let changes = what_changes(recent, fields);
    let times: Vec<_> = recent.iter().map(|it| run.log[it.at].time).collect();
    let has_waits =
        times.windows(2).any(|pair| pair[1].saturating_sub(pair[0]) >= Duration::from_secs(1));
    let (what, cause) = match (unrest, changes.novelty) {
        (Unrest::Changes, _) if has_waits => {
            ("the operator never stops changing something.", Some(TIMER))
        }
        (Unrest::Changes, None) => ("the operator never stops changing something.", None),
        (_, Some(Novelty::Time)) => {
            ("the operator's writes wake it again without end.", Some(TIME))
        }
        _ => ("the operator's writes wake it again without end.", Some(ECHO)),
    };
    with_suspects(Explanation::new(format!("{start} {what}")), run, &changes.labels)
        .with_list("What keeps changing", &changes.lines, 0)
        .with_cause(cause)
}
