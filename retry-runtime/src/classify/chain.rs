//! Searches an error's `source()` chain.
//!
//! The error at the top may borrow, so it can't be downcast, as its sources can. Where it is itself
//! the server's reply or an `io::Error`, its `Debug` form tells.

use std::error::Error;
use std::io;

use super::status::StatusReader;
use super::{Failure, connection, text};
use crate::class::Class;

/// Ends the walk along a chain that loops.
const MOST_LINKS: usize = 1024;

pub type Link<'a> = &'a (dyn Error + 'static);

pub(crate) fn read(top: &dyn Error, reader: StatusReader) -> Failure<'static> {
    let sources = || links(top.source());
    let in_text = || {
        text::read_struct(&format!("{top:?}"))
            .or_else(|| text::read_both(&top))
            .or_else(|| sources().find_map(|link| text::read_both(&link)))
    };
    find_status(top.source(), reader).or_else(in_text).unwrap_or_else(|| {
        let is_lost = connection::shows_loss(top) || sources().any(connection::is_loss);
        Failure::of(if is_lost { Class::Connection } else { Class::Other })
    })
}

pub(super) fn find_status(
    first: Option<Link<'_>>,
    reader: StatusReader,
) -> Option<Failure<'static>> {
    links(first).find_map(reader)
}

fn links(first: Option<Link<'_>>) -> impl Iterator<Item = Link<'_>> {
    std::iter::successors(first, |&link| {
        // `io::Error::source` skips the error that it wraps.
        match link.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as Link<'_>),
            None => link.source(),
        }
    })
    .take(MOST_LINKS)
}
