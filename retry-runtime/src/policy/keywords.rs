//! `unlimited`, `adaptive` and `full`. They are not builder methods, since the first two need a
//! bound beside them, which the macros see to.

#![allow(missing_docs, clippy::missing_panics_doc)]

use super::Policy;
use super::grammar::values::UNLIMITED_NEEDS_BOUND;
use crate::schedule::{Base, Jitter};

pub const fn unlimited_steps(policy: Policy) -> Policy {
    policy.steps(u32::MAX)
}

/// For a site that leaves the bound to the policy that it starts from.
#[track_caller]
pub const fn unlimited_until_timeout(policy: Policy) -> Policy {
    assert!(policy.timeout.is_some(), "{}", UNLIMITED_NEEDS_BOUND);
    unlimited_steps(policy)
}

pub const fn adaptive_base(mut policy: Policy) -> Policy {
    policy.schedule.base = Base::Adaptive;
    policy
}

pub const fn full_jitter(mut policy: Policy) -> Policy {
    policy.schedule.jitter = Jitter::Full;
    policy
}
