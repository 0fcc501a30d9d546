//! The parts of building a policy that only generated code may call.

#![allow(missing_docs, clippy::missing_panics_doc)]

use super::Policy;
use crate::schedule::{Base, Jitter};

// The macros evaluate the three range checks in constants, so their messages are compile errors too.

#[track_caller]
pub const fn valid_steps(steps: u32) -> u32 {
    assert!(steps >= 1, "`steps` must be at least 1: it counts the first attempt too");
    steps
}

#[track_caller]
pub const fn valid_factor(factor: f64) -> f64 {
    assert!(factor >= 1.0 && factor.is_finite(), "`factor` must be a finite number, at least 1");
    factor
}

#[track_caller]
pub const fn valid_jitter(jitter: f64) -> f64 {
    assert!(jitter >= 0.0 && jitter <= 1.0, "`jitter` must be from 0 to 1, or `full`");
    jitter
}

// These are not builder methods: the macros see to it that a `cap` or `timeout` comes with them.

pub const fn unlimited_steps(policy: Policy) -> Policy {
    policy.steps(u32::MAX)
}

pub const fn adaptive_base(mut policy: Policy) -> Policy {
    policy.schedule.base = Base::Adaptive;
    policy
}

pub const fn full_jitter(mut policy: Policy) -> Policy {
    policy.schedule.jitter = Jitter::Full;
    policy
}
