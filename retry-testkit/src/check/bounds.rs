//! Stops code that would never end.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::failure::Failure;
use super::stage::Halt;

/// How long it may take by the wall's clock, and by tokio's, which may be paused.
const LONGEST: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(24 * 60 * 60));

pub(super) const MOST_SOUND_REQUESTS: usize = 2000;

/// `None` if it runs out of time or of requests.
pub(super) async fn within_bounds<T>(
    run: impl Future<Output = Result<T, Halt>>,
) -> Result<Option<T>, Failure> {
    match in_time(run).await {
        Some(Ok(output)) => Ok(Some(output)),
        None | Some(Err(Halt::OutOfRequests)) => Ok(None),
        Some(Err(Halt::Failed(failure))) => Err(failure),
    }
}

/// `None` if it runs out of time. The wall's clock is read at each poll, since code that only
/// yields keeps a paused clock still.
async fn in_time<T>(run: impl Future<Output = T>) -> Option<T> {
    let (wall, tokios) = (std::time::Instant::now(), Instant::now());
    let (mut run, mut alarm) = (pin!(run), pin!(sleep(Duration::from_secs(1))));
    poll_fn(|context| {
        if let Poll::Ready(output) = run.as_mut().poll(context) {
            return Poll::Ready(Some(output));
        }
        while alarm.as_mut().poll(context).is_ready() {
            alarm.as_mut().reset(Instant::now() + tokios.elapsed() / 8);
        }
        if wall.elapsed() > LONGEST.0 || tokios.elapsed() > LONGEST.1 {
            Poll::Ready(None)
        } else {
            Poll::Pending
        }
    })
    .await
}
