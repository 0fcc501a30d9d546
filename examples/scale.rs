//! Scale a Deployment while another writer changes it. Both changes survive.
//!
//!     cargo run --example scale

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use kube::api::{Api, PostParams};
use retry_runtime::{Outcome, Policy, retrying};
use serde_json::json;
use test_cluster::Cluster;

pub(crate) async fn scale(
    api: &Api<Deployment>,
    name: &str,
    replicas: i32,
) -> kube::Result<Outcome<Deployment>> {
    retrying!(api, Policy::DEFAULT)
        .modify(name, |live| live.spec.get_or_insert_default().replicas = Some(replicas))
        .await
}

pub(crate) async fn create(api: &Api<Deployment>, name: &str) -> anyhow::Result<Deployment> {
    let deployment = serde_json::from_value(json!({
        "metadata": {"name": name},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": name, "image": "pause"}]},
            },
        },
    }))?;
    Ok(api.create(&PostParams::default(), &deployment).await?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::for_example().await?;
    create(&cluster.api(), "web").await?;
    let tap = cluster.tap();
    tap.lose_races("web", 1);

    let web = scale(&tap.api(), "web", 3).await?.into_inner();
    println!("requests: {}", tap.summary().join(", "));
    println!("the other writer's annotation: {:?}", web.annotations().get("rival"));
    println!("our replicas: {:?}", web.spec.and_then(|spec| spec.replicas));
    cluster.finish().await
}
