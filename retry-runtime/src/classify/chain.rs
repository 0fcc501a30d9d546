//! Searches an error's `source()` chain, and its text.

use std::error::Error;
use std::io::{self, ErrorKind};

use super::Failure;
use super::status::StatusReader;
use crate::class::Class;

/// Ends the walk along a chain that loops.
const MOST_LINKS: usize = 1024;

type Link<'a> = &'a (dyn Error + 'static);

pub(crate) fn read(error: Link<'_>, reader: StatusReader) -> Failure<'static> {
    find_status(error, reader).unwrap_or_else(|| {
        if links(error).any(|link| tells_of_conflict(&format!("{link}\n{link:?}"))) {
            Class::Conflict.into()
        } else if links(error).any(is_lost_connection) {
            Class::Connection.into()
        } else {
            Class::Other.into()
        }
    })
}

pub(super) fn read_text(text: &str) -> Failure<'static> {
    if tells_of_conflict(text) { Class::Conflict } else { Class::Other }.into()
}

pub(super) fn find_status(error: Link<'_>, reader: StatusReader) -> Option<Failure<'static>> {
    links(error).find_map(reader)
}

fn links(first: Link<'_>) -> impl Iterator<Item = Link<'_>> {
    std::iter::successors(Some(first), |&link| {
        // `io::Error::source` skips the error that it wraps.
        match link.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as Link<'_>),
            None => link.source(),
        }
    })
    .take(MOST_LINKS)
}

fn tells_of_conflict(text: &str) -> bool {
    text.lines()
        .filter_map(|line| line.split_once("Operation cannot be fulfilled on "))
        .any(|(_, rest)| rest.contains(": the object has been modified"))
}

fn is_lost_connection(link: Link<'_>) -> bool {
    match link.downcast_ref::<io::Error>() {
        Some(error) => matches!(
            error.kind(),
            ErrorKind::ConnectionRefused
                | ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::NotConnected
                | ErrorKind::HostUnreachable
                | ErrorKind::NetworkUnreachable
                | ErrorKind::BrokenPipe
                | ErrorKind::UnexpectedEof
                | ErrorKind::TimedOut
        ),
        // hyper has no `io::Error` behind these, and is not a dependency to downcast to.
        None => format!("{link:?}").strip_prefix("hyper::Error(").is_some_and(|kind| {
            ["IncompleteMessage", "ChannelClosed", "Canceled"].iter().any(|it| kind.starts_with(it))
        }),
    }
}
