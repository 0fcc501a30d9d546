//! Waits for what the server does in the background.

use std::time::Duration;

use tokio::time::{Instant, sleep};

pub(super) struct Patience {
    start: Instant,
    longest: Duration,
}

impl Patience {
    pub(super) fn new(longest: Duration) -> Self {
        Self { start: Instant::now(), longest }
    }

    /// Pauses, for longer as time passes. `false` once the time is up.
    pub(super) async fn wait(&self) -> bool {
        let waited = self.start.elapsed();
        if waited < self.longest {
            sleep((waited / 4).clamp(Duration::from_millis(5), Duration::from_secs(1))).await;
        }
        waited < self.longest
    }
}
