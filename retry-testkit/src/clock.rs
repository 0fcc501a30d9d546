//! The wall's clock. No other file of the kit reads it.

use std::time::{Duration, Instant, SystemTime};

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
    std::thread::sleep(Duration::from_millis((1001 - unix_time().subsec_millis()).into()));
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
