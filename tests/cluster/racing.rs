//! Writers race on one counter.

use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams};
use retry_runtime::{Policy, retry, retry_on_conflict};
use test_cluster::{Cluster, counter};
use tokio::sync::Barrier;

#[tokio::test(flavor = "multi_thread")]
async fn five_racing_writers_all_land() -> Result<()> {
    #[retry_on_conflict(steps = 5, base = "10ms", attempt = attempt)]
    async fn increment(
        api: Api<ConfigMap>,
        all_have_read: Arc<Barrier>,
    ) -> kube::Result<ConfigMap> {
        let mut live = api.get("a").await?;
        if attempt == 1 {
            all_have_read.wait().await;
        }
        counter::add_one(&mut live);
        api.replace("a", &PostParams::default(), &live).await
    }

    let tap = Cluster::start().await?.tap();
    counter::create(&tap.api(), "a").await?;
    let barrier = Arc::new(Barrier::new(5));
    for result in
        try_join_all((0..5).map(|_| tokio::spawn(increment(tap.api(), Arc::clone(&barrier)))))
            .await?
    {
        result?;
    }
    assert_eq!(counter::read(&tap.api(), "a").await?, 5);
    assert!(tap.count(409) >= 4, "{:?}", tap.summary());
    Ok(())
}

#[tokio::test]
async fn contended_lands_sixty_four_writers() -> Result<()> {
    let tap = Cluster::start().await?.tap();
    let api = &tap.api();
    counter::create(api, "a").await?;
    try_join_all(
        (0..64).map(|_| {
            retry!(policy = Policy::CONTENDED, async { counter::increment(api, "a").await })
        }),
    )
    .await?;
    assert_eq!(counter::read(api, "a").await?, 64);
    assert!(tap.count(409) > 0);
    Ok(())
}

#[tokio::test]
async fn writers_that_take_turns_never_conflict() -> Result<()> {
    let cluster = Cluster::start().await?;
    let tap = cluster.tap();
    let api = &tap.api();
    counter::create(api, "a").await?;
    try_join_all(
        (0..64).map(|_| {
            retry!(key = cluster.namespace(), async { counter::increment(api, "a").await })
        }),
    )
    .await?;
    assert_eq!((counter::read(api, "a").await?, tap.count(409)), (64, 0));
    Ok(())
}
