//! The range of each number. The macros evaluate these in constants, so a breach is a compile error too.

#![allow(missing_docs, clippy::missing_panics_doc)]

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
