//! Strips spare references from the argument of `classify!`, which would hide a `Classify` impl.

use std::ops::Deref;

/// `peel` removes one reference if there is one, and else reaches `Innermost::peel` by deref.
pub struct Referent<'a, T: ?Sized>(Innermost<'a, T>);

pub struct Innermost<'a, T: ?Sized>(&'a T);

impl<'a, T: ?Sized> Referent<'a, T> {
    pub fn of(value: &'a T) -> Self {
        Self(Innermost(value))
    }

    pub fn get(self) -> &'a T {
        self.0.0
    }
}

impl<'a, T: ?Sized> Referent<'a, &T> {
    pub fn peel(&self) -> Referent<'a, T> {
        Referent::of(*self.0.0)
    }
}

impl<'a, T: ?Sized> Referent<'a, &mut T> {
    pub fn peel(&self) -> Referent<'a, T> {
        Referent::of(&**self.0.0)
    }
}

impl<'a, T: ?Sized> Innermost<'a, T> {
    pub fn peel(&self) -> Referent<'a, T> {
        Referent::of(self.0)
    }
}

impl<'a, T: ?Sized> Deref for Referent<'a, T> {
    type Target = Innermost<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
