//! Each rule at each kind of site. Only the lines marked `broken` may be in the output.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use retry_runtime::{Class, Policy, Rules, policy, retry, retry_on_conflict, retrying};

retry_runtime::enforce!(
    Rules::new()
        .max_steps(7)
        .max_total_wait(Duration::from_millis(200))
        .only_on(&[Class::Conflict])
);

const SLOW: Policy = policy!(base = "1s");

#[retry_on_conflict(steps = 7)]
async fn _kept() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(steps = 8)] // broken
async fn _steps() -> kube::Result<()> {
    Ok(())
}

struct _Store<T>(T, Policy);

impl<T> _Store<T> {
    #[retry_on_conflict(policy = acme_platform::WRITES)]
    async fn _kept(&self) -> kube::Result<()> {
        Ok(())
    }

    #[retry_on_conflict(policy = acme_platform::WRITES, base = "1s")] // broken
    async fn _overridden(&self) -> kube::Result<()> {
        Ok(())
    }

    #[retry_on_conflict(policy = self.1)] // broken
    async fn _at_run_time(&self) -> kube::Result<()> {
        Ok(())
    }

    #[retry_on_conflict(policy = self.1, when = |_| true, waive = "it is checked at start-up")]
    async fn _waived(&self) -> kube::Result<()> {
        Ok(())
    }
}

async fn _blocks() -> kube::Result<()> {
    retry!(policy = SLOW, timeout = "200ms", on = [conflict], async { _kept().await }).await?;
    retry!(on = [conflict, not_found], async { _kept().await }).await?; // broken
    retry!(also_on = [forbidden], async { _kept().await }).await?; // broken
    retry!(when = |_| true, async { _kept().await }).await // broken
}

fn _helpers(api: &kube::Api<Pod>, policy: Policy) {
    _ = retrying!(api, Policy::DEFAULT);
    _ = retrying!(api, policy!(steps = 3));
    _ = retrying!(api, SLOW, waive = "a start-up task");
    _ = retrying!(api, SLOW); // broken
    _ = retrying!(api, Policy::CONTENDED); // broken
    _ = retrying!(api, policy!(on = [forbidden])); // broken
    _ = retrying!(api, policy); // broken
}

fn main() {}
