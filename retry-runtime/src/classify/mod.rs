//! From an attempt's result to the class of its error.

mod chain;
mod connection;
mod dispatch;
mod layer;
mod referent;
mod status;
mod text;

use std::fmt::Display;
use std::marker::PhantomData;
use std::time::Duration;

use crate::class::Class;
pub(crate) use chain::read as read_chain;
use dispatch::{Answers, Classifiable, Inner, MaybeDisplay};
pub(crate) use dispatch::{No, Yes};
pub(crate) use layer::Layer;
pub use referent::Referent;
pub use status::{StatusReader, class_of_reply, no_kube, status_reader};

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

impl Failure<'_> {
    fn of(class: Class) -> Self {
        // A server that sheds load names its delay only in a header, which kube drops.
        let retry_after = Duration::from_secs((class == Class::Throttled).into());
        Self { class: Some(class), retry_after, ..Self::default() }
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

/// The last argument of [`classified`], or with `one`, of [`class_of`]. `dispatch` explains it.
#[doc(hidden)]
#[macro_export]
macro_rules! __answers {
    (one) => {
        (0, 0, 0, 0, 0, 0, 0, 0)
    };
    () => {
        ((0, 0, 0, 0, 0, 0, 0, 0), (0, (0, 0, 0, 0, 0, 0, 0, 0)), (0, (0, 0, 0, 0, 0, 0, 0, 0)))
    };
}

/// `::kube`, where no `kube =` names it. If the crate has none, the compiler's error names this macro.
#[doc(hidden)]
#[macro_export]
macro_rules! __if_kube_has_another_name_set_the_kube_option {
    () => {
        ::kube::Error::Api
    };
}

#[inline]
#[expect(clippy::type_complexity)]
pub fn classified<'a, R, Error, A, B, C, D, E, F, Shows, H, Has1, At1, Has2, At2>(
    result: &'a R,
    reader: StatusReader,
    _: ((A, B, C, D, E, F, Shows, H), (Has1, At1), (Has2, At2)),
) -> Option<Failure<'a>>
where
    R: Fallible<Error = Error> + Answers<(A, B, C, D, E, F, Shows, H), 0>,
    R: Answers<At1, 1> + Inner<Has1, At1, 1> + Answers<At2, 2> + Inner<Has2, At2, 2>,
    Error: Classifiable<(A, B, C, D, E, F, Shows, H), 0> + MaybeDisplay<Shows> + 'a,
{
    match result.error() {
        Some(error) => Some(Failure { shown: error.display(), ..error.read(reader) }),
        None => Inner::<Has1, At1, 1>::read_inner(result, reader)
            .or_else(|| Inner::<Has2, At2, 2>::read_inner(result, reader)),
    }
}

/// For `on = []`, which asks nothing of the error's type.
#[inline]
pub fn unclassified<'a, R: Fallible<Error = E>, E, Shown>(
    result: &'a R,
    _: Shown,
) -> Option<Failure<'a>>
where
    E: MaybeDisplay<Shown> + 'a,
{
    let error = result.error()?;
    Some(Failure { shown: error.display(), ..Failure::default() })
}

pub fn class_of<E, All>(error: &E, reader: StatusReader, _: All) -> Class
where
    PhantomData<E>: Answers<All, 0>,
    E: Classifiable<All, 0> + ?Sized,
{
    error.read(reader).class.unwrap_or(Class::Other)
}
