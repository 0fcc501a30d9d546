//! The time to check a reconciler in memory, by its number of children, beside a real API server.
//!
//!     scripts/with-apiserver cargo bench -p benches --bench reconcile
//!     scripts/with-apiserver cargo bench -p benches --bench reconcile --profile dev

mod fleet;

use std::time::{Duration, Instant};

use anyhow::Result;
use kube::api::PostParams;
use kube::{Api, Client, CustomResourceExt};
use retry_testkit::Check;
use test_cluster::Cluster;

use fleet::{Child, Fleet, FleetSpec, fleets, median, reconcile};

const ROUNDS: usize = 3;

/// A real server takes minutes for more.
const MOST_ON_REAL: usize = 10;

/// The real server has the CRD already, since creating it there would add 2 s to each run.
async fn time(child: Child, children: usize, real: Option<&Client>) -> Result<Duration> {
    let (params, crd, fleet) =
        (PostParams::default(), Fleet::crd(), Fleet::new("a", FleetSpec { children, version: 1 }));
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
