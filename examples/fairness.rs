//! In a controller, try three times back to back, then requeue with backoff, so that one object
//! that always fails doesn't hold up the others.
//!
//!     cargo run --example fairness

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Api, PostParams};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::watcher;
use retry_runtime::{Class, classify, retry_on_conflict};
use test_cluster::{Cluster, counter};

pub(crate) struct Context {
    api: Api<ConfigMap>,
    backoffs: Mutex<HashMap<String, Backoff>>,
}

impl Context {
    pub(crate) fn new(api: Api<ConfigMap>) -> Arc<Self> {
        Arc::new(Self { api, backoffs: Mutex::default() })
    }
}

struct Backoff {
    wait: Duration,
    until: Instant,
}

/// No waiting here, where it would hold up a worker.
#[retry_on_conflict(steps = 3, base = "0s")]
pub(crate) async fn allocate(api: &Api<ConfigMap>, name: &str) -> kube::Result<()> {
    let mut live = api.get(name).await?;
    if live.data.get_or_insert_default().insert("allocated".into(), "true".into()).is_none() {
        api.replace(name, &PostParams::default(), &live).await?;
    }
    Ok(())
}

pub(crate) async fn reconcile(node: Arc<ConfigMap>, context: Arc<Context>) -> kube::Result<Action> {
    let name = node.name_any();
    // The write that beat us is a change too, and starts a reconcile ahead of the backoff.
    let until = context.backoffs.lock().unwrap().get(&name).map(|backoff| backoff.until);
    if let Some(left) = until.and_then(|until| until.checked_duration_since(Instant::now())) {
        return Ok(Action::requeue(left));
    }
    allocate(&context.api, &name).await?;
    context.backoffs.lock().unwrap().remove(&name);
    Ok(Action::await_change())
}

/// The waiting happens in the controller's queue, while the workers serve other objects.
#[expect(clippy::needless_pass_by_value, reason = "`Controller::run` sets the signature")]
fn error_policy(node: Arc<ConfigMap>, error: &kube::Error, context: Arc<Context>) -> Action {
    let mut backoffs = context.backoffs.lock().unwrap();
    let wait = match backoffs.get(&node.name_any()) {
        Some(last) => (2 * last.wait).min(Duration::from_mins(5)),
        None if classify!(error) == Class::Conflict => Duration::from_millis(250),
        None => Duration::from_secs(5),
    };
    backoffs.insert(node.name_any(), Backoff { wait, until: Instant::now() + wait });
    Action::requeue(wait)
}

/// Runs the controller with a single worker. Yields each object's name, and whether it succeeded.
pub(crate) fn run(api: Api<ConfigMap>) -> impl Stream<Item = (String, bool)> {
    Controller::new(api.clone(), watcher::Config::default())
        .with_config(controller::Config::default().concurrency(1))
        .run(reconcile, error_policy, Context::new(api))
        .filter_map(async |outcome| match outcome {
            Ok((node, action)) => (action == Action::await_change()).then_some((node.name, true)),
            Err(controller::Error::ReconcilerFailed(_, node)) => Some((node.name, false)),
            Err(error) => {
                eprintln!("{error}");
                None
            }
        })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::for_example().await?;
    for name in ["busy", "node-1", "node-2", "node-3"] {
        counter::create(&cluster.api(), name).await?;
    }
    let tap = cluster.tap();
    tap.lose_races("busy", u32::MAX);

    let started = Instant::now();
    run(tap.api())
        .take_until(tokio::time::sleep(Duration::from_secs(3)))
        .for_each(async |(name, done)| {
            let outcome = if done { "allocated" } else { "lost three races, requeued" };
            println!("{:>5} ms  {name}: {outcome}", started.elapsed().as_millis());
        })
        .await;
    cluster.finish().await
}
