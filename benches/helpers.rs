//! The helpers on a real API server, beside `get` then `replace`.
//!
//!     scripts/with-apiserver cargo bench -p benches --bench helpers

#![allow(clippy::cast_precision_loss)]

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use retry_runtime::{Policy, retrying};
use test_cluster::{Cluster, counter};

const ROUNDS: u32 = 1000;
const WRITERS: u32 = 64;

#[derive(Clone, Copy, Debug)]
enum Way {
    GetThenReplace,
    Modify,
    Cached,
}

impl Way {
    async fn add_one(self, api: &Api<ConfigMap>, last: &ConfigMap) -> Result<ConfigMap> {
        let helper = retrying!(api, Policy::DEFAULT);
        Ok(match self {
            Self::GetThenReplace => counter::increment(api, "one").await?,
            Self::Modify => helper.modify("one", counter::add_one).await?.into_inner(),
            Self::Cached => helper.cached(last).modify("one", counter::add_one).await?.into_inner(),
        })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let cluster = Cluster::real().await?;
    let mut last = counter::create(&cluster.api(), "one").await?;
    let mut rows = [Way::GetThenReplace, Way::Modify, Way::Cached]
        .map(|way| (way, cluster.tap(), Vec::<Duration>::new()));
    // The ways alternate, so that a slow spell of the machine hits them all.
    for _ in 0..ROUNDS {
        for (way, tap, times) in &mut rows {
            let (api, started) = (tap.api(), Instant::now());
            last = way.add_one(&api, &last).await?;
            times.push(started.elapsed());
        }
    }
    ensure!(counter::value(&last) == 3 * ROUNDS, "an update was lost");

    println!("| | Requests | Median | × get then replace |");
    let mut baseline = None;
    for (way, tap, mut times) in rows {
        times.sort();
        let median = times[times.len() / 2];
        let ratio = median.div_duration_f64(*baseline.get_or_insert(median));
        let requests = tap.log().len() as f64 / f64::from(ROUNDS);
        println!("| {way:?} | {requests:.2} | {median:.2?} | {ratio:.2} |");
    }

    let tap = cluster.tap();
    let api = &tap.api();
    counter::create(&cluster.api(), "many").await?;
    let write =
        async |_| retrying!(api, Policy::DEFAULT).in_turn().modify("many", counter::add_one).await;
    try_join_all((0..WRITERS).map(write)).await?;
    let attempts = tap.log().iter().filter(|it| it.method == http::Method::PATCH).count();
    ensure!(counter::read(api, "many").await? == WRITERS, "an update was lost");
    println!(
        "{WRITERS} writers in turn: {:.2} attempts each",
        attempts as f64 / f64::from(WRITERS)
    );
    Ok(())
}
