//! An operator that gets its retries from the platform crate alone.

use acme_platform::retry::retry_on_conflict;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Api, PostParams};

/// Labels a config map with its team.
///
/// # Errors
///
/// The last attempt's.
#[retry_on_conflict(crate = acme_platform::retry, policy = acme_platform::WRITES)]
pub async fn claim(api: &Api<ConfigMap>, name: &str, team: &str) -> kube::Result<ConfigMap> {
    let mut live = api.get(name).await?;
    live.labels_mut().insert("team".to_owned(), team.to_owned());
    api.replace(name, &PostParams::default(), &live).await
}
