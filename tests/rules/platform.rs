//! Another crate, with rules of its own, for the cases beside this file.

#![allow(missing_docs, unexpected_cfgs, clippy::missing_errors_doc)]

pub mod bans;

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

#[cfg(unpolled)]
#[retry_on_conflict(steps = 20 + 1, kube = none)]
pub async fn unpolled() -> Result<(), String> {
    Ok(())
}

/// trybuild builds only binaries.
#[test]
fn a_library_is_held_to_its_rules_though_it_never_polls_the_future() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    let built = cargo.args(["rustc", "--lib", "--", "--cfg", "unpolled"]).output().unwrap();
    let messages = String::from_utf8_lossy(&built.stderr);
    assert_eq!(messages.matches("retry rule `max_steps`").count(), 1, "{messages}");
}
