//! The copy that `.cached` was given.

use std::sync::{Mutex, PoisonError};

use retry_merge::json;
use serde_json::Value;

/// The lock is so that a helper's future asks no `Sync` of the object's type, and the box keeps it small.
pub(super) struct Cached<K>(Mutex<Box<K>>);

/// One call's own clone of it.
pub(super) struct Snapshot<K> {
    pub object: Box<K>,
    pub json: Value,
}

impl<K: Clone + serde::Serialize> Cached<K> {
    pub(super) fn of(object: &K) -> Self {
        Self(Mutex::new(Box::new(object.clone())))
    }

    pub(super) fn snapshot(&self) -> serde_json::Result<Snapshot<K>> {
        let object = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(Snapshot { json: json::of(&object)?, object })
    }
}
