//! The few requests and events of a long run that show what went wrong.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::explain::reconciler::is_suspect;
use crate::explain::text::{Explanation, brief, length, request_line};
use crate::trace::{Ending, Exchange, Moment, Trace, Who};

/// A line for what is left out may come before each.
const MOST_LINES: usize = 11;
const LONGEST_ERROR: usize = 100;

pub(crate) fn account(explanation: Explanation, run: &Trace) -> Explanation {
    with_suspects(explanation, run, &[])
}

/// `suspects` are the labels of the objects that are wrong.
pub(super) fn with_suspects(
    explanation: Explanation,
    run: &Trace,
    suspects: &[&str],
) -> Explanation {
    if run.log.iter().all(|it| it.pass == 0) && run.life.moments.is_empty() {
        return explanation.with_requests(run);
    }
    let (told, mut lines) = (told(run), Vec::new());
    let shown = chosen(run, &told, suspects);
    let recent = &run.life.moments[run.life.moments.len().saturating_sub(4)..];
    let mut moments = recent.iter().filter(|it| it.1 != Moment::Lagged).peekable();
    let mut previous: Option<usize> = None;
    for at in shown.into_iter().chain([run.log.len()]) {
        let skipped = previous.map_or(0, |previous| told.range(previous + 1..at).count());
        lines.extend((skipped > 0 && at < run.log.len()).then(|| format!("({skipped} more)")));
        let mut is_explained = false;
        while let Some((_, moment)) = moments.next_if(|it| it.0 <= at) {
            lines.push(format!("-- {}", words(moment)));
            is_explained = true;
        }
        let Some(request) = run.log.get(at) else { break };
        let wait = previous
            .map(|it| request.time.saturating_sub(run.log[it].time))
            .filter(|_| !is_explained);
        let starts_step = previous.is_some_and(|it| run.log[it].step != request.step);
        lines.push(
            request_line(run, at)
                + &repeats(run, at)
                + &wait.filter(|_| !starts_step).map(later).unwrap_or_default(),
        );
        previous = Some(at);
    }
    explanation.with_list("The last requests and events", &lines, 0).with_invalid_fields(&run.log)
}

/// The indices of those that say something: no repeat of an idle request, and no mere look by `cluster`.
fn told(run: &Trace) -> BTreeSet<usize> {
    let (mut seen, restart) = (HashSet::new(), run.life.restart().unwrap_or(usize::MAX));
    let is_told = |&at: &usize| {
        let request = &run.log[at];
        if run.life.differences.binary_search(&at).is_ok()
            || run.life.moments.iter().any(|it| it.0 == at)
        {
            seen.clear();
        }
        let is_new = seen.insert((&request.route, request.code, request.name));
        let has_changed = run.journal.has_change_at(at);
        let is_last = at + 1 == run.log.len();
        request.is_raced
            || match request.who {
                Who::Install | Who::Setup => false,
                _ if at >= restart && request.is_survey() && request.class.is_none() => false,
                Who::Cluster => {
                    has_changed || (is_last && matches!(run.ending, Ending::Failed(..)))
                }
                Who::Watch => run.log.len() - at < MOST_LINES || is_new,
                _ => is_new || (has_changed && run.log.len() - at < MOST_LINES),
            }
    };
    (0..run.log.len()).filter(is_told).collect()
}

/// The fault and what followed it, what came before a restart, the suspects' changes, and the end.
fn chosen(run: &Trace, told: &BTreeSet<usize>, suspects: &[&str]) -> BTreeSet<usize> {
    let raced = run.log.iter().position(|it| it.is_raced);
    let is_suspect = |at: &&usize| {
        run.journal.has_change_at(**at) && is_suspect(suspects, &run.log[**at].route.object)
    };
    let is_foreign =
        |at: &&usize| run.log[**at].who != Who::Subject && run.journal.has_change_at(**at);
    let is_news = |at: &&usize| {
        !repeats(run, **at).is_empty() && run.log[**at].route.is_write
            || run.journal.has_change_at(**at)
            || run.log[**at].who == Who::Watch
    };

    let end = run.life.restart().unwrap_or(run.log.len());
    let fault = raced
        .into_iter()
        .flat_map(|at| told.range(..at).next_back().into_iter().chain(told.range(at..).take(3)));
    let by_need = fault
        .chain(told.iter().rev().filter(is_suspect).take(3))
        .chain(told.range(..end).rfind(is_foreign))
        .chain(told.range(..end).rev().take(2))
        .chain(told.range(end..).filter(is_news).take(2))
        .chain(told.range(..end).rev().filter(is_news).take(MOST_LINES / 2))
        .chain(told.range(..end).rev());
    let mut shown = BTreeSet::new();
    for &at in by_need {
        if shown.len() < MOST_LINES {
            shown.insert(at);
        }
    }
    // To say that one is left out takes as much room as to show it.
    let all: Vec<_> = told.iter().copied().collect();
    let between = all.windows(3).filter(|it| shown.contains(&it[0]) && shown.contains(&it[2]));
    let single: Vec<_> = between.map(|it| it[1]).collect();
    shown.extend(single);
    shown
}

fn later(wait: Duration) -> String {
    if wait < Duration::from_secs(1) {
        String::new()
    } else {
        format!("  ({} later)", length(wait))
    }
}

/// For a refusal that comes again and again, with no difference between.
fn repeats(run: &Trace, at: usize) -> String {
    let next = run.life.differences.iter().copied().find(|&it| it > at).unwrap_or(run.log.len());
    let Exchange { route, class, .. } = &run.log[at];
    let count =
        run.log[at..next].iter().filter(|it| (&it.route, &it.class) == (route, class)).count();
    if class.is_some() && count > 2 { format!("  ({count} times)") } else { String::new() }
}

fn words(moment: &Moment) -> String {
    match moment {
        Moment::Exited(how) => format!("it {}", brief(&how.to_string(), LONGEST_ERROR)),
        Moment::Crashed => "it crashed".into(),
        Moment::Stopped => "the kit stopped it".into(),
        Moment::StartedAgain => "it started again".into(),
        Moment::Restarted => "after an hour with no difference, the kit restarted it".into(),
        Moment::Lagged => "a watch began to lag".into(),
        Moment::CaughtUp => "the watch caught up".into(),
    }
}
