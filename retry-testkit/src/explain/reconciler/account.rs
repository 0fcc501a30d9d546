//! The few passes of a run, and the few requests of each, that show what went wrong.

use crate::explain::text::{Explanation, brief, request_line};
use crate::trace::{Answer, Ending, Exchange, History, Outcome, Trace, View, Who};

const MOST_REQUESTS: usize = 5;
const LONGEST_ERROR: usize = 150;

pub(crate) fn account(explanation: Explanation, run: &Trace) -> Explanation {
    with_passes(explanation, run, &[])
}

/// `suspects` are the labels of the objects that are wrong.
pub(super) fn with_passes(explanation: Explanation, run: &Trace, suspects: &[&str]) -> Explanation {
    let history = &run.history;
    if history.passes.is_empty() && run.log.iter().all(|it| it.pass == 0) {
        return explanation.with_requests(run);
    }
    let account = Account { run, suspects };
    let (shown, mut lines) = (account.chosen(), Vec::new());
    let width = shown.last().map_or(0, |it| it.to_string().len());
    for &number in &shown {
        let all = account.requests(number).into_iter().chain(account.outcome(number));
        for (index, line) in all.enumerate() {
            let (label, colon) =
                if index == 0 { (number.to_string(), ':') } else { (String::new(), ' ') };
            lines.push(format!("{label:>width$}{colon} {line}"));
        }
    }
    let (count, all) =
        (shown.iter().filter(|&&it| it <= history.passes.len()).count(), history.passes.len());
    let title =
        if count == all { "Passes".to_owned() } else { format!("Passes, {count} of {all}") };
    explanation.with_list(&title, &lines, 0).with_invalid_fields(&run.log)
}

/// Whether the object with that label is among `suspects`, which may name all of a kind.
pub(crate) fn is_suspect(suspects: &[&str], label: &str) -> bool {
    let is_of_kind = |plural| label.split(['/', '.']).next() == Some(plural);
    suspects.iter().any(|it| *it == label || it.strip_suffix("/*").is_some_and(is_of_kind))
}

struct Account<'a> {
    run: &'a Trace,
    suspects: &'a [&'a str],
}

impl Account<'_> {
    /// The disturbed pass, the one that a stale pass repeats, the next that matters, and the last.
    /// One past the last holds what came after it.
    fn chosen(&self) -> Vec<usize> {
        let Trace { history: History { passes, disturbed, .. }, journal, ending, .. } = self.run;
        let first = disturbed.or(self.run.raced().map(|it| it.pass));
        let after = first.map_or(0, |it| it + 1).max(self.run.history.first_pass());
        let repeated = if self.run.answer() == Some(Answer::Lag) {
            self.run.raced().map(|it| it.pass)
        } else {
            None
        };
        let mut changes = journal.since(after).iter();
        let next = changes.find(|it| is_suspect(self.suspects, &it.label)).map(|it| it.pass);
        let last = match ending {
            Ending::Failed(..) => Some(passes.len() + 1),
            Ending::Unsettled if passes.last().is_some_and(|it| !it.has_failed()) => {
                journal.revisions.last().map(|it| it.pass)
            }
            _ => Some(passes.len()),
        };
        let next = next.or(Some(after).filter(|it| *it <= passes.len()));
        (1..=passes.len() + 1)
            .filter(|&it| [repeated, first, next, last].contains(&Some(it)))
            .collect()
    }

    fn requests(&self, pass: usize) -> Vec<String> {
        let all = self.run.log.iter().enumerate().filter(|it| it.1.pass == pass);
        let mut shown: Vec<_> = all.filter_map(|(at, it)| Some((self.rank(at, it)?, at))).collect();
        while let Some(least) =
            (0..shown.len()).max_by_key(|&it| shown[it]).filter(|_| shown.len() > MOST_REQUESTS)
        {
            shown.remove(least);
        }
        shown.into_iter().map(|it| request_line(self.run, it.1)).collect()
    }

    /// The lower, the more it tells. `None` for what `read` and `cluster` do as a matter of course.
    fn rank(&self, at: usize, request: &Exchange) -> Option<usize> {
        let has_changed = self.run.journal.has_change_at(at);
        let is_refused = request.class.is_some() && (request.route.is_write || request.code != 404);
        let has_failed = matches!(self.run.ending, Ending::Failed(..))
            && request.pass > self.run.history.passes.len();
        let is_suspect = is_suspect(self.suspects, &request.route.object);
        let ranks = [
            request.is_raced || request.who == Who::Lost,
            is_refused,
            [Who::Rival, Who::Then].contains(&request.who) && has_changed,
            is_suspect && has_changed,
            is_suspect,
            has_changed,
            true,
        ];
        let is_told = !request.who.is_background() || has_changed || has_failed;
        ranks.iter().position(|it| *it).filter(|_| is_told)
    }

    fn outcome(&self, number: usize) -> Option<String> {
        let Trace { history: History { passes, .. }, ending, .. } = self.run;
        let Some(pass) = passes.get(number - 1) else {
            return (*ending == Ending::Gone).then(|| "`read` gave `None`".to_owned());
        };
        let count = self.run.requests(Who::Subject).filter(|it| it.pass == number).count();
        let after = match count {
            0 => " with no request".to_owned(),
            _ if count <= MOST_REQUESTS - 2 => String::new(),
            _ => format!(" after {count} requests"),
        };
        let stale = if pass.view == View::Stale { "on the stale object, it " } else { "" };
        Some(match &pass.outcome {
            Outcome::Returned(_) => format!("{stale}returned `Ok`{after}"),
            failure @ (Outcome::Failed(_) | Outcome::Panicked(_)) => {
                format!("{stale}failed{after}: {}", brief(&failure.error()?, LONGEST_ERROR))
            }
            Outcome::Crashed => format!("crashed{after}"),
            Outcome::Stopped => format!("{stale}was stopped{after}"),
        })
    }
}
