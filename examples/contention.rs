//! Writers race to add one to the same counter: first with no retry, then with the attribute.
//!
//!     cargo run --example contention -- --writers 64

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams};
use retry_runtime::{Class, Policy, classify, retry_on_conflict};
use test_cluster::{Cluster, ClusterArgs, counter};

static ATTEMPTS: AtomicU32 = AtomicU32::new(0);

/// Reads, changes and writes. It fails if another writer got in between.
async fn increment(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    ATTEMPTS.fetch_add(1, Relaxed);
    let mut live = api.get(name).await?;
    counter::add_one(&mut live);
    api.replace(name, &PostParams::default(), &live).await
}

#[retry_on_conflict(steps = 5, base = "10ms")]
pub(crate) async fn with_retry(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    increment(api, name).await
}

#[retry_on_conflict(policy = Policy::CONTENDED)]
pub(crate) async fn with_contended(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    increment(api, name).await
}

#[retry_on_conflict(key = name)]
pub(crate) async fn with_key(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    increment(api, name).await
}

/// Writers race to add one to the same counter: first with no retry, then with the attribute.
///
/// It needs no cluster. For a real API server, run it under scripts/with-apiserver.
#[derive(Parser)]
#[command(name = "contention")]
struct Args {
    /// How many writers race
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    writers: u32,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { writers, cluster } = Args::parse();
    let cluster = Cluster::from_args(&cluster).await?;
    let api = cluster.api();

    println!("Each of {writers} writers adds one to the same ConfigMap, on {cluster}.\n");
    println!(
        "{:<28}{:>7}{:>8}{:>10}{:>10}{:>8}",
        "", "landed", "failed", "attempts", "time", "stored"
    );
    let outcome = async {
        race(&api, writers, "no retry", increment).await?;
        race(&api, writers, r#"steps = 5, base = "10ms""#, with_retry).await?;
        race(&api, writers, "policy = Policy::CONTENDED", with_contended).await?;
        race(&api, writers, "key = name", with_key).await
    }
    .await;
    cluster.finish().await?;
    outcome?;
    println!("\nEach stored count equals the updates that landed: none was lost or doubled.");
    Ok(())
}

/// Prints one row, and checks the stored count against what the writers were told.
async fn race(
    api: &Api<ConfigMap>,
    writers: u32,
    label: &str,
    write: impl AsyncFn(&Api<ConfigMap>, &str) -> kube::Result<ConfigMap>,
) -> Result<()> {
    let name = &format!("counter-{}", fastrand::u32(..));
    counter::create(api, name).await?;
    // Opens the connections, so that no row pays for them.
    join_all((0..writers).map(|_| api.get(name))).await;

    let started = Instant::now();
    let results = join_all((0..writers).map(|_| write(api, name))).await;
    let time = started.elapsed().as_millis();

    let mut landed = 0;
    for result in results {
        match result {
            Ok(_) => landed += 1,
            Err(error) if classify!(&error) == Class::Conflict => {}
            Err(error) => return Err(error.into()),
        }
    }
    let (failed, attempts) = (writers - landed, ATTEMPTS.swap(0, Relaxed));
    let stored = counter::read(api, name).await?;
    println!("{label:<28}{landed:>7}{failed:>8}{attempts:>10}{time:>7} ms{stored:>8}");
    ensure!(
        stored == landed,
        "{landed} writers were told that they landed, but {stored} is stored"
    );
    Ok(())
}
