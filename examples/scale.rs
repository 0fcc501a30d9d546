//! Scale a Deployment while another writer changes it. Both changes survive.
//!
//!     cargo run --example scale

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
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
    retrying!(api, Policy::DEFAULT).modify(name, |live| spec(live).replicas = Some(replicas)).await
}

/// `spec` is an `Option` before Kubernetes 1.37. This works with both.
fn spec(deployment: &mut Deployment) -> &mut DeploymentSpec {
    Option::from(&mut deployment.spec).expect("a stored Deployment has a spec")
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

    let mut web = scale(&tap.api(), "web", 3).await?.into_inner();
    println!("requests: {}", tap.summary().join(", "));
    println!("the other writer's annotation: {:?}", web.annotations().get("rival"));
    println!("our replicas: {:?}", spec(&mut web).replicas);
    cluster.finish().await
}
