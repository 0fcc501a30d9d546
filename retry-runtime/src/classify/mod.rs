//! From an attempt's result to the class of its error.

mod chain;
mod dispatch;
mod referent;
mod status;

use std::fmt::Display;
use std::time::Duration;

use crate::class::Class;
pub(crate) use chain::read as read_chain;
use dispatch::{Classifiable, MaybeDisplay};
pub use referent::Referent;
pub use status::{StatusReader, no_kube, status_reader};

/// What an error says that bears on retrying it.
#[derive(Clone, Copy)]
pub struct Reading {
    pub(crate) class: Class,
    /// The HTTP status code, or 0 if none was found.
    pub(crate) code: u64,
    pub(crate) retry_after: Duration,
}

impl From<Class> for Reading {
    fn from(class: Class) -> Self {
        Self { class, code: 0, retry_after: Duration::ZERO }
    }
}

pub struct Failure<'a, E> {
    pub(crate) error: &'a E,
    pub(crate) reading: Option<Reading>,
    pub(crate) shown: Option<&'a dyn Display>,
}

#[diagnostic::on_unimplemented(
    message = "the code to retry must return a `Result`, not `{Self}`",
    label = "make this a `Result`, so that a conflict can be seen"
)]
pub trait Fallible {
    type Error;
    fn error(&self) -> Option<&Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible for Result<T, E> {
    type Error = E;

    #[inline]
    fn error(&self) -> Option<&E> {
        self.as_ref().err()
    }
}

// The last argument of each function below is made of bare integer literals: see `dispatch`.

#[inline]
pub fn classified<R: Fallible<Error = E>, E, Own, Source, Pointer, Shared, Shown, Debugged>(
    result: &R,
    reader: StatusReader,
    _: (Own, Source, Pointer, Shared, Shown, Debugged),
) -> Option<Failure<'_, E>>
where
    E: Classifiable<(Own, Source, Pointer, Shared, Shown, Debugged)> + MaybeDisplay<Shown>,
{
    let error = result.error()?;
    Some(Failure { error, reading: Some(error.read(reader)), shown: error.display() })
}

/// For `on = []`, which asks nothing of the error's type.
#[inline]
pub fn unclassified<R: Fallible<Error = E>, E, Shown>(
    result: &R,
    _: Shown,
) -> Option<Failure<'_, E>>
where
    E: MaybeDisplay<Shown>,
{
    let error = result.error()?;
    Some(Failure { error, reading: None, shown: error.display() })
}

pub fn class_of<E: Classifiable<Rule> + ?Sized, Rule>(
    error: &E,
    reader: StatusReader,
    _: Rule,
) -> Class {
    error.read(reader).class
}
