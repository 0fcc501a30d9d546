//! The time to check a reconciler in memory, by its number of children, beside a real API server.
//!
//!     scripts/with-apiserver cargo bench -p benches --bench reconcile
//!     scripts/with-apiserver cargo bench -p benches --bench reconcile --profile dev

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::{self, Event, finalizer};
use kube::{Api, Client, CustomResource, CustomResourceExt, Resource};
use retry_testkit::Check;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use test_cluster::Cluster;

const ROUNDS: usize = 3;

/// A real server takes minutes for more.
const MOST_ON_REAL: usize = 10;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "retry.example.com", version = "v1", kind = "Fleet", namespaced, status = "Status")]
struct FleetSpec {
    children: usize,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Status {
    applied: usize,
}

#[derive(Clone, Copy, Debug)]
enum Child {
    ConfigMap,
    Deployment,
}

async fn apply<K>(client: &Client, name: &str, mut child: Value, owner: &Fleet) -> kube::Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    child["metadata"] = json!({"name": name, "ownerReferences": [owner.controller_owner_ref(&())]});
    let child: K = serde_json::from_value(child).map_err(kube::Error::SerdeError)?;
    let api = Api::<K>::default_namespaced(client.clone());
    api.patch(name, &PatchParams::apply("bench").force(), &Patch::Apply(child)).await.map(drop)
}

async fn apply_all(fleet: &Fleet, client: &Client, child: Child) -> kube::Result<()> {
    for name in (0..fleet.spec.children).map(|index| format!("c{index}")) {
        match child {
            Child::ConfigMap => {
                apply::<ConfigMap>(client, &name, json!({"data": {"name": name}}), fleet).await?;
            }
            Child::Deployment => {
                let container =
                    json!({"name": "web", "image": "web:1", "ports": [{"containerPort": 80}]});
                let spec = json!({
                    "selector": {"matchLabels": {"app": name}},
                    "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
                });
                apply::<Deployment>(client, &name, json!({"spec": spec}), fleet).await?;
            }
        }
    }
    let status = Patch::Merge(json!({"status": {"applied": fleet.spec.children}}));
    fleets(client.clone()).patch_status("a", &PatchParams::default(), &status).await.map(drop)
}

async fn reconcile(
    fleet: Arc<Fleet>,
    client: Client,
    child: Child,
) -> Result<Action, finalizer::Error<kube::Error>> {
    let on_event = async |event| {
        if let Event::Apply(fleet) = event {
            apply_all(&fleet, &client, child).await?;
        }
        Ok(Action::await_change())
    };
    finalizer(&fleets(client.clone()), "retry.example.com/bench", fleet, on_event).await
}

fn fleets(client: Client) -> Api<Fleet> {
    Api::default_namespaced(client)
}

/// The real server has the CRD already, since creating it there would add 2 s to each run.
async fn time(child: Child, children: usize, real: Option<&Client>) -> Result<Duration> {
    let (params, crd, fleet) =
        (PostParams::default(), Fleet::crd(), Fleet::new("a", FleetSpec { children }));
    let check = match real {
        Some(client) => Check::new(Client::new).against(async |request| client.send(request).await),
        None => Check::new(Client::new)
            .install(async |client| Api::all(client).create(&params, &crd).await),
    };
    let check = check.setup(async |client| fleets(client).create(&params, &fleet).await);
    let started = Instant::now();
    let cached = async |client| fleets(client).get_opt("a").await;
    check.reconcile(cached, async |fleet, client| reconcile(fleet, client, child).await).await?;
    Ok(started.elapsed())
}

fn median(mut times: Vec<Duration>) -> Option<Duration> {
    times.sort();
    times.get(times.len() / 2).copied()
}

fn main() -> Result<()> {
    let runtime = |is_paused| {
        tokio::runtime::Builder::new_current_thread().enable_all().start_paused(is_paused).build()
    };
    let (running, paused) = (runtime(false)?, runtime(true)?);
    let mut cluster = running.block_on(Cluster::real())?;
    running.block_on(cluster.install::<Fleet>())?;
    let client = cluster.client();
    println!("| Children | Of | In memory | Real server | × |");
    let maps = [3, 10, 30, 100].map(|children| (Child::ConfigMap, children));
    // A debug build takes minutes for the last.
    let maps = &maps[..maps.len() - usize::from(cfg!(debug_assertions))];
    for (child, children) in maps.iter().copied().chain([(Child::Deployment, 10)]) {
        let (mut in_memory, mut real) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            in_memory.push(paused.block_on(time(child, children, None))?);
            if children <= MOST_ON_REAL {
                real.push(running.block_on(time(child, children, Some(&client)))?);
            }
        }
        let in_memory = median(in_memory).unwrap_or_default();
        let beside =
            median(real).map(|it| format!("{it:.1?} | {:.3}", in_memory.div_duration_f64(it)));
        println!(
            "| {children} | {child:?} | {in_memory:.2?} | {} |",
            beside.as_deref().unwrap_or("|")
        );
    }
    Ok(())
}
