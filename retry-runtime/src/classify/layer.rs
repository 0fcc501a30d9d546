//! Where in a result an error may be.
//!
//! `timeout(d, write()).await` is `Ok(Err(conflict))` when the write loses its race. So where the
//! outer error is tokio's, the `Result` inside is looked at too, down to a timeout around a task.

use std::marker::PhantomData;

use tokio::task::JoinError;
use tokio::time::error::Elapsed;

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
