//! Why a check failed, as its user reads it.

use std::fmt::{self, Debug, Display};

use super::log::{Exchange, Who};

/// A longer list shows this many lines from its start, and half as many from its end.
const MOST_LINES: usize = 24;
const LONGEST_SUMMARY: usize = 700;

/// Why a check failed. It prints the request that was raced, each request with its reply, and the
/// fields that differ. Where the requests show a likely cause, it prints that with its fix. `Debug`
/// prints the same, so `unwrap` does too.
#[derive(Clone)]
pub struct Failure {
    kind: FailureKind,
    text: String,
}

/// What kind of [`Failure`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// `setup`, the call or `verify` fails with no rival, as when the body conflicts with itself.
    /// So does a rival that always fails, and a server on which the kit's own requests fail.
    /// Or a reconciler keeps failing with no disturbance, or its `read` fails.
    Undisturbed,
    /// No rival had a write to race, so the check could not have failed. Or a replica's value
    /// differs from run to run, or no pass of a reconciler made a request.
    NothingToCheck,
    /// The kit can't serve a request. This never passes, even if the code swallows the error.
    /// Or a reconciler is too large to check.
    Unsupported,
    /// The call returned an error, panicked or never ended, once a rival had got in. Or a pass
    /// panicked after a disturbance.
    NotRetried,
    /// The call returned `Ok`, and a change is missing, doubled or overwritten, or `verify` failed.
    /// Or two replicas ended as they can't when one runs after the other, or a reconciler settled in
    /// the wrong state.
    WrongState,
    /// A reconciler still writes 100 passes after the start or a disturbance, or still fails then
    /// because of a disturbance or of its own writes.
    NeverSettles,
}

impl Failure {
    /// What kind of failure it is.
    #[must_use]
    pub const fn kind(&self) -> FailureKind {
        self.kind
    }

    pub(super) fn new(kind: FailureKind, summary: impl AsRef<str>) -> Self {
        // anyhow's `Debug` ends with one where RUST_BACKTRACE is set.
        let summary = summary.as_ref().split("\n\nStack backtrace:").next().unwrap_or_default();
        Self { kind, text: format!("{kind:?}: {}", shortened(summary, LONGEST_SUMMARY)) }
    }

    pub(super) fn undisturbed(summary: impl AsRef<str>) -> Self {
        Self::new(FailureKind::Undisturbed, summary)
    }

    /// Leaves out those of `setup`, unless the run got no further.
    pub(super) fn with_requests(self, log: &[Exchange]) -> Self {
        let start = log.iter().position(|it| it.who != Who::Setup).unwrap_or(0);
        let raced = log.iter().position(|it| it.is_raced).unwrap_or(0);
        let width = log[start..].iter().map(|it| it.name.len()).fold("rival".len(), usize::max);
        let lines: Vec<_> =
            log[start..].iter().map(|it| format!("{:width$}  {it}", it.name)).collect();
        self.with_list("Requests", &lines, raced.saturating_sub(start))
    }

    /// A long list is cut, but never at the line `kept`.
    pub(super) fn with_list(mut self, title: &str, lines: &[String], kept: usize) -> Self {
        let is_shown = |index: usize| {
            index < MOST_LINES || index + MOST_LINES / 2 >= lines.len() || index.abs_diff(kept) <= 4
        };
        if !lines.is_empty() {
            self.text.extend(["\n\n", title, ":"]);
        }
        for (index, line) in lines.iter().enumerate() {
            if is_shown(index) {
                self.text.extend(["\n  ", line]);
            } else if is_shown(index - 1) {
                let left_out = (index..lines.len()).take_while(|&it| !is_shown(it)).count();
                self.text.extend(["\n  (", &left_out.to_string(), " more)"]);
            }
        }
        self
    }

    pub(super) fn with_note(mut self, note: &str) -> Self {
        self.text.extend(["\n\n", note]);
        self
    }

    pub(super) fn with_cause(mut self, cause: Option<impl AsRef<str>>) -> Self {
        if let Some(cause) = cause {
            self.text.extend(["\n\nLikely cause: ", cause.as_ref()]);
        }
        self
    }
}

pub(super) fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Each is shortened. Where that would hide how they differ, they start shortly before that place.
pub(super) fn side_by_side(texts: [&str; 2], most: usize) -> [String; 2] {
    let alike =
        texts[0].chars().zip(texts[1].chars()).take_while(|(one, other)| one == other).count();
    let is_hidden = alike > most / 2 && texts.iter().any(|it| it.chars().count() > most);
    texts.map(|text| match text.char_indices().nth(alike.saturating_sub(most / 4)) {
        Some((start, _)) if is_hidden => format!("…{}", shortened(&text[start..], most)),
        _ => shortened(text, most),
    })
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}
