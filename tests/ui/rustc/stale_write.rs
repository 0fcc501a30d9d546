#![deny(deprecated)]
#![allow(dead_code)]

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, PostParams};
use retry_runtime::{retry, retry_on_conflict};

#[retry_on_conflict]
async fn stale(api: &Api<Pod>, name: &str, desired: &Pod) -> kube::Result<Pod> {
    let _live = api.get(name).await?;
    api.replace_status(name, &PostParams::default(), desired).await
}

async fn stale_block(api: &Api<Pod>, name: &str) -> kube::Result<Pod> {
    let before = api.get(name).await?;
    retry!(async { api.replace(name, &PostParams::default(), &before).await }).await
}

struct Cached(Api<Pod>, Pod);

#[async_trait::async_trait]
trait Save {
    async fn save(&self) -> kube::Result<Pod>;
}

#[async_trait::async_trait]
impl Save for Cached {
    #[retry_on_conflict]
    async fn save(&self) -> kube::Result<Pod> {
        self.0.replace("a", &PostParams::default(), &self.1).await
    }
}

#[retry_on_conflict(allow = [stale_write])]
async fn allowed(api: &Api<Pod>, name: &str, desired: &Pod) -> kube::Result<Pod> {
    api.replace(name, &PostParams::default(), desired).await
}

async fn refreshed_block(api: &Api<Pod>, name: &str, mut pod: Pod) -> kube::Result<Pod> {
    retry!(async {
        pod = api.get(&name.replace('_', "-")).await?;
        api.replace(name, &PostParams::default(), &pod).await
    })
    .await
}

fn main() {}
