//! The `platform` example's operator and metrics.

use std::sync::LazyLock;
use std::time::Duration;

use acme_operator::{Operator, claim};
use acme_platform::Metrics;
use anyhow::Result;
use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use test_cluster::{Cluster, counter};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::install().unwrap());

fn counted(operation: &str, kind: &str, reason: &str) -> u32 {
    let labels =
        format!(r#"operation="{operation}",kind="{kind}",class="conflict",reason="{reason}"}} "#);
    let metrics = METRICS.to_string();
    metrics.lines().find_map(|line| line.split_once(&labels)?.1.parse().ok()).unwrap_or(0)
}

#[tokio::test]
async fn the_platform_counts_its_users_retries() -> Result<()> {
    LazyLock::force(&METRICS);
    let tap = Cluster::start().await?.tap();
    counter::create(&tap.api(), "a").await?;
    tap.lose_races("a", 6);
    let claimed = claim(&tap.api(), "a", "payments").await?;
    assert_eq!((&*claimed.labels()["team"], counted("claim", "retrying", "")), ("payments", 6));

    // This is here since its retries are counted too.
    let maps = kube::Api::default_namespaced;
    retry_testkit::Check::new(kube::Client::new)
        .setup(async |client| counter::create(&maps(client), "a").await)
        .lose_replies()
        .run(async |client| claim(&maps(client), "a", "payments").await)
        .await?;
    Ok(())
}

#[tokio::test]
async fn the_operator_stops_in_a_long_wait_and_cuts_no_write_short() -> Result<()> {
    LazyLock::force(&METRICS);
    let cluster = Cluster::start().await?;
    let (api, tap, shutdown) =
        (cluster.api::<ConfigMap>(), cluster.tap(), CancellationToken::new());
    let create = async |name| {
        let mut map = counter::new(name);
        map.labels_mut().insert("team".into(), "search".into());
        api.create(&kube::api::PostParams::default(), &map).await
    };
    create("busy").await?;
    tap.lose_races("busy", u32::MAX);
    let operator = Operator {
        api: tap.api(),
        policy: "steps = 2, base = 25s".parse()?,
        shutdown: shutdown.clone(),
    };
    let running = tokio::spawn(operator.run());

    let stopped = async {
        while tap.count(409) == 0 {
            sleep(Duration::from_millis(10)).await;
        }
        // The word to stop comes while the next write is on its way.
        tap.before(Method::PUT, async move {
            shutdown.cancel();
            sleep(Duration::from_millis(200)).await;
        });
        create("late").await?;
        anyhow::Ok(running.await?)
    };
    timeout(Duration::from_mins(1), stopped).await??;
    assert_eq!(api.get("late").await?.data.unwrap()["contact"], "search@example.com");
    assert!(counted("add_contact", "gave_up", "stopped") >= 1, "{}", *METRICS);
    Ok(())
}
