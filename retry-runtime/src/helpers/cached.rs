//! The copy that `.cached` was given.

use std::fmt;

use retry_merge::json::{self, meta};
use serde_json::Value;

/// The copy. It is kept as JSON so that a helper's future asks no `Sync` of the object's type.
pub(super) struct Cached {
    pub text: String,
    /// The object with only its metadata.
    pub head: Value,
}

impl Cached {
    pub(super) fn of(object: &impl serde::Serialize) -> serde_json::Result<Self> {
        let text = serde_json::to_string(object)?;
        Ok(Self { head: json::head(&text)?, text })
    }
}

impl fmt::Debug for Cached {
    /// Leaves out the contents, which may be a Secret's.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cached").field(&meta(&self.head, "name")).finish()
    }
}
