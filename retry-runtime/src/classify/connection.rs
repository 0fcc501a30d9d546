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
        OTHER_LOSSES.iter().any(|start| form.starts_with(start)) || shows_lost_kind(form, error)
    })
}

/// A user's enum may derive `Kind(TimedOut)` too, so there the message must be std's as well.
fn shows_lost_kind(form: &str, error: &dyn Error) -> bool {
    let loss_before = |text: &str, end: &str| {
        let (name, _) = text.split_once(end)?;
        LOSSES.into_iter().find(|kind| format!("{kind:?}") == name)
    };
    let of_os = || {
        let (_, rest) = form.strip_prefix("Os { code: ")?.split_once(", ")?;
        loss_before(rest.strip_prefix("kind: ")?, ", message: ")
    };
    let custom = || loss_before(form.strip_prefix("Custom { kind: ")?, ", error: ");
    let bare = || {
        loss_before(form.strip_prefix("Kind(")?, ")")
            .filter(|kind| error.to_string() == kind.to_string())
    };
    of_os().or_else(custom).or_else(bare).is_some()
}
