//! `unlimited`, `adaptive` and `full`. They are not builder methods, since the first two need a
//! bound beside them, which the macros see to.

#![allow(missing_docs)]

use super::Policy;
use crate::schedule::{Base, Jitter};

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
