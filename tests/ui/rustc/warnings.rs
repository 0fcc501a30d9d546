#![deny(deprecated)]

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams, PostParams};
use retry_runtime::retry_on_conflict;
use tokio::sync::mpsc::Sender;

#[retry_on_conflict]
async fn _old_version(api: &Api<Pod>, old: &Pod) -> kube::Result<Pod> {
    let patch = serde_json::json!({"metadata": {"resourceVersion": old.resource_version()}});
    api.patch("a", &PatchParams::default(), &Patch::Merge(patch)).await
}

#[retry_on_conflict]
async fn _twice(api: &Api<Pod>) -> kube::Result<Pod> {
    let live = api.get("a").await?;
    api.replace("a", &PostParams::default(), &live).await?;
    api.replace_status("a", &PostParams::default(), &live).await
}

#[retry_on_conflict]
async fn _hidden(api: &Api<Pod>) -> kube::Result<()> {
    let live = api.get("a").await?;
    let _ = api.replace("a", &PostParams::default(), &live).await;
    Ok(())
}

#[retry_on_conflict]
async fn _drained(api: &Api<Pod>, wanted: &mut Vec<String>) -> kube::Result<Pod> {
    let mut live = api.get("a").await?;
    live.finalizers_mut().append(wanted);
    api.replace("a", &PostParams::default(), &live).await
}

#[retry_on_conflict]
async fn _kept(api: &Api<Pod>, done: Sender<()>) -> kube::Result<Pod> {
    drop(done);
    api.get("a").await
}

#[retry_on_conflict(allow = [hidden_conflict, kept_argument])]
async fn _allowed(api: &Api<Pod>, done: Sender<()>) -> kube::Result<Option<Pod>> {
    drop(done);
    let live = api.get("a").await?;
    Ok(api.replace("a", &PostParams::default(), &live).await.ok())
}

fn main() {}
