//! The time of a check in memory, beside the same check on a real API server.
//!
//!     scripts/with-apiserver cargo bench -p benches --bench check

use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use retry_runtime::retry;
use retry_testkit::Check;
use serde_json::json;
use test_cluster::{Cluster, counter};

const ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Work {
    /// Adds one to each counter, with the default policy.
    Replace,
    /// Applies each deployment with another image.
    Apply,
}

async fn apply(client: Client, name: &str, image: &str) -> kube::Result<Deployment> {
    let container = json!({"name": "web", "image": image, "ports": [{"containerPort": 80}]});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    });
    let params = PatchParams::apply("bench").force();
    Api::default_namespaced(client).patch(name, &params, &Patch::Apply(deployment)).await
}

async fn time(work: Work, writes: usize, real: Option<&Client>) -> Result<Duration> {
    let names = &(0..writes).map(|index| format!("c{index}")).collect::<Vec<_>>();
    let mut check = Check::new(Client::new).setup(async |client: Client| {
        let api = Api::default_namespaced(client.clone());
        for name in names {
            match work {
                Work::Replace => _ = counter::create(&api, name).await?,
                Work::Apply => _ = apply(client.clone(), name, "web:1").await?,
            }
        }
        anyhow::Ok(())
    });
    if let Some(client) = real {
        check = check.against(async |request| client.send(request).await);
    }
    let call = async |client: Client| {
        let api = Api::default_namespaced(client.clone());
        for name in names {
            match work {
                Work::Replace => _ = retry!(async { counter::increment(&api, name).await }).await?,
                Work::Apply => _ = apply(client.clone(), name, "web:2").await?,
            }
        }
        anyhow::Ok(())
    };
    let started = Instant::now();
    check.run(call).await?;
    Ok(started.elapsed())
}

fn main() -> Result<()> {
    let runtime = |is_paused| {
        tokio::runtime::Builder::new_current_thread().enable_all().start_paused(is_paused).build()
    };
    let (running, paused) = (runtime(false)?, runtime(true)?);
    let client = running.block_on(Cluster::real())?.client();
    println!(
        "| Writes | Of | Real server | In memory, paused clock | × | In memory, running clock | × |"
    );
    for (work, writes) in
        [(Work::Replace, 3), (Work::Replace, 30), (Work::Apply, 3), (Work::Apply, 10)]
    {
        let mut times = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            times[0].push(running.block_on(time(work, writes, Some(&client)))?);
            times[1].push(paused.block_on(time(work, writes, None))?);
            times[2].push(running.block_on(time(work, writes, None))?);
        }
        let [real, paused, running] = times.map(|mut times| {
            times.sort();
            times[ROUNDS / 2]
        });
        let ratios = [paused, running].map(|time| time.div_duration_f64(real));
        println!(
            "| {writes} | {work:?} | {real:.0?} | {paused:.1?} | {:.3} | {running:.0?} | {:.3} |",
            ratios[0], ratios[1]
        );
    }
    Ok(())
}
