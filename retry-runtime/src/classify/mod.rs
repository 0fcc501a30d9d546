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

/// What is known of the error that ended an attempt.
#[derive(Clone, Copy, Default)]
pub struct Failure<'a> {
    /// `None` where the error is not classified.
    pub(crate) class: Option<Class>,
    /// The HTTP status code, if a reply was found.
    pub(crate) code: Option<u64>,
    pub(crate) retry_after: Duration,
    pub(crate) shown: Option<&'a dyn Display>,
}

impl From<Class> for Failure<'_> {
    fn from(class: Class) -> Self {
        Self { class: Some(class), ..Self::default() }
    }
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
pub fn classified<
    'a,
    R: Fallible<Error = E>,
    E: 'a,
    Own,
    Source,
    Pointer,
    Shared,
    Shown,
    Debugged,
>(
    result: &'a R,
    reader: StatusReader,
    _: (Own, Source, Pointer, Shared, Shown, Debugged),
) -> Option<Failure<'a>>
where
    E: Classifiable<(Own, Source, Pointer, Shared, Shown, Debugged)> + MaybeDisplay<Shown>,
{
    let error = result.error()?;
    Some(Failure { shown: error.display(), ..error.read(reader) })
}

/// For `on = []`, which asks nothing of the error's type.
#[inline]
pub fn unclassified<'a, R: Fallible<Error = E>, E: 'a, Shown>(
    result: &'a R,
    _: Shown,
) -> Option<Failure<'a>>
where
    E: MaybeDisplay<Shown>,
{
    let error = result.error()?;
    Some(Failure { shown: error.display(), ..Failure::default() })
}

pub fn class_of<E: Classifiable<Rule> + ?Sized, Rule>(
    error: &E,
    reader: StatusReader,
    _: Rule,
) -> Class {
    error.read(reader).class.unwrap_or(Class::Other)
}
