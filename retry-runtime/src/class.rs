//! The kinds of failure that a policy chooses between.

use std::fmt::{self, Debug, Display};

use crate::const_text::Text;

/// What kind of failure an error is. [`classify!`](crate::classify!) finds it.
///
/// The `on` option names these in snake case, as in `on = [conflict, already_exists]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// 409 Conflict: a stale resourceVersion, or a failed precondition.
    Conflict,
    /// 409 because server-side apply sets a field that another manager owns. Trying again can't help.
    FieldManagerConflict,
    /// 409: an object of that name exists.
    AlreadyExists,
    /// The generic 422 for a JSON patch. A failed `test` and a bad path get the same reply.
    PatchRejected,
    /// 404.
    NotFound,
    /// 403, or a denial by an admission webhook or policy, with any code.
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

macro_rules! names {
    ($($class:ident $name:literal,)*) => {
        impl Class {
            pub(crate) const ALL: [Self; 12] = [$(Self::$class),*];

            /// Its name in snake case, as `on` spells it.
            #[must_use]
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$class => $name,)*
                }
            }
        }
    };
}

names! {
    Conflict "conflict",
    FieldManagerConflict "field_manager_conflict",
    AlreadyExists "already_exists",
    PatchRejected "patch_rejected",
    NotFound "not_found",
    Forbidden "forbidden",
    WebhookUnavailable "webhook_unavailable",
    Throttled "throttled",
    Unavailable "unavailable",
    ServerError "server_error",
    Connection "connection",
    Other "other",
}

impl Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Lets an error type state its own [`Class`], in place of the one that would be found for it.
///
/// It counts on the function's declared error type, or on what that holds if it is a `Box`, an `Arc`
/// or an `Rc`. It is not seen on a type that is wrapped in any other way.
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

#[derive(Clone, Copy, PartialEq, Eq)]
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

    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) const fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    pub(crate) const fn contains(self, class: Class) -> bool {
        self.0 & (1 << class as u32) != 0
    }

    /// Adds it to `text`, as `on` spells it.
    pub(crate) const fn write(self, text: Text) -> Text {
        let (mut text, mut separator, mut rest) = (text.str("["), "", Class::ALL.as_slice());
        while let [class, after @ ..] = rest {
            if self.contains(*class) {
                (text, separator) = (text.str(separator).str(class.as_str()), ", ");
            }
            rest = after;
        }
        text.str("]")
    }
}

impl Display for ClassSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.write(Text::EMPTY).as_str())
    }
}

impl Debug for ClassSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
