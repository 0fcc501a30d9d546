//! The start of a reconciler's report: its undisturbed passes, and the runs of each disturbance.

use std::fmt::{self, Display};

use super::history::{Ending, History};
use crate::check::log::Who;
use crate::check::played::Played;

const MOST_OBJECTS: usize = 3;

#[derive(Clone)]
pub(in crate::check) struct Coverage {
    passes: Vec<String>,
    runs: Vec<(String, usize)>,
}

impl Coverage {
    pub(in crate::check) fn new(run: &Played, history: &History) -> Self {
        let line = |number: usize| {
            let requests =
                counted(run.requests(Who::Call).filter(|it| it.pass == number).count(), "request");
            let failed = if history.passes[number - 1].error().is_some() { ", failed" } else { "" };
            let by_read =
                changed(history, number, Who::Read).map(|it| format!("`read` changed {it}. "));
            let own = changed(history, number, Who::Call).unwrap_or_else(|| "nothing".into());
            format!("{number}: {}{requests}{failed}, changed {own}", by_read.unwrap_or_default())
        };
        let mut passes: Vec<_> = (1..=history.passes.len()).map(line).collect();
        passes.extend((history.ending == Ending::Gone).then(|| "then `read` gave `None`".into()));
        Self { passes, runs: Vec::new() }
    }

    pub(in crate::check) fn count(&mut self, disturbance: &str) {
        match self.runs.iter_mut().find(|it| it.0 == disturbance) {
            Some((_, count)) => *count += 1,
            None => self.runs.push((disturbance.into(), 1)),
        }
    }
}

fn changed(history: &History, pass: usize, who: Who) -> Option<String> {
    let mut labels = Vec::new();
    for revision in history.journal.revisions.iter().filter(|it| it.pass == pass && it.who == who) {
        labels.extend((!labels.contains(&&*revision.label)).then_some(&*revision.label));
    }
    let more = labels.split_off(MOST_OBJECTS.min(labels.len())).len();
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    (!labels.is_empty()).then(|| labels.join(", ") + &more)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Undisturbed passes:")?;
        self.passes.iter().try_for_each(|it| write!(f, "\n  {it}"))?;
        f.write_str("\n\nIt settled in the right state after:")?;
        self.runs
            .iter()
            .try_for_each(|(name, runs)| write!(f, "\n  {name}: {}", counted(*runs, "run")))
    }
}
