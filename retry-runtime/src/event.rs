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
/// Events go to `observe`, to [`set_observer`](crate::set_observer), and to `tracing` with the target `retry_runtime`: giving up at warn,
/// the rest at debug.
#[derive(Clone, Copy)]
pub struct RetryEvent<'a> {
    pub(crate) kind: EventKind,
    pub(crate) site: Site<'a>,
    pub(crate) operation: &'static str,
    pub(crate) attempt: u32,
    pub(crate) class: Option<Class>,
    pub(crate) wait: Option<Duration>,
    pub(crate) error: Option<&'a dyn Display>,
    pub(crate) reason: Option<GiveUpReason>,
}

/// Where a call is made.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The function's name, or the type name of an item in it.
    pub(crate) name: &'static str,
    pub(crate) module_path: &'static str,
    pub(crate) line: u32,
    pub(crate) object: Option<&'a str>,
    pub(crate) resource: Option<&'a str>,
}

impl Site<'_> {
    #[inline]
    #[allow(missing_docs)]
    pub const fn new(name: &'static str, module_path: &'static str, line: u32) -> Self {
        Self { name, module_path, line, object: None, resource: None }
    }

    pub(crate) fn operation(&self) -> &'static str {
        self.name.rsplit("::").skip(1).find(|part| !part.starts_with('{')).unwrap_or(self.name)
    }
}

/// What a [`RetryEvent`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// An attempt failed, and another follows after a wait.
    Retrying,
    /// An attempt after the first succeeded.
    Recovered,
    /// The call returns an error. [`RetryEvent::reason`] says why.
    GaveUp,
}

impl EventKind {
    /// `retrying`, `recovered` or `gave_up`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Retrying => "retrying",
            Self::Recovered => "recovered",
            Self::GaveUp => "gave_up",
        }
    }
}

impl Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Why a call [gave up](EventKind::GaveUp).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GiveUpReason {
    /// The attempts ran out, or reached the rule `max_steps`.
    Steps,
    /// The next wait would pass the `timeout` or the rule `max_total_wait`. With no `timeout`, it
    /// may also be that the server asked for more than a minute.
    Timeout,
    /// `until` was ready.
    Stopped,
    /// An attempt after the first failed in a way that isn't retried.
    NotRetryable,
}

impl GiveUpReason {
    /// `steps`, `timeout`, `stopped` or `not_retryable`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Timeout => "timeout",
            Self::Stopped => "stopped",
            Self::NotRetryable => "not_retryable",
        }
    }
}

impl Display for GiveUpReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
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

    /// The module that the attribute, `retry!` or `retrying!` is in.
    #[must_use]
    pub const fn module_path(&self) -> &'static str {
        self.site.module_path
    }

    /// The line that the attribute, `retry!` or `retrying!` starts on.
    #[must_use]
    pub const fn line(&self) -> u32 {
        self.site.line
    }

    /// The plural of a helper's kind, such as `configmaps`. `None` for the attribute and `retry!`.
    #[must_use]
    pub const fn resource(&self) -> Option<&'a str> {
        self.site.resource
    }

    /// The name of a helper's object. `None` for the attribute and `retry!`.
    #[must_use]
    pub const fn object(&self) -> Option<&'a str> {
        self.site.object
    }

    /// `None` unless [`GaveUp`](EventKind::GaveUp).
    #[must_use]
    pub const fn reason(&self) -> Option<GiveUpReason> {
        self.reason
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
                    object = self.object(),
                    attempt = self.attempt,
                    reason = self.reason.map(GiveUpReason::as_str),
                    class = self.class.map(Class::as_str),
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
            .field("module_path", &self.module_path())
            .field("line", &self.line())
            .field("resource", &self.resource())
            .field("object", &self.object())
            .field("reason", &self.reason)
            .field("attempt", &self.attempt)
            .field("class", &self.class)
            .field("wait", &self.wait)
            .field("error", &self.error.map(ToString::to_string))
            .finish()
    }
}

/// Observers don't hear of this, but someone who wonders why nothing was retried can.
pub(crate) fn trace_not_retried(site: Site<'_>, failure: &Failure<'_>) {
    tracing::debug!(
        target: "retry_runtime",
        operation = site.operation(),
        object = site.object,
        attempt = 1,
        class = failure.class.map(Class::as_str),
        error = failure.shown.map(tracing::field::display),
        "not retried"
    );
}
