//! Builds a map or a set from an iterator, with less code than `collect` does.

/// A B-tree's `collect` sorts first, and compiles a sort for each place that calls it. In this crate
/// those would be a tenth of all the code that a user's build makes.
pub(crate) trait Gather: Iterator + Sized {
    fn gather<C: Default + Extend<Self::Item>>(self) -> C {
        let mut all = C::default();
        all.extend(self);
        all
    }
}

impl<I: Iterator> Gather for I {}
