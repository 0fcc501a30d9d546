//! Sites that name generics keep compiling, and a dependency is not held to these rules.

#![deny(warnings)]
#![forbid(unused_imports)]

use retry_runtime::{Policy, policy, retry, retry_on_conflict};

retry_runtime::enforce!(platform::STRICT.allow_run_time_policies());

trait Tuned {
    const POLICY: Policy;
}

struct Store<T, const N: u32>(T);

impl Tuned for () {
    const POLICY: Policy = platform::TEAM;
}

impl<T: Tuned, const N: u32> Store<T, N> {
    const OWN: Policy = T::POLICY;

    #[retry_on_conflict(policy = T::POLICY, steps = N, kube = none)]
    async fn save(&self, policy: Policy) -> Result<(), String> {
        retry!(policy = Self::OWN, kube = none, async { platform::patient().await }).await?;
        retry!(policy = <T as Tuned>::POLICY, factor = N, kube = none, async {
            inner::write().await
        })
        .await?;
        retry!(policy = policy!(steps = N), kube = none, async { inner::waived().await }).await?;
        retry!(policy = policy, kube = none, async { Ok(()) }).await
    }
}

mod inner {
    #[retry_runtime::retry_on_conflict(policy = platform::TEAM, steps = 5, kube = none)]
    pub async fn write() -> Result<(), String> {
        Ok(())
    }

    #[retry_runtime::retry_on_conflict(steps = 50, waive = "the store starts slowly", kube = none)]
    pub async fn waived() -> Result<(), String> {
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    Store::<_, 5>(()).save(Policy::CONTENDED).await.unwrap();
}
