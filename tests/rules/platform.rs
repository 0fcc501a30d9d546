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

#[cfg(lossy)]
#[retry_on_conflict(kube = none)]
pub async fn lossy(api: &Maps) -> Result<(), String> {
    let live = api.get("a").await?;
    api.patch("a", (), Merge(Map { spec: live.spec + 1 })).await
}

#[cfg(lossy)]
pub use kube_like::*;

#[cfg(lossy)]
mod kube_like {
    pub struct Maps;
    pub struct Merge(pub Map);
    pub struct Map {
        pub spec: u32,
    }

    impl Maps {
        pub async fn get(&self, _: &str) -> Result<Map, String> {
            Ok(Map { spec: 0 })
        }

        pub async fn patch(&self, _: &str, (): (), _: Merge) -> Result<(), String> {
            Ok(())
        }
    }
}

/// Cargo gives `--cap-lints` to a dependency from git or a registry.
#[test]
fn an_unversioned_patch_stops_only_its_authors_build() {
    let build = |flags: &[&str]| {
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.args(["rustc", "--lib", "--", "--cfg", "lossy"]).args(flags).output().unwrap()
    };
    let own = build(&["--allow", "deprecated"]);
    assert!(!own.status.success());
    assert!(String::from_utf8_lossy(&own.stderr).contains("allow = [unversioned_patch]"));
    assert!(build(&["--cap-lints", "allow"]).status.success());
}
