//! A company's retry policies, and the runtime that runs them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use retry_runtime as retry;
use retry_runtime::{EventKind, Policy, RetryEvent, policy};

/// For writes in a reconciler: up to 7 attempts, waiting at most 132 ms in all.
pub const WRITES: Policy = policy!(steps = 7, base = "20ms", observe = count);

/// For objects that many controllers share: as [`Policy::CONTENDED`], for at most 10 s.
pub const SHARED: Policy = policy!(policy = Policy::CONTENDED, timeout = "10s", observe = count);

// A change that takes a policy over its budget doesn't compile.
const _: () = assert!(WRITES.max_total_wait().as_millis() < 200);
const _: () = assert!(SHARED.max_total_wait().as_secs() <= 10);

static RETRIES: AtomicU64 = AtomicU64::new(0);

/// A real one would add to a metric, labelled with `event.operation()` and `event.class()`.
fn count(event: &RetryEvent<'_>) {
    if event.kind() == EventKind::Retrying {
        RETRIES.fetch_add(1, Relaxed);
    }
}

/// How many retries these policies have made in this process.
pub fn retries() -> u64 {
    RETRIES.load(Relaxed)
}
