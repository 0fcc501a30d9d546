//! The wall's clock. No other file of the kit reads it.

use std::time::{Duration, SystemTime};

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) fn now() -> SystemTime {
    SystemTime::now()
}

/// As Kubernetes writes a time, in whole seconds.
pub(crate) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}
