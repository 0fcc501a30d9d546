//! Picks the rule that classifies an error, by the traits that its type implements.
//!
//! Each question is a pair of impls of [`Is`]: one for `No`, which always applies, and one for `Yes`.
//! Generated code passes a bare `0` as each answer:
//!
//! ```text
//! classified(&result, reader, (0, 0, …))      where R: Is<Classifies, A> + Is<Shows, B> + …
//!
//! String is not Classify:  only the `No` impl fits, so that 0 is inferred to be a u8
//! String is Display:       both fit, so that 0 falls back to i32, which is `Yes`
//! ```
//!
//! The answers then pick one impl of [`Classifiable`]. Unlike autoref dispatch, this waits until the
//! error's type is known, which for a `retry!` block may be after the block. All the literals fall
//! back at once, so no question may depend on another's answer.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::layer::Layer;
use super::status::StatusReader;
use super::{Failure, chain, text};
use crate::class::{Class, Classify};

pub type Yes = i32;
pub type No = u8;

/// Answers a question about the error at a depth of `Self`. If it has none there, that is a no.
pub trait Is<Question, Answer, const DEPTH: u8> {}

impl<R, Question, const DEPTH: u8> Is<Question, No, DEPTH> for R {}

macro_rules! questions {
    ($($(#[$doc:meta])* $question:ident, $answer:ident: {$($bound:tt)*})*) => {
        $(
            $(#[$doc])*
            pub enum $question {}
            impl<R: Layer<DEPTH, Error: $($bound)*>, const DEPTH: u8> Is<$question, Yes, DEPTH> for R {}
        )*

        /// Asks every question.
        pub trait Answers<All, const DEPTH: u8> {}

        impl<R, $($answer,)* const DEPTH: u8> Answers<($($answer,)*), DEPTH> for R
        where
            $(R: Is<$question, $answer, DEPTH>,)*
        {
        }
    };
}

questions! {
    Classifies, A: {Classify}
    /// A blanket impl of `Classify` for `Box` would clash with users' own.
    HoldsClassify, B: {Pointer<Target: Classify>}
    IsError, C: {Error}
    /// anyhow, eyre and `Box<dyn Error>`.
    PointsToError, D: {Deref<Target: AsError>}
    /// One of those in an `Arc`.
    SharesError, E: {Deref<Target: Deref<Target: AsError>>}
    /// miette.
    LendsError, F: {AsRefError}
    Shows, G: {Display}
    Debugs, H: {Debug}
}

#[diagnostic::on_unimplemented(
    message = "can't tell whether an error of type `{Self}` is a conflict",
    label = "`{Self}` implements none of `Classify`, `Error`, `Display` and `Debug`",
    note = "implement `retry_runtime::Classify` for it, or decide with `on = [], when = |error| …`"
)]
pub trait Classifiable<Answers, const DEPTH: u8> {
    fn read(&self, reader: StatusReader) -> Failure<'static>;
}

/// Each row: the answers, where a letter is either; what they let us ask of the type; the rule.
macro_rules! rules {
    ($(<$($any:ident),*> $answers:ty: {$($bound:tt)*} |$error:pat_param, $reader:pat_param| $rule:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: ?Sized + $($bound)*, $($any,)* const DEPTH: u8> Classifiable<$answers, DEPTH> for T {
            fn read(&self, $reader: StatusReader) -> Failure<'static> {
                let $error = self;
                $rule
            }
        }
    )*};
}

rules! {
    <B, C, D, E, F, G, H> (Yes, B, C, D, E, F, G, H): {Classify + MaybeError<C>}
        |error, reader| stated(error.class(), error.next_link(), reader);
    <C, D, E, F, G, H> (No, Yes, C, D, E, F, G, H): {Pointer<Target: Classify> + MaybeError<C>}
        |error, reader| stated((**error).class(), error.next_link(), reader);
    <D, E, F, G, H> (No, No, Yes, D, E, F, G, H): {AsError}
        |error, reader| chain::read(error.as_error(), reader);
    <E, F, G, H> (No, No, No, Yes, E, F, G, H): {Deref<Target: AsError>}
        |error, reader| chain::read((**error).as_error(), reader);
    <F, G, H> (No, No, No, No, Yes, F, G, H): {Deref<Target: Deref<Target: AsError>>}
        |error, reader| chain::read((***error).as_error(), reader);
    <G, H> (No, No, No, No, No, Yes, G, H): {AsRefError}
        |error, reader| error.read_chain(reader);
    <> (No, No, No, No, No, No, Yes, Yes): {Display + Debug}
        |error, _| text::read_both(&error).unwrap_or(Failure::of(Class::Other));
    <> (No, No, No, No, No, No, Yes, No): {Display}
        |error, _| text::read(&error.to_string()).unwrap_or(Failure::of(Class::Other));
    <> (No, No, No, No, No, No, No, Yes): {Debug}
        |error, _| text::read_debug("", &error).unwrap_or(Failure::of(Class::Other));
}

/// An inner error that tells nothing is just not retried. Only the outer one must tell.
macro_rules! opaque_at {
    ($($depth:literal),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Classifiable<(No, No, No, No, No, No, No, No), $depth> for T {
            fn read(&self, _: StatusReader) -> Failure<'static> {
                Failure::of(Class::Other)
            }
        }
    )*};
}

opaque_at!(1, 2);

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

/// The class is the type's to state, but the server still says how long to stay away.
fn stated(class: Class, source: Option<chain::Link<'_>>, reader: StatusReader) -> Failure<'static> {
    let status = chain::find_status(source, reader);
    Failure { class: Some(class), ..status.unwrap_or_default() }
}

pub trait Pointer: Deref {}

impl<T: ?Sized> Pointer for Box<T> {}
impl<T: ?Sized> Pointer for Arc<T> {}
impl<T: ?Sized> Pointer for Rc<T> {}

/// An error, as it is or as a trait object.
pub trait AsError {
    fn as_error(&self) -> &dyn Error;
}

macro_rules! as_error {
    ($(impl$(<$param:ident>)? for $error:ty;)*) => {$(
        impl$(<$param: Error>)? AsError for $error {
            fn as_error(&self) -> &dyn Error {
                self
            }
        }
    )*};
}

as_error! {
    impl<E> for E;
    impl for dyn Error + '_;
    impl for dyn Error + Send + '_;
    impl for dyn Error + Sync + '_;
    impl for dyn Error + Send + Sync + '_;
}

/// As a bound, `AsRef<dyn Error>` would hold `Box<dyn Error + 'a>` to `'static` just by being asked.
pub trait AsRefError {
    fn read_chain(&self, reader: StatusReader) -> Failure<'static>;
}

impl<'a, T: AsRef<dyn Error + 'a> + ?Sized> AsRefError for T {
    fn read_chain(&self, reader: StatusReader) -> Failure<'static> {
        chain::read(self.as_ref(), reader)
    }
}

pub trait MaybeDisplay<Answer> {
    fn display(&self) -> Option<&dyn Display> {
        None
    }
}

impl<E> MaybeDisplay<No> for E {}

impl<E: Display> MaybeDisplay<Yes> for E {
    fn display(&self) -> Option<&dyn Display> {
        Some(self)
    }
}

pub trait MaybeError<Answer> {
    fn next_link(&self) -> Option<chain::Link<'_>> {
        None
    }
}

impl<E: ?Sized> MaybeError<No> for E {}

impl<E: Error + ?Sized> MaybeError<Yes> for E {
    fn next_link(&self) -> Option<chain::Link<'_>> {
        self.source()
    }
}
