//! The time of a check in memory, beside the same check on a real API server.
//!
//!     scripts/with-apiserver cargo bench -p benches --bench check

use std::time::{Duration, Instant};

use anyhow::Result;
use kube::{Api, Client};
use retry_runtime::retry;
use retry_testkit::Check;
use test_cluster::{Cluster, counter};

const ROUNDS: usize = 5;

/// The function adds one to each of `writes` counters, with the default policy.
async fn time(writes: usize, real: Option<&Client>) -> Result<Duration> {
    let names = &(0..writes).map(|index| format!("c{index}")).collect::<Vec<_>>();
    let mut check = Check::new(Client::new).setup(async |client| {
        let api = Api::default_namespaced(client);
        for name in names {
            counter::create(&api, name).await?;
        }
        anyhow::Ok(())
    });
    if let Some(client) = real {
        check = check.against(async |request| client.send(request).await);
    }
    let call = async |client| {
        let api = Api::default_namespaced(client);
        for name in names {
            retry!(async { counter::increment(&api, name).await }).await?;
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
        "| Writes | Real server | In memory, paused clock | × | In memory, running clock | × |"
    );
    for writes in [3, 30] {
        let mut times = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            times[0].push(running.block_on(time(writes, Some(&client)))?);
            times[1].push(paused.block_on(time(writes, None))?);
            times[2].push(running.block_on(time(writes, None))?);
        }
        let [real, paused, running] = times.map(|mut times| {
            times.sort();
            times[ROUNDS / 2]
        });
        let ratios = [paused, running].map(|time| time.div_duration_f64(real));
        println!(
            "| {writes} | {real:.0?} | {paused:.1?} | {:.3} | {running:.0?} | {:.3} |",
            ratios[0], ratios[1]
        );
    }
    Ok(())
}
