//! What `until` and `give_up` do with the last result.

use crate::classify::{Layer, No, Yes};

/// A failed attempt's result, across a wait that `until` may end.
///
/// It keeps only the error, so the future is `Send` whatever the `Ok` type is. An error inside the
/// `Ok` needs the whole. `Nested` is a bare `0`, as in `classify::dispatch`.
pub struct Held<R: Hold<Nested>, Nested>(R::Kept);

impl<R: Hold<Nested>, Nested> Held<R, Nested> {
    pub fn new(result: R, _: Nested) -> Self {
        Self(result.keep())
    }

    pub fn release(self) -> R {
        R::restore(self.0)
    }
}

pub trait Hold<Nested> {
    type Kept;
    fn keep(self) -> Self::Kept;
    fn restore(kept: Self::Kept) -> Self;
}

impl<T, E> Hold<No> for Result<T, E> {
    type Kept = E;

    fn keep(self) -> E {
        self.err().expect("only a failure is followed by a wait")
    }

    fn restore(error: E) -> Self {
        Err(error)
    }
}

impl<R: Layer<1>> Hold<Yes> for R {
    type Kept = Self;

    fn keep(self) -> Self {
        self
    }

    fn restore(result: Self) -> Self {
        result
    }
}

/// As a function, it gives the closure its types.
#[expect(clippy::missing_errors_doc)]
pub fn give_up<T, E>(
    result: Result<T, E>,
    attempts: u32,
    map: impl FnOnce(E, u32) -> E,
) -> Result<T, E> {
    result.map_err(|error| map(error, attempts))
}
