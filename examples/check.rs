//! A function that passes an ordinary test and is wrong, the test kit's report on it, and the fix.
//!
//!     cargo run --example check

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use retry_runtime::retry_on_conflict;
use retry_testkit::{Check, Failure, Report};
use test_cluster::counter;

/// When the second write conflicts, the first is made again.
#[retry_on_conflict]
pub(crate) async fn wrong(api: &Api<ConfigMap>) -> kube::Result<ConfigMap> {
    counter::increment(api, "team").await?;
    counter::increment(api, "total").await
}

/// Each write has a retry of its own.
pub(crate) async fn fixed(api: &Api<ConfigMap>) -> kube::Result<ConfigMap> {
    #[retry_on_conflict]
    async fn increment(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
        counter::increment(api, name).await
    }
    increment(api, "team").await?;
    increment(api, "total").await
}

pub(crate) async fn check(
    count: impl AsyncFn(&Api<ConfigMap>) -> kube::Result<ConfigMap>,
) -> Result<Report, Failure> {
    Check::new(Client::new)
        .setup(async |client| counter::create(&Api::default_namespaced(client), "team").await)
        .setup(async |client| counter::create(&Api::default_namespaced(client), "total").await)
        .run(async |client| count(&Api::default_namespaced(client)).await)
        .await
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    println!("The wrong function:\n\n{}\n", check(wrong).await.expect_err("it counts twice"));
    println!("The fixed one passes:\n\n{}", check(fixed).await?);
    Ok(())
}
