//! Refuses a check that would take so long that it looks like a hang.

use std::time::Duration;

use crate::check::failure::{Failure, FailureKind};

const MOST_IN_A_RUN: usize = 30_000;
const MOST_IN_A_CHECK: usize = 500_000;
const MOST_MINUTES: u64 = 15;

pub(super) fn check_run(requests: usize) -> Result<(), Failure> {
    if requests > MOST_IN_A_RUN {
        return Err(too_large(&format!(
            "a run made over {MOST_IN_A_RUN} requests, and hadn't settled"
        )));
    }
    Ok(())
}

/// Each of at least `runs` has about as many requests, and takes about as long, as an undisturbed one.
pub(super) fn check_all(runs: usize, requests: usize, time: Duration) -> Result<(), Failure> {
    let minutes = time.saturating_mul(runs.try_into().unwrap_or(u32::MAX)).as_secs() / 60;
    let limit = if runs.saturating_mul(requests) > MOST_IN_A_CHECK {
        format!("{MOST_IN_A_CHECK} requests in all")
    } else if minutes > MOST_MINUTES {
        format!("{MOST_MINUTES} minutes, and these would take {minutes}")
    } else {
        return Ok(());
    };
    Err(too_large(&format!(
        "it needs {runs} runs or more, of {requests} requests each. The limit is {limit}"
    )))
}

fn too_large(why: &str) -> Failure {
    let cause = "each request gets runs of its own, so twice the children take four times as long. Give \
        the object in `setup` fewer children. Two or three of each kind take the same paths.";
    Failure::new(FailureKind::Unsupported, format!("the reconciler is too large to check: {why}."))
        .with_cause(Some(cause))
}
