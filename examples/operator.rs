//! A whole operator, with its own `Controller`. The test kit takes it through a create, an update and
//! a delete. It finds the missing `.owns` in one version, and passes the other.
//!
//!     cargo run --example operator

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher::Config;
use kube::{Client, CustomResource, CustomResourceExt, Resource, ResourceExt};
use retry_testkit::{Check, Failure, Report};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Some workers.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Pool", namespaced, status = "PoolStatus")]
pub struct PoolSpec {
    /// How many it should have.
    pub workers: i32,
}

/// What the controller saw last.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct PoolStatus {
    /// How many workers are ready.
    pub ready: i32,
}

async fn reconcile(pool: Arc<Pool>, client: Arc<Client>) -> kube::Result<Action> {
    let (name, params) = (pool.name_any(), PatchParams::apply("pools").force());
    let labels = json!({"pool": name});
    let pod = json!({"containers": [{"name": "worker", "image": "worker:1"}]});
    let workers = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "ownerReferences": [pool.controller_owner_ref(&())]},
        "spec": {
            "replicas": pool.spec.workers,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    });
    let workers = deployments(&client).patch(&name, &params, &Patch::Apply(workers)).await?;

    let ready = workers.status.and_then(|it| it.ready_replicas).unwrap_or(0);
    let status = Patch::Merge(json!({"status": PoolStatus { ready }}));
    pools(&client).patch_status(&name, &PatchParams::default(), &status).await?;
    Ok(Action::await_change())
}

/// The operator's start-up, which its `main` would call.
async fn run(client: Client, owns_workers: bool) -> kube::Result<()> {
    let mut controller = Controller::new(pools(&client), Config::default());
    if owns_workers {
        controller = controller.owns(deployments(&client), Config::default());
    }
    let requeue = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
    controller.run(reconcile, requeue, Arc::new(client)).for_each(async |_| ()).await;
    Ok(())
}

/// What a cluster would do, since the in-memory server runs no pods.
async fn start_pods(client: Client) -> kube::Result<()> {
    let api = deployments(&client);
    for workers in api.list(&ListParams::default()).await? {
        let count = workers.spec.as_ref().and_then(|it| it.replicas);
        let status = Patch::Merge(json!({"status": {"replicas": count, "readyReplicas": count}}));
        api.patch_status(&workers.name_any(), &PatchParams::default(), &status).await?;
    }
    Ok(())
}

fn pools(client: &Client) -> Api<Pool> {
    Api::default_namespaced(client.clone())
}

fn deployments(client: &Client) -> Api<Deployment> {
    Api::default_namespaced(client.clone())
}

pub(crate) async fn check(owns_workers: bool) -> Result<Report, Failure> {
    let (params, pool) = (PostParams::default(), Pool::new("batch", PoolSpec { workers: 2 }));
    let grow = Patch::Merge(json!({"spec": {"workers": 3}}));

    Check::new(Client::new)
        .install(async |client| Api::all(client).create(&params, &Pool::crd()).await)
        .setup(async |client| pools(&client).create(&params, &pool).await)
        .then(async |client| pools(&client).patch("batch", &PatchParams::default(), &grow).await)
        .then(async |client| pools(&client).delete("batch", &DeleteParams::default()).await)
        .cluster(start_pods)
        .operator(async |client| run(client, owns_workers).await)
        .await
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Failure> {
    println!("With no `.owns`:\n\n{}\n", check(false).await.expect_err("its status stays at 0"));
    println!("With it, the operator passes:\n\n{}", check(true).await?);
    Ok(())
}
