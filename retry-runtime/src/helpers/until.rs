//! The future that `.until` was given.

use std::future::pending;
use std::pin::Pin;

use tokio::sync::Mutex;

/// A signal that stays set. One helper may have many calls at once, so they take turns to poll it.
pub(super) struct Until<'a>(Option<Mutex<Option<Signal<'a>>>>);

type Signal<'a> = Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

impl<'a> Until<'a> {
    pub(super) const fn never() -> Self {
        Self(None)
    }

    pub(super) fn new(future: impl Future + Send + 'a) -> Self {
        Self(Some(Mutex::new(Some(Box::pin(async { drop(future.await) })))))
    }

    /// It is safe to cancel.
    pub(super) async fn ready(&self) {
        let Some(signal) = &self.0 else { return pending().await };
        let mut signal = signal.lock().await;
        if let Some(future) = &mut *signal {
            future.await;
            *signal = None;
        }
    }
}
