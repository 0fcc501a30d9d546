//! Servers crash and connections drop under load, and no update is lost or doubled.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use retry_runtime::{Class, Policy, classify, retry};
use test_cluster::{Cluster, Proxy, SpareServer, counter};
use tokio::time::sleep;

const WRITERS: usize = 8;
const MOST_CALLS_EACH: usize = 20_000;
const PAUSE: Duration = Duration::from_millis(10);

/// Has the writers add to a counter until `trouble` is over and each has landed an update since,
/// and checks the stored count.
async fn write_during(
    api: &Api<ConfigMap>,
    trouble: impl Future<Output = Result<()>>,
) -> Result<()> {
    counter::create(api, "a").await?;
    let over = AtomicBool::new(false);
    let writer = async || {
        let mut outcomes = Vec::new();
        let mut done = false;
        while !done && outcomes.len() < MOST_CALLS_EACH {
            let calm = over.load(Relaxed);
            let result =
                retry!(policy = Policy::CONTENDED, async { counter::increment(api, "a").await })
                    .await;
            done = calm && result.is_ok();
            outcomes.push(result.map(drop).map_err(|error| (classify!(&error), error)));
            sleep(PAUSE).await;
        }
        outcomes
    };
    let (outcomes, trouble) = tokio::join!(join_all((0..WRITERS).map(|_| writer())), async {
        let result = trouble.await;
        over.store(true, Relaxed);
        result
    });
    trouble?;

    let (mut landed, mut unknown) = (0, 0);
    for outcome in outcomes.into_iter().flatten() {
        match outcome {
            Ok(()) => landed += 1,
            Err((Class::Connection, _)) => unknown += 1,
            // A server that is still starting refuses requests, before it acts on them.
            Err((Class::Forbidden | Class::Unavailable | Class::Throttled, _)) => {}
            Err((class, error)) => panic!("{class}: {error:?}"),
        }
    }
    let stored = retry!(on = [connection], async { counter::read(api, "a").await }).await?;
    println!("{landed} returned Ok, {unknown} lost their connection, {stored} stored");
    assert!(landed > 0 && unknown > 0 && (landed..=landed + unknown).contains(&stored));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server to kill: run it under scripts/with-apiserver"]
async fn the_server_is_killed_and_restarted() -> Result<()> {
    let mut server = SpareServer::start().await?;
    let api = Cluster::at(server.config().await?).await?.api();
    write_during(&api, async {
        for _ in 0..2 {
            sleep(100 * PAUSE).await;
            server.crash_and_restart().await?;
        }
        sleep(100 * PAUSE).await;
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs a real API server, for connections to drop: run it under scripts/with-apiserver"]
async fn connections_are_dropped() -> Result<()> {
    let proxy = Proxy::start(test_cluster::config("admin").await?).await?;
    let api = Cluster::at(proxy.config()).await?.api();
    write_during(&api, async {
        for round in 0..20 {
            // Long enough to reconnect, so that the cuts hit writes and not only handshakes.
            sleep(30 * PAUSE).await;
            proxy.cut(round % 2 == 0);
        }
        Ok(())
    })
    .await
}
