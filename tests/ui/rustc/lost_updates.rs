//! Each function draws one message. With no `deny` here, only the first is an error.

use k8s_openapi::api::core::v1::{Pod, PodCondition};
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams, PostParams};
use retry_runtime::retry_on_conflict;
use serde_json::json;

#[retry_on_conflict]
async fn _no_version(api: &Api<Pod>, name: &str, new: &PodCondition) -> kube::Result<Pod> {
    let mut conditions = api.get_status(name).await?.status.unwrap_or_default().conditions;
    conditions.get_or_insert_default().push(new.clone());
    let patch = Patch::Merge(json!({ "status": { "conditions": conditions } }));
    api.patch_status(name, &PatchParams::default(), &patch).await
}

#[retry_on_conflict]
async fn _logged(api: &Api<Pod>) -> kube::Result<()> {
    let live = api.get("a").await?;
    if let Err(error) = api.replace("a", &PostParams::default(), &live).await {
        eprintln!("not saved: {error}");
    }
    Ok(())
}

#[retry_on_conflict]
async fn _tested(api: &Api<Pod>) -> kube::Result<bool> {
    let live = api.get("a").await?;
    Ok(api.replace("a", &PostParams::default(), &live).await.is_ok())
}

/// Stands for kube-runtime's.
type _Store = std::collections::HashMap<u8, Pod>;

#[retry_on_conflict]
async fn _cached(api: &Api<Pod>, store: &_Store) -> kube::Result<Pod> {
    let pod = store.get(&1).unwrap().clone();
    api.replace("a", &PostParams::default(), &pod).await
}

#[retry_on_conflict]
async fn _fresh_version(api: &Api<Pod>, mut desired: Pod) -> kube::Result<Pod> {
    desired.metadata.resource_version = api.get("a").await?.resource_version();
    api.replace("a", &PostParams::default(), &desired).await
}

#[retry_on_conflict]
async fn _popped(api: &Api<Pod>, queue: &mut Vec<String>) -> kube::Result<Pod> {
    let mut live = api.get("a").await?;
    live.finalizers_mut().extend(queue.pop());
    api.replace("a", &PostParams::default(), &live).await
}

#[retry_on_conflict(timeout = "30s")]
async fn _impatient() -> kube::Result<()> {
    Ok(())
}

fn main() {}
