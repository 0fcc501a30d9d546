//! How `modify`'s time and memory grow with the object, beside `get` then `replace`.
//! The server is a mock that answers at once, so all that is measured is the client's.
//!
//!     cargo bench -p benches --bench merge

#![allow(clippy::cast_precision_loss)]

use std::time::Instant;

use k8s_openapi::api::core::v1::{EnvVar, Pod};
use kube::api::{Api, PostParams};
use retry_runtime::{Policy, retrying};
use serde_json::{Value, json};
use test_cluster::replies::{self, Reply};

type Change = fn(&mut Vec<EnvVar>);

const CHANGES: [(&str, Change); 2] = [
    ("Change one item", |list| list[50].value = None),
    ("Change all, and reverse", |list| {
        for item in &mut *list {
            item.value.get_or_insert_default().push('!');
        }
        list.reverse();
    }),
];

/// A pod with one long list, whose items each hold a field that `Pod` doesn't know.
fn stored(items: usize, padding: usize) -> String {
    let item = |index| json!({"name": format!("V{index}"), "value": "x".repeat(padding), "new": 1});
    let env: Value = (0..items).map(item).collect();
    let metadata = json!({"name": "a", "resourceVersion": "1"});
    json!({"metadata": metadata, "spec": {"containers": [{"name": "a", "env": env}]}}).to_string()
}

fn list(pod: &mut Pod) -> &mut Vec<EnvVar> {
    pod.spec.get_or_insert_default().containers[0].env.get_or_insert_default()
}

/// The best time of 15 in seconds, and the peak of the heap in bytes.
fn measure(run: impl Fn()) -> (f64, f64) {
    let time = |_| {
        let started = Instant::now();
        run();
        started.elapsed()
    };
    let best = (0..15).map(time).min().unwrap_or_default();
    (best.as_secs_f64(), allocation_counter::measure(&run).bytes_max as f64)
}

fn main() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    println!(
        "| | Items | Object | Time | Per item | × get then replace | Peak heap, × the object |"
    );
    for (label, change) in CHANGES {
        for (items, padding) in [(100, 8), (1000, 8), (10_000, 8), (10_000, 114)] {
            let body = stored(items, padding);
            let size = body.len() as f64;
            let reply = Reply { name: String::new(), class: String::new(), http: 200, body };
            let api = Api::<Pod>::default_namespaced(replies::client(&reply));

            let (by_hand, _) = measure(|| {
                let mut pod = runtime.block_on(api.get("a")).unwrap();
                change(list(&mut pod));
                runtime.block_on(api.replace("a", &PostParams::default(), &pod)).unwrap();
            });
            let (time, heap) = measure(|| {
                let helper = retrying!(api, Policy::DEFAULT);
                runtime.block_on(helper.modify("a", |pod| change(list(pod)))).unwrap();
            });
            println!(
                "| {label} | {items} | {:.0} kB | {:.1} ms | {:.1} µs | {:.1} | {:.0} |",
                size / 1e3,
                time * 1e3,
                time * 1e6 / items as f64,
                time / by_hand,
                heap / size,
            );
        }
    }
    Ok(())
}
