//! What a helper did.

/// What a [helper](crate::Retrying) did, with the object as the server now has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<K> {
    /// The object was absent, and this call created it.
    Created(K),
    /// This call changed the object, or removed it by clearing its last finalizer.
    Updated(K),
    /// The stored object is as it was.
    Unchanged(K),
}

impl<K> Outcome<K> {
    /// The object, whatever happened to it.
    pub fn into_inner(self) -> K {
        match self {
            Self::Created(object) | Self::Updated(object) | Self::Unchanged(object) => object,
        }
    }

    /// Whether this call created or changed the object.
    #[must_use]
    pub const fn is_changed(&self) -> bool {
        !matches!(self, Self::Unchanged(_))
    }
}
