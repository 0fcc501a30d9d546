//! A user's program with no kube, on the lowest version of each dependency that the manifests allow.
//!
//!     scripts/check-versions lowest

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use async_trait::async_trait;
use retry_runtime::{Class, Policy, retry_on_conflict};
use serde_json::Value;

/// An argument that isn't `Clone` compiles only if the attribute finds the body inside the span's.
#[derive(Debug)]
struct Calls<'a>(&'a AtomicU32);

impl Calls<'_> {
    fn write(&self) -> Result<(), String> {
        let conflict = retry_testkit::status::<Value>(Class::Conflict)["message"].to_string();
        if self.0.fetch_add(1, Relaxed) % 3 < 2 { Err(conflict) } else { Ok(()) }
    }
}

#[tracing::instrument(err)]
#[retry_on_conflict(cap = "1.5s", key = "a", kube = none)]
async fn traced(calls: Calls<'_>) -> Result<(), String> {
    calls.write()
}

#[async_trait]
trait Store {
    #[tracing::instrument(skip(self), ret, err)]
    #[retry_on_conflict(kube = none)]
    async fn boxed(&self, calls: Calls<'_>) -> Result<(), String> {
        calls.write()
    }
}

impl Store for () {}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let calls = AtomicU32::new(0);
    traced(Calls(&calls)).await.unwrap();
    ().boxed(Calls(&calls)).await.unwrap();
    assert_eq!(calls.into_inner(), 6);
    let policy: Policy = "steps = 2, base = 1.5s, jitter = 0".parse().unwrap();
    assert_eq!(policy.max_total_wait().as_millis(), 1500);
    println!("The lowest versions work.");
}
