//! Stops code that would never end.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::clock::{DAY, Stopwatch};

/// How long it may take by the wall's clock. By tokio's, which may be paused, it gets a day.
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Watchdog;

impl Watchdog {
    /// `None` if it runs out of time. The wall's clock is read at each poll, since code that only
    /// yields keeps a paused clock still.
    pub(super) async fn in_time<T>(&self, run: impl Future<Output = T>) -> Option<T> {
        let (wall, tokios) = (Stopwatch::start(), Instant::now());
        let (mut run, mut alarm) = (pin!(run), pin!(sleep(Duration::from_secs(1))));
        poll_fn(|context| {
            if let Poll::Ready(output) = run.as_mut().poll(context) {
                return Poll::Ready(Some(output));
            }
            while alarm.as_mut().poll(context).is_ready() {
                alarm.as_mut().reset(Instant::now() + tokios.elapsed() / 8);
            }
            if wall.elapsed() > LONGEST || tokios.elapsed() > DAY {
                Poll::Ready(None)
            } else {
                Poll::Pending
            }
        })
        .await
    }
}
