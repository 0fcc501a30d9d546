//! A store that its open watches can reach too.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use super::store::Store;

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<Inner>>);

struct Inner {
    store: Store,
    /// Those that wait for its next change.
    waiting: Vec<Waker>,
}

impl Shared {
    pub(crate) fn new(store: Store) -> Self {
        Self(Arc::new(Mutex::new(Inner { store, waiting: Vec::new() })))
    }

    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Store) -> T) -> T {
        self.lock().with(work)
    }

    /// The same, and then has the next change wake `waker`.
    pub(super) fn wait_after<T>(&self, waker: &Waker, work: impl FnOnce(&mut Store) -> T) -> T {
        let mut inner = self.lock();
        let output = inner.with(work);
        if !inner.waiting.iter().any(|it| it.will_wake(waker)) {
            inner.waiting.push(waker.clone());
        }
        output
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    fn with<T>(&mut self, work: impl FnOnce(&mut Store) -> T) -> T {
        let version = self.store.version;
        let output = work(&mut self.store);
        if self.store.version != version {
            self.waiting.drain(..).for_each(Waker::wake);
        }
        output
    }
}
