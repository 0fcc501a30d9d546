//! How `modify`'s time and memory grow with the object, beside `get` then `replace`.
//! The server is a mock that answers at once, so all that is measured is the client's.
//!
//!     cargo bench -p benches --bench merge

#![allow(clippy::cast_precision_loss)]

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{EnvVar, Pod};
use kube::api::{Api, ObjectMeta, PostParams};
use kube::client::Body;
use kube::{Resource, ResourceExt};
use retry_runtime::{Items, Policy, retrying};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

#[derive(Clone, Debug, Serialize, Deserialize, Resource)]
#[resource(inherit = Pod)]
struct Tree {
    metadata: ObjectMeta,
    spec: Node,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Leaf {
    host: String,
    #[serde(alias = "size")]
    replicas: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Node {
    host: String,
    leaves: BTreeSet<Leaf>,
    children: Vec<Self>,
}

#[derive(Clone, Copy)]
enum Way {
    Modify,
    Status,
    Cached,
    CachedStatus,
}

fn object(spec: &Value) -> Value {
    json!({"metadata": {"name": "a", "resourceVersion": "1"}, "spec": spec})
}

/// A pod with one long list, whose items each hold a field that `Pod` doesn't know.
fn pod(items: usize, padding: usize) -> Value {
    let item = |index| json!({"name": format!("V{index}"), "value": "x".repeat(padding), "new": 1});
    let env: Value = (0..items).map(item).collect();
    let condition = |name| json!({"type": name, "status": "True", "lastProbeTime": null});
    let mut pod = object(&json!({"containers": [{"name": "a", "env": env}]}));
    pod["metadata"]["labels"] = json!({"app": "a"});
    pod["status"] = json!({"conditions": (["Initialized", "Ready", "Scheduled"].map(condition))});
    pod
}

fn env(pod: &mut Pod) -> &mut Vec<EnvVar> {
    pod.spec.get_or_insert_default().containers[0].env.get_or_insert_default()
}

/// Nested sets, whose items are out of order, use an alias and hold an unknown field. Only `host` tells
/// them apart.
fn tree(depth: usize, width: usize) -> Value {
    let leaf = |index| json!({"host": format!("h{index}"), "size": 1, "new": 1});
    let leaves: Value = (0..width).rev().map(leaf).collect();
    let parent = |child, _| json!({"host": "a", "leaves": leaves, "children": [child]});
    object(&(1..depth).fold(json!({"host": "a", "leaves": leaves, "children": []}), parent))
}

fn grow(node: &mut Node) {
    let grown = |leaf: &Leaf| Leaf { replicas: 2, ..leaf.clone() };
    node.leaves = node.leaves.iter().map(grown).collect();
    node.children.iter_mut().for_each(grow);
}

fn deepest(node: &mut Node) -> &mut BTreeSet<Leaf> {
    node.children.first_mut().map_or(&mut node.leaves, deepest)
}

/// Answers a read with `stored`, and a write with the same at the next version.
fn mock(stored: String) -> kube::Client {
    let written = stored.replace(r#""resourceVersion":"1""#, r#""resourceVersion":"2""#);
    let answer = move |request: http::Request<Body>| {
        let body = if request.method() == http::Method::GET { &stored } else { &written };
        std::future::ready(http::Response::builder().body(Body::from(body.clone().into_bytes())))
    };
    kube::Client::new(tower::service_fn(answer), "default")
}

/// The best time in seconds of each, from at least 15 runs in turn and half a second.
fn best_times(runs: [&dyn Fn(); 2]) -> [f64; 2] {
    let (mut best, began) = ([Duration::MAX; 2], Instant::now());
    for _ in (0..).take_while(|&round| round < 15 || began.elapsed().as_millis() < 500) {
        for (run, best) in runs.iter().zip(&mut best) {
            let started = Instant::now();
            run();
            *best = started.elapsed().min(*best);
        }
    }
    best.map(|it| it.as_secs_f64())
}

fn row<K>(runtime: &Runtime, label: &str, stored: &Value, way: Way, change: fn(&mut K))
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    let body = stored.to_string();
    let (size, copy) = (body.len() as f64, serde_json::from_str(&body).unwrap());
    let api = Api::<K>::default_namespaced(mock(body));
    let by_hand = || {
        let mut live = runtime.block_on(api.get("a")).unwrap();
        change(&mut live);
        runtime.block_on(api.replace("a", &PostParams::default(), &live)).unwrap();
    };
    let by_helper = || {
        let helper = retrying!(api, Policy::DEFAULT).match_items(Items::By("host"));
        let outcome = match way {
            Way::Modify => runtime.block_on(helper.modify("a", change)),
            Way::Status => runtime.block_on(helper.modify_status("a", change)),
            Way::Cached => runtime.block_on(helper.cached(&copy).modify("a", change)),
            Way::CachedStatus => runtime.block_on(helper.cached(&copy).modify_status("a", change)),
        };
        outcome.unwrap();
    };
    let [baseline, time] = best_times([&by_hand, &by_helper]);
    let heap = allocation_counter::measure(by_helper).bytes_max as f64;
    println!(
        "| {label} | {:.0} kB | {:.2} ms | {:.1} | {:.0} |",
        size / 1e3,
        time * 1e3,
        time / baseline,
        heap / size,
    );
}

fn main() -> anyhow::Result<()> {
    let runtime = &tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    println!("| | Object | Time | × get then replace | Peak heap, × the object |");

    let label = |pod: &mut Pod| drop(pod.labels_mut().insert("k".into(), "v".into()));
    let reason = |pod: &mut Pod| pod.status.get_or_insert_default().reason = Some("a".into());
    let usual = &pod(100, 8);
    row(runtime, "A label", usual, Way::Modify, label);
    row(runtime, "A label, cached", usual, Way::Cached, label);
    row(runtime, "A status field", usual, Way::Status, reason);
    row(runtime, "A status field, cached", usual, Way::CachedStatus, reason);

    for (items, padding) in [(100, 8), (1000, 8), (10_000, 8), (10_000, 114)] {
        let stored = &pod(items, padding);
        row(runtime, &format!("One of {items}"), stored, Way::Modify, |it| {
            env(it)[50].value = None;
        });
        row(runtime, &format!("All of {items}, and reverse"), stored, Way::Modify, |it| {
            for var in env(it) {
                var.value.get_or_insert_default().push('!');
            }
            env(it).reverse();
        });
    }
    for (depth, width) in [(1, 100), (1, 1000), (1, 10_000), (3, 400), (12, 100), (48, 25)] {
        let (stored, shape) = (&tree(depth, width), format!("sets of {width}, {depth} deep"));
        let remove = |it: &mut Tree| drop(deepest(&mut it.spec).pop_first());
        row(runtime, &format!("One in {shape}"), stored, Way::Modify, remove);
        row(runtime, &format!("All in {shape}"), stored, Way::Modify, |it: &mut Tree| {
            grow(&mut it.spec);
        });
    }
    Ok(())
}
