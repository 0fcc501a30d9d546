//! Searches an error's `source()` chain.

use std::error::Error;
use std::io::{self, ErrorKind};

use super::status::StatusReader;
use super::{Failure, text};
use crate::class::Class;

/// Ends the walk along a chain that loops.
const MOST_LINKS: usize = 1024;

pub type Link<'a> = &'a (dyn Error + 'static);

pub(crate) fn read(error: Link<'_>, reader: StatusReader) -> Failure<'static> {
    let in_text = || links(error).find_map(|link| text::read_both(&link));
    find_status(error, reader).or_else(in_text).unwrap_or_else(|| {
        Failure::of(if links(error).any(is_lost_connection) {
            Class::Connection
        } else {
            Class::Other
        })
    })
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
