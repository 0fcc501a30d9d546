//! Where in a result an error may be.
//!
//! `timeout(d, write()).await` is `Ok(Err(conflict))` when the write loses its race. So where the
//! outer error is tokio's, the `Result` inside is looked at too, down to a timeout around a task.

use std::marker::PhantomData;

use tokio::task::JoinError;
use tokio::time::error::Elapsed;

use super::dispatch::{Classifiable, MaybeDisplay, No, Yes};
use super::{Failure, StatusReader};

pub trait Layer<const DEPTH: u8> {
    type Error: ?Sized;

    fn error_at(&self) -> Option<&Self::Error> {
        None
    }
}

/// The error of a wrapper that passes on its future's output.
pub trait OfWrapper {}

impl OfWrapper for Elapsed {}
impl OfWrapper for JoinError {}

impl<T, E> Layer<0> for Result<T, E> {
    type Error = E;
}

impl<T, E, W: OfWrapper> Layer<1> for Result<Result<T, E>, W> {
    type Error = E;

    fn error_at(&self) -> Option<&E> {
        self.as_ref().ok()?.as_ref().err()
    }
}

impl<T, E, V: OfWrapper, W: OfWrapper> Layer<2> for Result<Result<Result<T, E>, V>, W> {
    type Error = E;

    fn error_at(&self) -> Option<&E> {
        Layer::<1>::error_at(self.as_ref().ok()?)
    }
}

/// For `classify!`, which has an error and no result.
impl<E: ?Sized> Layer<0> for PhantomData<E> {
    type Error = E;
}

/// Reads the error at a depth, if `Self` has that depth. `Present` is one more bare `0`.
pub trait Inner<Present, Answers, const DEPTH: u8> {
    #[inline]
    fn read_inner(&self, _: StatusReader) -> Option<Failure<'_>> {
        None
    }
}

impl<R, Answers, const DEPTH: u8> Inner<No, Answers, DEPTH> for R {}

impl<R, A, B, C, D, E, F, Shows, H, const DEPTH: u8> Inner<Yes, (A, B, C, D, E, F, Shows, H), DEPTH>
    for R
where
    R: Layer<DEPTH>,
    R::Error: Classifiable<(A, B, C, D, E, F, Shows, H), DEPTH> + MaybeDisplay<Shows>,
{
    fn read_inner(&self, reader: StatusReader) -> Option<Failure<'_>> {
        let error = self.error_at()?;
        Some(Failure { shown: error.display(), ..error.read(reader) })
    }
}
