//! What each pass of an undisturbed run did, for the report of a check that passed.

use crate::explain::text::counted;
use crate::trace::{Ending, Trace, Who};

const MOST_OBJECTS: usize = 3;

pub(crate) fn overview(run: &Trace) -> Vec<String> {
    let mut lines = Vec::new();
    for (pass, number) in run.history.passes.iter().zip(1..) {
        let requests = run.requests(Who::Subject).filter(|it| it.pass == number).count();
        let by_read = changed(run, number, Who::Read).map(|it| format!("`read` changed {it}. "));
        lines.push(format!(
            "{number}: {}{}{}, changed {}",
            by_read.unwrap_or_default(),
            counted(requests, "request"),
            if pass.has_failed() { ", failed" } else { "" },
            changed(run, number, Who::Subject).as_deref().unwrap_or("nothing"),
        ));
    }
    if run.ending == Ending::Gone {
        lines.push("then `read` gave `None`".into());
    }
    lines
}

fn changed(run: &Trace, pass: usize, who: Who) -> Option<String> {
    let mut labels = Vec::new();
    for revision in run.journal.revisions.iter().filter(|it| it.pass == pass && it.who == who) {
        if !labels.contains(&&*revision.label) {
            labels.push(&*revision.label);
        }
    }
    let more = labels.split_off(MOST_OBJECTS.min(labels.len())).len();
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    (!labels.is_empty()).then(|| labels.join(", ") + &more)
}
