//! The time to check one operator through a create, an update and a delete: whole, and by its passes.
//!
//!     cargo bench -p benches --bench operator --profile dev

#[allow(dead_code, reason = "this has one kind of child")]
mod fleet;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher::Config;
use kube::{Api, Client, CustomResourceExt};
use retry_testkit::Check;
use serde_json::json;

use fleet::{Child, Fleet, FleetSpec, fleets, median, reconcile};

/// The children, the requeue after a pass that succeeds, and how many rounds to time.
const CASES: [(usize, Option<u64>, usize); 4] =
    [(5, None, 3), (5, Some(300), 3), (5, Some(10), 3), (50, None, 1)];

fn story<'a>(children: usize) -> Check<'a, Client> {
    let fleet = Fleet::new("a", FleetSpec { children, version: 1 });
    let update = Patch::Merge(json!({"spec": {"version": 2}}));
    Check::new(Client::new)
        .install(async |client| {
            Api::all(client).create(&PostParams::default(), &Fleet::crd()).await
        })
        .setup(async move |client| fleets(client).create(&PostParams::default(), &fleet).await)
        .then(async move |client| fleets(client).patch("a", &PatchParams::default(), &update).await)
        .then(async |client| fleets(client).delete("a", &DeleteParams::default()).await)
}

async fn run(client: Client, requeue: Option<u64>) -> Result<()> {
    let pass = move |fleet, client: Arc<Client>| async move {
        let action = reconcile(fleet, Client::clone(&client), Child::ConfigMap).await;
        action.map(|action| {
            requeue.map_or(action, |seconds| Action::requeue(Duration::from_secs(seconds)))
        })
    };
    Controller::new(fleets(client.clone()), Config::default())
        .owns(Api::<ConfigMap>::default_namespaced(client.clone()), Config::default())
        .run(pass, |_, _, _| Action::requeue(Duration::from_secs(5)), Arc::new(client))
        .for_each(async |_| ())
        .await;
    Ok(())
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<()> {
    println!("| Children | Requeue | `reconcile` | `operator` | × |");
    for (children, requeue, rounds) in CASES {
        let (mut by_passes, mut whole) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            let started = Instant::now();
            let cached = async |client| fleets(client).get_opt("a").await;
            story(children)
                .reconcile(cached, async |fleet, client| {
                    reconcile(fleet, client, Child::ConfigMap).await
                })
                .await?;
            by_passes.push(started.elapsed());
            let started = Instant::now();
            story(children).operator(async |client| run(client, requeue).await).await?;
            whole.push(started.elapsed());
        }
        let [by_passes, whole] = [by_passes, whole].map(|it| median(it).unwrap_or_default());
        let requeue = requeue.map_or("none".into(), |seconds| format!("{seconds} s"));
        println!(
            "| {children} | {requeue} | {by_passes:.1?} | {whole:.1?} | {:.1} |",
            whole.div_duration_f64(by_passes)
        );
    }
    Ok(())
}
