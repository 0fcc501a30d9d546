//! The wall's clock. No other file of the kit reads it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) fn now() -> SystemTime {
    SystemTime::now()
}

/// As Kubernetes writes a time, in whole seconds.
pub(crate) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

pub(crate) fn unix_time() -> Duration {
    now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// Blocks, since tokio's clock may be paused.
pub(crate) fn wait_for_next_second() {
    wait(Duration::from_millis((1001 - unix_time().subsec_millis()).into()));
}

/// Blocks for that long.
pub(crate) fn wait(length: Duration) {
    std::thread::sleep(length);
}

/// Rings again and again, even while tokio's clock stands still.
pub(crate) struct Alarm {
    pub rings: UnboundedReceiver<()>,
    _stop: mpsc::Sender<()>,
}

impl Alarm {
    pub(crate) fn every(period: Duration) -> Self {
        let ((ring, rings), (stop, stopped)) = (unbounded_channel(), mpsc::channel());
        std::thread::spawn(move || {
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                _ = ring.send(());
            }
        });
        Self { rings, _stop: stop }
    }
}

/// One that was started earlier is less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Stopwatch(Instant);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn elapsed(self) -> Duration {
        self.0.elapsed()
    }
}

/// Whether tokio's clock stands still while the wall's moves.
pub(crate) fn is_paused() -> bool {
    let (tokios, wall) = (tokio::time::Instant::now(), Instant::now());
    while Instant::now() == wall {}
    tokio::time::Instant::now() == tokios
}

/// The time of day, as it goes on by tokio's clock.
#[derive(Clone, Copy)]
pub(crate) struct Simulated(SystemTime, tokio::time::Instant);

impl Simulated {
    /// A paused one starts at a whole second, so that each run has its seconds end at the same places.
    pub(crate) fn start() -> Self {
        let whole = SystemTime::UNIX_EPOCH + Duration::from_secs(unix_time().as_secs());
        Self(if is_paused() { whole } else { now() }, tokio::time::Instant::now())
    }

    pub(crate) fn now(self) -> SystemTime {
        self.0 + self.1.elapsed()
    }
}
