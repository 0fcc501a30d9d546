//! A company's retry rules, policies and metrics, and the runtime that runs them.

mod metrics;

use std::time::Duration;

pub use metrics::Metrics;
pub use retry_runtime as retry;
use retry_runtime::{Class, Policy, Rules, policy};

/// What every operator is held to. A policy from a flag is held to it as it runs.
pub const RULES: Rules = Rules::new()
    .max_steps(10)
    .max_total_wait(Duration::from_secs(30))
    .only_on(&[Class::Conflict, Class::AlreadyExists])
    .allow_run_time_policies();

/// For writes in a reconciler: up to 7 attempts, waiting at most 132 ms in all.
pub const WRITES: Policy = policy!(steps = 7, base = "20ms");
