//! Whether one error of a chain is a lost connection.

use std::error::Error;
use std::io::{self, ErrorKind};

const LOSSES: [ErrorKind; 9] = [
    ErrorKind::ConnectionRefused,
    ErrorKind::ConnectionReset,
    ErrorKind::ConnectionAborted,
    ErrorKind::NotConnected,
    ErrorKind::HostUnreachable,
    ErrorKind::NetworkUnreachable,
    ErrorKind::BrokenPipe,
    ErrorKind::UnexpectedEof,
    ErrorKind::TimedOut,
];

/// How the `Debug` form of a loss starts, for those that aren't told by their kind alone. hyper has
/// no `io::Error` behind its own, and a user's struct may be named `Error` too.
const OTHER_LOSSES: [&str; 5] = [
    "hyper::Error(IncompleteMessage",
    "hyper::Error(ChannelClosed",
    "hyper::Error(Canceled",
    r#"Error { kind: UnexpectedEof, message: "failed to fill whole buffer" }"#,
    r#"Error { kind: TimedOut, message: "connection timed out" }"#,
];

pub(super) fn is_loss(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref::<io::Error>() {
        Some(error) => LOSSES.contains(&error.kind()),
        None => shows_loss(error),
    }
}

/// For an error that can't be downcast: it may borrow, or be hyper's, which is no dependency.
pub(super) fn shows_loss(error: &dyn Error) -> bool {
    let debug = format!("{error:?}");
    // One `io::Error` may wrap another, as in `Custom { kind: Other, error: Kind(TimedOut) }`.
    let mut forms = std::iter::successors(Some(&*debug), |form| {
        Some(form.strip_prefix("Custom { kind: ")?.split_once(", error: ")?.1)
    });
    forms.any(|form| {
        OTHER_LOSSES.iter().any(|start| form.starts_with(start))
            || io_kind(form).is_some_and(|kind| LOSSES.iter().any(|it| format!("{it:?}") == kind))
    })
}

fn io_kind(form: &str) -> Option<&str> {
    let after_code = || Some(form.strip_prefix("Os { code: ")?.split_once(", kind: ")?.1);
    let kind =
        form.strip_prefix("Kind(").or(form.strip_prefix("Custom { kind: ")).or_else(after_code)?;
    kind.split([',', ')']).next()
}
