//! Functions that do nothing at run time, and only tell the compiler the types in generated code.

use std::marker::PhantomData;

use crate::classify::Fallible;
use crate::event::RetryEvent;

/// Carries an attempt's type to a `when` closure that is evaluated ahead of the loop.
pub struct OutputType<R>(PhantomData<fn() -> R>);

impl<R> OutputType<R> {
    pub const NEW: Self = Self(PhantomData);

    pub fn is_that_of(&self, _: &R) {}

    pub fn when<F: FnMut(&R::Error) -> bool>(&self, when: F) -> F
    where
        R: Fallible,
    {
        when
    }
}

pub fn observe<F: FnMut(&RetryEvent<'_>)>(observe: F) -> F {
    observe
}

/// Returned from dead code, to give an async block its type before its body is checked.
pub fn output<R>() -> R {
    unreachable!("only named in dead code")
}

/// Gives back its argument. With `identity`, the type that is expected of the result would be
/// expected of the argument too, and `&unchanged(string)` would not coerce to a `&str`.
#[inline]
pub fn unchanged<T>(value: T) -> <T as Same>::Type {
    value
}

#[expect(unnameable_types, reason = "only generated code meets it")]
pub trait Same {
    type Type;
}

impl<T> Same for T {
    type Type = T;
}
