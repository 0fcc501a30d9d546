//! What each pass of an undisturbed run did, for the report of a check that passed.

use crate::explain::text::counted;
use crate::trace::{Ending, Revision, Trace, Who};

const MOST_OBJECTS: usize = 3;

pub(crate) fn overview(run: &Trace) -> Vec<String> {
    let mut lines = Vec::new();
    for step in run.steps() {
        let first = step.history.first_pass();
        if step.step() > 0 {
            let changed = changed(step.journal.since(first), Who::Then);
            lines.push(format!(
                "`then` {} changed {}",
                step.step(),
                changed.as_deref().unwrap_or("nothing")
            ));
        }
        lines.extend((first..=step.history.passes.len()).map(|number| line(step, number)));
        if step.ending == Ending::Gone {
            lines.push("then `read` gave `None`".into());
        }
    }
    lines
}

fn line(run: &Trace, number: usize) -> String {
    let since = run.journal.since(number);
    let revisions = &since[..since.partition_point(|it| it.pass == number)];
    let background = [Who::Cluster, Who::Read].map(|who| {
        changed(revisions, who)
            .map(|it| format!("`{}` changed {it}. ", who.name()))
            .unwrap_or_default()
    });
    let requests = run.requests(Who::Subject).filter(|it| it.pass == number).count();
    format!(
        "{number}: {}{}{}, changed {}",
        background.concat(),
        counted(requests, "request"),
        if run.history.passes[number - 1].outcome.is_ok() { "" } else { ", failed" },
        changed(revisions, Who::Subject).as_deref().unwrap_or("nothing"),
    )
}

pub(in crate::explain) fn changed(revisions: &[Revision], who: Who) -> Option<String> {
    let mut labels = Vec::new();
    for revision in revisions.iter().filter(|it| it.who == who) {
        if !labels.contains(&&*revision.label) {
            labels.push(&*revision.label);
        }
    }
    let more = labels.split_off(MOST_OBJECTS.min(labels.len())).len();
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    (!labels.is_empty()).then(|| labels.join(", ") + &more)
}
