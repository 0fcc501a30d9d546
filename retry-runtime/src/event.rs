//! What a call tells its observers and `tracing`.

use std::fmt::{self, Debug, Display};
use std::time::Duration;

use crate::class::Class;
use crate::classify::Failure;

/// One step of a call that met a retryable error.
///
/// A call emits one before each wait, and ends with exactly one more: it recovered, or it gave up.
/// A call that meets no retryable error emits none, and one that is dropped emits no last one.
///
/// Events go to `observe`, and to `tracing` with the target `retry_runtime`: giving up at warn,
/// the rest at debug.
#[derive(Clone, Copy)]
pub struct RetryEvent<'a> {
    pub(crate) kind: EventKind,
    pub(crate) operation: &'static str,
    pub(crate) attempt: u32,
    pub(crate) class: Option<Class>,
    pub(crate) wait: Option<Duration>,
    pub(crate) error: Option<&'a dyn Display>,
}

/// What a [`RetryEvent`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// An attempt failed, and another follows after a wait.
    Retrying,
    /// An attempt after the first succeeded.
    Recovered,
    /// The call returns an error: the attempts or the time ran out, or a later attempt failed
    /// in a way that isn't retried.
    GaveUp,
}

impl<'a> RetryEvent<'a> {
    /// What happened.
    #[must_use]
    pub const fn kind(&self) -> EventKind {
        self.kind
    }

    /// The name of the annotated function, of the function around a `retry!`, or of the helper.
    #[must_use]
    pub const fn operation(&self) -> &'static str {
        self.operation
    }

    /// The number of the attempt that just ended, from 1.
    #[must_use]
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The error's class. `None` on recovery, and where `on = []` leaves errors unclassified.
    #[must_use]
    pub const fn class(&self) -> Option<Class> {
        self.class
    }

    /// The wait that is about to start. `None` unless [`Retrying`](EventKind::Retrying).
    #[must_use]
    pub const fn wait(&self) -> Option<Duration> {
        self.wait
    }

    /// The attempt's error. `None` on recovery, and if its type doesn't implement `Display`.
    #[must_use]
    pub const fn error(&self) -> Option<&'a dyn Display> {
        self.error
    }

    pub(crate) fn trace(&self) {
        macro_rules! emit {
            ($level:ident, $message:literal) => {
                tracing::$level!(
                    target: "retry_runtime",
                    operation = self.operation,
                    attempt = self.attempt,
                    class = self.class.map(tracing::field::debug),
                    wait = self.wait.map(tracing::field::debug),
                    error = self.error.map(tracing::field::display),
                    $message
                )
            };
        }
        match self.kind {
            EventKind::Retrying => emit!(debug, "retrying"),
            EventKind::Recovered => emit!(debug, "recovered"),
            EventKind::GaveUp => emit!(warn, "gave up"),
        }
    }
}

impl Debug for RetryEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryEvent")
            .field("kind", &self.kind)
            .field("operation", &self.operation)
            .field("attempt", &self.attempt)
            .field("class", &self.class)
            .field("wait", &self.wait)
            .field("error", &self.error.map(ToString::to_string))
            .finish()
    }
}

/// Observers don't hear of this, but someone who wonders why nothing was retried can.
pub(crate) fn trace_not_retried(site: &'static str, failure: &Failure<'_>) {
    tracing::debug!(
        target: "retry_runtime",
        operation = operation_of(site),
        attempt = 1,
        class = failure.class.map(tracing::field::debug),
        error = failure.shown.map(tracing::field::display),
        "not retried"
    );
}

/// The function that a site stands for: the site is its name, or the type name of an item in it.
pub(crate) fn operation_of(site: &'static str) -> &'static str {
    site.rsplit("::").skip(1).find(|part| !part.starts_with('{')).unwrap_or(site)
}
