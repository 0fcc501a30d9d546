//! Another crate, with rules of its own, for the cases beside this file.

#![allow(missing_docs, clippy::missing_errors_doc)]

use retry_runtime::{Policy, Rules, policy, retry_on_conflict};

retry_runtime::enforce!(Rules::new().max_steps(20));

pub const STRICT: Rules = Rules::new().max_steps(5);
pub const TEAM: Policy = policy!(steps = 3);

#[retry_on_conflict(steps = 20, kube = none)]
pub async fn patient() -> Result<(), String> {
    Ok(())
}

/// With a case that passes, trybuild runs `cargo build` for all of them.
#[test]
fn rules_are_held_in_the_build() {
    let cases = trybuild::TestCases::new();
    cases.pass("kept/*.rs");
    cases.compile_fail("broken/*.rs");
}
