//! The kinds of failure that a policy chooses between.

/// What kind of failure an error is. [`classify!`](crate::classify!) finds it.
///
/// The `on` option names these in snake case, as in `on = [conflict, already_exists]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// 409 Conflict: a stale resourceVersion, or a failed precondition.
    Conflict,
    /// 409 from server-side apply: another manager owns the field. Trying again can't help.
    FieldManagerConflict,
    /// 409: an object of that name exists.
    AlreadyExists,
    /// The generic 422 for a JSON patch. A failed `test` and a bad path get the same reply.
    PatchRejected,
    /// 404.
    NotFound,
    /// 403, or an admission webhook's denial with any code.
    Forbidden,
    /// 500: the server failed to call an admission webhook.
    WebhookUnavailable,
    /// 429. From version 4 kube's client retries this too, so attempts multiply.
    Throttled,
    /// 503 or 504. From version 4 kube's client retries these too, so attempts multiply.
    Unavailable,
    /// Any other 5xx.
    ServerError,
    /// A refused, reset, closed or timed-out connection. The write may have landed.
    Connection,
    /// The rest. A later release may split new classes from it, so `on` doesn't take it.
    Other,
}

/// Lets an error type state its own [`Class`], in place of the one that would be found for it.
///
/// Only an impl on the function's declared error type counts, not one on a type wrapped inside it.
///
/// ```
/// use retry_runtime::{Class, Classify, classify};
///
/// enum StoreError {
///     Outdated,
///     Kube(kube::Error),
/// }
///
/// impl Classify for StoreError {
///     fn class(&self) -> Class {
///         match self {
///             Self::Outdated => Class::Conflict,
///             Self::Kube(error) => classify!(error),
///         }
///     }
/// }
///
/// assert_eq!(classify!(&StoreError::Outdated), Class::Conflict);
/// ```
pub trait Classify {
    /// The kind of failure that this error is.
    fn class(&self) -> Class;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassSet(u32);

impl ClassSet {
    pub(crate) const fn of(mut classes: &[Class]) -> Self {
        let mut bits = 0;
        while let [class, rest @ ..] = classes {
            bits |= 1 << *class as u32;
            classes = rest;
        }
        Self(bits)
    }

    pub(crate) const fn contains(self, class: Class) -> bool {
        self.0 & (1 << class as u32) != 0
    }
}
