//! Picks the rule that classifies an error, by the traits that its type implements.
//!
//! Each choice is a pair of impls, one for `Yes` and one for `No`, and generated code passes a
//! bare `0` for it. If only the `No` impl applies, the literal is inferred to be a `u8`. If both
//! do, it falls back to `i32`. Unlike autoref dispatch, this waits until the error's type is
//! known, which for a `retry!` block may be after the block.
//!
//! All the literals fall back at once, so each must stand for one question, which its `Yes` impl
//! answers with no help from the others.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::ops::Deref;

use super::status::StatusReader;
use super::{Failure, chain};
use crate::class::Classify;

type Yes = i32;
type No = u8;

#[diagnostic::on_unimplemented(
    message = "can't tell whether an error of type `{Self}` is a conflict",
    label = "`{Self}` implements none of `Classify`, `Error`, `Display` and `Debug`",
    note = "implement `retry_runtime::Classify` for it, or decide with `on = [], when = |error| …`"
)]
pub trait Classifiable<Rule> {
    fn read(&self, reader: StatusReader) -> Failure<'static>;
}

#[diagnostic::do_not_recommend]
impl<E, Source, Pointer, Shared, Shown, Debugged>
    Classifiable<(Yes, Source, Pointer, Shared, Shown, Debugged)> for E
where
    E: Classify + MaybeError<Source> + ?Sized,
{
    fn read(&self, reader: StatusReader) -> Failure<'static> {
        // The class is the type's to state, but the server still says how long to stay away.
        let class = self.class();
        let status = self.next_link().and_then(|link| chain::find_status(link, reader));
        status.map_or(class.into(), |status| Failure { class: Some(class), ..status })
    }
}

#[diagnostic::do_not_recommend]
impl<E, Source, Pointer, Shared, Shown, Debugged>
    Classifiable<(No, Source, Pointer, Shared, Shown, Debugged)> for E
where
    E: ByChain<(Source, Pointer, Shared, Shown, Debugged)> + ?Sized,
{
    fn read(&self, reader: StatusReader) -> Failure<'static> {
        self.by_chain(reader)
    }
}

pub trait ByChain<Rule> {
    fn by_chain(&self, reader: StatusReader) -> Failure<'static>;
}

impl<E: AsLink + ?Sized, Pointer, Shared, Shown, Debugged>
    ByChain<(Yes, Pointer, Shared, Shown, Debugged)> for E
{
    fn by_chain(&self, reader: StatusReader) -> Failure<'static> {
        chain::read(self.as_link(), reader)
    }
}

impl<E, Pointer, Shared, Shown, Debugged> ByChain<(No, Pointer, Shared, Shown, Debugged)> for E
where
    E: ByPointer<(Pointer, Shared, Shown, Debugged)> + ?Sized,
{
    fn by_chain(&self, reader: StatusReader) -> Failure<'static> {
        self.by_pointer(reader)
    }
}

pub trait ByPointer<Rule> {
    fn by_pointer(&self, reader: StatusReader) -> Failure<'static>;
}

/// anyhow, eyre and `Box<dyn Error>`.
impl<E: Deref<Target: AsLink> + ?Sized, Shared, Shown, Debugged>
    ByPointer<(Yes, Shared, Shown, Debugged)> for E
{
    fn by_pointer(&self, reader: StatusReader) -> Failure<'static> {
        chain::read((**self).as_link(), reader)
    }
}

impl<E, Shared, Shown, Debugged> ByPointer<(No, Shared, Shown, Debugged)> for E
where
    E: BySharedPointer<(Shared, Shown, Debugged)> + ?Sized,
{
    fn by_pointer(&self, reader: StatusReader) -> Failure<'static> {
        self.by_shared_pointer(reader)
    }
}

pub trait BySharedPointer<Rule> {
    fn by_shared_pointer(&self, reader: StatusReader) -> Failure<'static>;
}

/// One of those in an `Arc`.
impl<E, Shown, Debugged> BySharedPointer<(Yes, Shown, Debugged)> for E
where
    E: Deref<Target: Deref<Target: AsLink>> + ?Sized,
{
    fn by_shared_pointer(&self, reader: StatusReader) -> Failure<'static> {
        chain::read((***self).as_link(), reader)
    }
}

impl<E: Text<(Shown, Debugged)> + ?Sized, Shown, Debugged> BySharedPointer<(No, Shown, Debugged)>
    for E
{
    fn by_shared_pointer(&self, _: StatusReader) -> Failure<'static> {
        chain::read_text(&self.text())
    }
}

pub trait AsLink {
    fn as_link(&self) -> &(dyn Error + 'static);
}

macro_rules! as_link {
    ($(impl$(<$param:ident>)? for $error:ty;)*) => {$(
        impl$(<$param: Error + 'static>)? AsLink for $error {
            fn as_link(&self) -> &(dyn Error + 'static) {
                self
            }
        }
    )*};
}

as_link! {
    impl<E> for E;
    impl for dyn Error;
    impl for dyn Error + Send;
    impl for dyn Error + Sync;
    impl for dyn Error + Send + Sync;
}

pub trait Text<Rule> {
    fn text(&self) -> String;
}

impl<E: Display + MaybeDebug<Debugged> + ?Sized, Debugged> Text<(Yes, Debugged)> for E {
    fn text(&self) -> String {
        format!("{self}\n{}", self.debug().unwrap_or_default())
    }
}

impl<E: Debug + ?Sized, Debugged> Text<(No, Debugged)> for E {
    fn text(&self) -> String {
        format!("{self:?}")
    }
}

pub trait MaybeDebug<Choice> {
    fn debug(&self) -> Option<String> {
        None
    }
}

impl<E: ?Sized> MaybeDebug<No> for E {}

impl<E: Debug + ?Sized> MaybeDebug<Yes> for E {
    fn debug(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }
}

pub trait MaybeDisplay<Choice> {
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

pub trait MaybeError<Choice> {
    fn next_link(&self) -> Option<&(dyn Error + 'static)> {
        None
    }
}

impl<E: ?Sized> MaybeError<No> for E {}

impl<E: Error + ?Sized> MaybeError<Yes> for E {
    fn next_link(&self) -> Option<&(dyn Error + 'static)> {
        self.source()
    }
}
