//! The races that writes are to lose, for `lose_races`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Method;
use serde_json::json;

use crate::path::Path;
use crate::wire::{self, Request};

/// How many more races the writes of each object name are to lose. Clones share the counts.
#[derive(Clone, Default)]
pub struct Losses(Arc<Mutex<HashMap<String, u32>>>);

impl Losses {
    pub fn set(&self, name: &str, times: u32) {
        self.counts().insert(name.to_owned(), times);
    }

    /// The rival's request to send before `request`, if that is to lose a race.
    pub fn next_rival<B>(&self, request: &http::Request<B>) -> Option<Request> {
        let path = Path::parse(request.uri().path()).filter(|_| request.method() != Method::GET)?;
        let mut counts = self.counts();
        let left = counts.get_mut(&path.id.name)?;
        *left = left.checked_sub(1)?;
        // Not fastrand, whose seed a test may have set, or be watching.
        let unique = RandomState::new().hash_one(()).to_string();
        let change = json!({"metadata": {"annotations": {"rival": unique}}});
        Some(wire::request(Method::PATCH, &path.object_url(), &change))
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
