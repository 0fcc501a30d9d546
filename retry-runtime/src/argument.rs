//! Starts each attempt with the arguments as the caller passed them.
//!
//! For `name: String`, the macro writes:
//!
//! ```text
//! let (backup, access) = (&&&&&Probe(&name)).keep();
//! loop {
//!     async { let loan = access.lend(&name); /* the body, which may consume `name` */ }.await;
//!     match backup.restore() { Ok(value) => name = value, Err(lent) => lent.carry_on() }
//! }
//! ```
//!
//! `String` is `Clone`, so `backup` holds a copy, `loan` borrows nothing, and the `Err` arm diverges.
//! Were it not, `loan` would borrow `name` to the end of the attempt, and the borrow checker would
//! refuse a body that changes it. `keep` picks, by autoref, the first row that fits:
//!
//! | The type | Before the next attempt | The body may |
//! |---|---|---|
//! | `&mut T` | nothing | write through it |
//! | `Clone` | put back from a copy | do anything |
//! | a closure | nothing | call it |
//! | any other | nothing | read it |

#![expect(clippy::unused_self, clippy::unnecessary_wraps, reason = "one call must fit each type")]

use std::marker::PhantomData;
use std::pin::Pin;

pub struct Probe<'a, T>(pub &'a T);

pub struct Backup<T>(T);

pub struct NoBackup;

pub enum Unreachable {}

impl<T: Clone> Backup<T> {
    pub fn restore(&self) -> Result<T, Unreachable> {
        Ok(self.0.clone())
    }
}

impl NoBackup {
    pub fn restore<T>(&self) -> Result<T, Self> {
        Err(Self)
    }

    /// Returns, so the argument must still be there for the next attempt.
    pub fn carry_on(self) {}
}

impl Unreachable {
    /// Diverges, so the borrow checker sees the argument assigned on every path round the loop.
    pub fn carry_on(self) -> ! {
        match self {}
    }
}

pub struct Writable;

pub struct ReadOnly;

/// Borrows an argument until the attempt ends. Its name shows in the compiler's message.
#[expect(non_camel_case_types)]
pub struct LentBecauseItIsNotClone_MakeItCloneOrTakeAReference<'a>(PhantomData<&'a ()>);

impl Drop for LentBecauseItIsNotClone_MakeItCloneOrTakeAReference<'_> {
    fn drop(&mut self) {}
}

impl Writable {
    pub fn lend<T>(&self, _: &T) -> Self {
        Self
    }
}

impl ReadOnly {
    pub fn lend<'a, T>(&self, _: &'a T) -> LentBecauseItIsNotClone_MakeItCloneOrTakeAReference<'a> {
        LentBecauseItIsNotClone_MakeItCloneOrTakeAReference(PhantomData)
    }
}

pub trait KeepBorrowed {
    fn keep(&self) -> (NoBackup, Writable) {
        (NoBackup, Writable)
    }
}

impl<T: ?Sized> KeepBorrowed for &&&&Probe<'_, &mut T> {}

pub trait KeepCloned<T> {
    fn keep(&self) -> (Backup<T>, Writable);
}

impl<T: Clone> KeepCloned<T> for &&&Probe<'_, T> {
    fn keep(&self) -> (Backup<T>, Writable) {
        (Backup(self.0.clone()), Writable)
    }
}

pub trait KeepClosure<Args> {
    fn keep(&self) -> (NoBackup, Writable) {
        (NoBackup, Writable)
    }
}

macro_rules! closures {
    ($(($($arg:ident),*))*) => {$(
        impl<T: FnMut($($arg),*) -> R, R, $($arg),*> KeepClosure<($($arg,)*)> for &&Probe<'_, T> {}
        impl<T: AsyncFnMut($($arg),*) -> R, R, $($arg),*> KeepClosure<($($arg,)*)> for &Probe<'_, T> {}
    )*};
}

closures!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));

pub trait KeepLent {
    fn keep(&self) -> (NoBackup, ReadOnly) {
        (NoBackup, ReadOnly)
    }
}

impl<T> KeepLent for Probe<'_, T> {}

/// A wrapper around `&mut T`, which each attempt gets a shorter borrow of.
pub trait Reborrow<'short> {
    type Short;
    fn reborrow(&'short mut self) -> Self::Short;
}

impl<'short, T: ?Sized + 'short> Reborrow<'short> for Pin<&mut T> {
    type Short = Pin<&'short mut T>;

    fn reborrow(&'short mut self) -> Self::Short {
        self.as_mut()
    }
}

impl<'short, T: ?Sized + 'short> Reborrow<'short> for Option<&mut T> {
    type Short = Option<&'short mut T>;

    fn reborrow(&'short mut self) -> Self::Short {
        self.as_deref_mut()
    }
}
