//! The copy that `.cached` was given.

use std::fmt;

use retry_merge::json::meta;
use serde_json::Value;

/// The copy. It is kept as JSON so that a helper's future asks no `Sync` of the object's type.
pub(super) struct Cached(pub serde_json::Result<Value>);

impl fmt::Debug for Cached {
    /// Leaves out the contents, which may be a Secret's.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0.as_ref().ok().and_then(|copy| meta(copy, "name"));
        f.debug_tuple("Cached").field(&name).finish()
    }
}
