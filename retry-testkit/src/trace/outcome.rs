//! How a closure ended, how a run ended, and why one was given up.

use std::fmt::{self, Display};

use super::exchange::Who;

/// How one of the user's closures ended. Values and errors are kept as their `Debug` text.
#[derive(Clone, PartialEq)]
pub(crate) enum Outcome {
    Returned(String),
    Failed(String),
    Panicked(String),
    /// It ran out of time or of requests.
    Stopped,
    /// The kit dropped it, as a fault.
    Crashed,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Ending {
    /// The subject ran out of time or of requests.
    #[default]
    Stopped,
    Call(Outcome),
    Settled,
    /// It settled, and `read` gave `None`, or an object of an operator's story has gone.
    Gone,
    /// It used up its passes.
    Unsettled,
    /// The last pass changed only times, once the wall's clock had moved on.
    FollowsClock,
    /// It made an object larger with each pass, and more passes would only cost time and memory.
    Outgrown,
    /// A pass panicked with this text.
    Panicked(String),
    /// An operator had settled, and a restart made a difference.
    Stalled,
    Restless(Unrest),
    /// An operator ended with no fault, or kept ending after one.
    Exited,
    /// `read`, `cluster` or a `then` failed.
    Failed(Who, Outcome),
}

/// Why an operator never settles.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unrest {
    /// Its passes keep making a difference.
    Changes,
    /// The events of its own writes have it write again.
    WakesItself,
    /// It repeats requests with no wait.
    Spins,
}

/// Why a run says nothing about the subject.
pub(crate) enum Abort {
    /// `install` or `setup` failed.
    Setup(Who, Outcome),
    /// A rival that ran between two passes never ended.
    RivalHangs,
    /// The in-memory server can't serve the last request, for this reason.
    Unserved(String),
    /// The kit won't send the last request to a real server, for this reason.
    Refused(String),
    /// A closure waited for a reply by blocking the thread on which the kit runs.
    Blocked,
    /// It made more requests than this, and hadn't settled.
    TooLong(usize),
    /// An operator made more differences than this in one step.
    TooWide(usize),
    /// An operator made more requests than this while an hour went by.
    TooBusy(usize),
    /// An operator had work left, and did it once the wall's clock had moved on.
    WaitsByWall,
    /// A request of the kit's own failed.
    Backend(String),
    /// The run ended, and not all that it made could be removed.
    Leftovers,
}

impl Outcome {
    pub(crate) fn is_ok(&self) -> bool {
        matches!(self, Self::Returned(_))
    }

    pub(crate) fn is_panic(&self) -> bool {
        matches!(self, Self::Panicked(_))
    }

    /// Whether it is an error that holds `text`. Only letters and digits count, and not their case, so
    /// that "not found" is in `NotFound`, and a quote matches the escaped one.
    pub(crate) fn is_error_with(&self, text: &str) -> bool {
        let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        let Self::Failed(error) = self else { return false };
        let error = plain(without_backtrace(error));
        error.contains(&plain(text)) || error.contains(&plain(&escaped(text)))
    }

    /// Its error or its panic, as a failure shows it.
    pub(crate) fn error(&self) -> Option<String> {
        match self {
            Self::Failed(error) => Some(error.clone()),
            Self::Panicked(text) => Some(format!("it panicked: {text}")),
            Self::Returned(_) | Self::Stopped | Self::Crashed => None,
        }
    }
}

/// As the end of a sentence whose subject is the closure.
impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(_) => f.write_str("returned `Ok`"),
            Self::Failed(_) | Self::Panicked(_) => {
                write!(f, "failed:\n  {}", self.error().unwrap_or_default())
            }
            Self::Stopped => f.write_str("never ended"),
            Self::Crashed => f.write_str("crashed"),
        }
    }
}

/// anyhow's `Debug` ends with one where `RUST_BACKTRACE` is set.
pub(crate) fn without_backtrace(error: &str) -> &str {
    error.split("\n\nStack backtrace:").next().unwrap_or_default()
}

/// As it stands inside the `Debug` form of an error that holds it.
pub(crate) fn escaped(text: &str) -> String {
    let quoted = format!("{text:?}");
    quoted[1..quoted.len() - 1].to_owned()
}
