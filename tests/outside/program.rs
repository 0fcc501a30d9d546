//! A user's program on an older kube. The crates beside this file build it, each on its own version.
//!
//!     scripts/with-apiserver cargo run --manifest-path tests/outside/kube-3/Cargo.toml

use std::cell::Cell;
use std::convert::Infallible;
use std::future::ready;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use retry_runtime::{Policy, classify, policy, retry, retry_on_conflict};
use serde_json::{Value, json};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

const QUICK: Policy = policy!(steps = 3, base = "0s");

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Wrapped(#[from] Box<kube::Error>);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    every_reply_gets_its_class_and_only_conflicts_are_retried().await?;
    five_racing_writers_all_land().await
}

async fn every_reply_gets_its_class_and_only_conflicts_are_retried() -> Result<()> {
    #[retry_on_conflict(policy = QUICK)]
    async fn get(api: &Api<ConfigMap>, calls: &Cell<u32>) -> Result<ConfigMap, Wrapped> {
        calls.set(calls.get() + 1);
        Ok(api.get("a").await.map_err(Box::new)?)
    }

    let replies = include_str!("../support/api-errors.jsonl").lines();
    for line in replies.clone() {
        let reply: Value = serde_json::from_str(line)?;
        let (name, class) = (&reply["name"], reply["class"].as_str().context("no class")?);
        let api = &always_replying(&reply)?;

        let calls = Cell::new(0);
        let error = get(api, &calls).await.unwrap_err();
        let found = format!("{:?}", classify!(&error));
        assert_eq!(found.to_lowercase(), class.replace('_', ""), "{name}");
        assert_eq!(calls.get(), if class == "conflict" { 3 } else { 1 }, "{name}");

        let mut last = 0;
        let block = retry!(policy = QUICK, attempt = attempt, async {
            last = attempt;
            api.get("a").await.context("reading")
        });
        assert!(block.await.is_err());
        assert_eq!(last, calls.get(), "{name} in anyhow");
    }
    println!("{} captured replies got their class.", replies.count());
    Ok(())
}

fn always_replying(reply: &Value) -> Result<Api<ConfigMap>> {
    let status = http::StatusCode::from_u16(serde_json::from_value(reply["http"].clone())?)?;
    let body = reply["body"].as_str().context("no body")?.as_bytes().to_vec();
    let service = tower::service_fn(move |_| {
        let mut response = http::Response::new(Body::from(body.clone()));
        *response.status_mut() = status;
        ready(Ok::<_, Infallible>(response))
    });
    Ok(Api::default_namespaced(Client::new(service, "default")))
}

async fn five_racing_writers_all_land() -> Result<()> {
    /// Returns how many attempts it took.
    #[retry_on_conflict(steps = 5, base = "10ms", attempt = attempt)]
    async fn increment(
        api: Api<ConfigMap>,
        name: String,
        all_have_read: Arc<Barrier>,
    ) -> kube::Result<u32> {
        let mut live = api.get(&name).await?;
        if attempt == 1 {
            all_have_read.wait().await;
        }
        live.data.get_or_insert_default().entry("tally".to_owned()).or_default().push('|');
        api.replace(&name, &PostParams::default(), &live).await.map(|_| attempt)
    }

    let folder =
        std::env::var_os("RETRY_TEST_CLUSTER").context("run this under scripts/with-apiserver")?;
    let kubeconfig = Kubeconfig::read_from(Path::new(&folder).join("kubeconfig"))?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let api = Api::<ConfigMap>::namespaced(config.try_into()?, "kube-public");
    let new = serde_json::from_value(json!({"metadata": {"generateName": "tally-"}}))?;
    let name = api.create(&PostParams::default(), &new).await?.metadata.name.context("no name")?;

    let barrier = Arc::new(Barrier::new(5));
    let writers: JoinSet<_> =
        (0..5).map(|_| increment(api.clone(), name.clone(), Arc::clone(&barrier))).collect();
    let attempts = writers.join_all().await.into_iter().sum::<kube::Result<u32>>()?;
    assert_eq!(api.get(&name).await?.data.unwrap_or_default()["tally"], "|||||");
    assert!(attempts >= 9, "four first attempts must have conflicted");
    println!("5 racing writers landed, in {attempts} attempts.");
    Ok(())
}
