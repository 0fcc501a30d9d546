//! The few passes of a run, and the few requests of each, that show what went wrong.

use std::fmt::Write;

use crate::check::failure::{Failure, shortened};
use crate::check::log::{Exchange, Who};
use crate::check::plan::Fault;
use crate::check::played::Played;
use crate::check::reconcile::{Ending, History, View};

const MOST_REQUESTS: usize = 5;
const LONGEST_ERROR: usize = 150;

/// Adds what the run did: the requests of a call, or the passes of a reconciler. `suspects` are the
/// labels of the objects that are wrong.
pub(in crate::check) fn with_account(failure: Failure, run: &Played, suspects: &[&str]) -> Failure {
    let Some(history) = &run.history else { return failure.with_requests(&run.log) };
    let account = Account { run, history, suspects };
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
    failure.with_list(&title, &lines, 0)
}

/// On one line, and shortened. In kube's error, little of use follows the message.
pub(super) fn brief(error: &str, most: usize) -> String {
    let error = error.split("\n\nStack backtrace:").next().unwrap_or_default();
    let line = error.split_whitespace().collect::<Vec<_>>().join(" ");
    let end = line.find("\", metadata: Some(ListMeta").map(|at| line[..=at].chars().count());
    shortened(&line, end.map_or(most, |end| end.min(most)))
}

/// Whether the object with that label is among `suspects`, which may name all of a kind.
pub(super) fn is_suspect(suspects: &[&str], label: &str) -> bool {
    let is_of_kind = |plural| label.split(['/', '.']).next() == Some(plural);
    suspects.iter().any(|it| *it == label || it.strip_suffix("/*").is_some_and(is_of_kind))
}

struct Account<'a> {
    run: &'a Played,
    history: &'a History,
    suspects: &'a [&'a str],
}

impl Account<'_> {
    /// The disturbed pass, the one that a stale pass repeats, the next that matters, and the last.
    /// One past the last holds what came after it.
    fn chosen(&self) -> Vec<usize> {
        let History { passes, journal, disturbed, fault, ending, .. } = self.history;
        let first = disturbed.or(self.run.raced().map(|it| it.pass));
        let repeated = self.run.raced().filter(|_| *fault == Some(Fault::Lag)).map(|it| it.pass);
        let mut changes = journal.since(first.map_or(1, |it| it + 1)).iter();
        let next = changes.find(|it| is_suspect(self.suspects, &it.label)).map(|it| it.pass);
        let last = match ending {
            Ending::Unread(_) => Some(passes.len() + 1),
            Ending::Unsettled if passes.last().is_some_and(|it| it.error().is_none()) => {
                journal.revisions.last().map(|it| it.pass)
            }
            _ => Some(passes.len()),
        };
        let next = next.or(Some(first.map_or(1, |it| it + 1)).filter(|it| *it <= passes.len()));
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
        shown.into_iter().map(|it| self.line(it.1)).collect()
    }

    /// The lower, the more it tells. `None` for what `read` does as a matter of course.
    fn rank(&self, at: usize, request: &Exchange) -> Option<usize> {
        let has_changed = self.has_changed(at);
        let is_refused = request.class.is_some() && (request.aim.is_write || request.code != 404);
        let is_unread = matches!(self.history.ending, Ending::Unread(_))
            && request.pass > self.history.passes.len();
        let is_suspect = is_suspect(self.suspects, &request.aim.object);
        let ranks = [
            request.is_raced || request.who == Who::Lost,
            is_refused,
            request.who == Who::Rival && has_changed,
            is_suspect && has_changed,
            is_suspect,
            has_changed,
            true,
        ];
        let is_told = request.who != Who::Read || has_changed || is_unread;
        ranks.iter().position(|it| *it).filter(|_| is_told)
    }

    fn has_changed(&self, at: usize) -> bool {
        self.history.journal.revisions.binary_search_by_key(&at, |it| it.at).is_ok()
    }

    fn line(&self, at: usize) -> String {
        let request = &self.run.log[at];
        let Exchange { who, name, aim, code, class, .. } = request;
        let is_own = matches!(who, Who::Call | Who::Lost);
        let mut line = if is_own { String::new() } else { format!("{name}: ") };
        _ = write!(line, "{aim} -> {code}");
        match class {
            Some(class) => _ = write!(line, " {class}"),
            None if *code == 200 && aim.is_write && !self.has_changed(at) => line += ", no change",
            None => {}
        }
        line + match (request.is_raced, self.history.fault) {
            _ if *who == Who::Lost => "  (reply lost)",
            (true, Some(Fault::Failure)) => "  (failed by the kit)",
            (true, None) => "  (raced)",
            (true, Some(Fault::Crash | Fault::Lag)) | (false, _) => "",
        }
    }

    fn outcome(&self, number: usize) -> Option<String> {
        let History { passes, ending, fault, disturbed, .. } = self.history;
        let Some(pass) = passes.get(number - 1) else {
            return (*ending == Ending::Gone).then(|| "`read` gave `None`".to_owned());
        };
        let count = self.run.requests(Who::Call).filter(|it| it.pass == number).count();
        let after = match count {
            0 => " with no request".to_owned(),
            _ if count <= MOST_REQUESTS - 2 => String::new(),
            _ => format!(" after {count} requests"),
        };
        let stale = if pass.view == View::Stale { "on the stale object, it " } else { "" };
        Some(match &pass.outcome {
            Some(Ok(_)) => format!("{stale}returned `Ok`{after}"),
            Some(Err(error)) => format!("{stale}failed{after}: {}", brief(error, LONGEST_ERROR)),
            None if *fault == Some(Fault::Crash) && *disturbed == Some(number) => {
                format!("crashed{after}")
            }
            None => format!("{stale}was stopped{after}"),
        })
    }
}
