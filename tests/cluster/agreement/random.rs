//! The seeded test. `AGREE_SEED` and `AGREE_ROUNDS` widen the search: a round is 500 random requests.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use http::Method;
use serde_json::json;

use super::pair::{Ask, Pair, Side};
use super::requests::{Requests, names};
use super::templates::{self, Kind};
use crate::model::setting;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Gives the first difference, with the object as it was before.
fn round(
    pair: &mut Pair,
    kind: &Kind,
    seed: u64,
    codes: &mut BTreeSet<u16>,
) -> Result<Option<String>> {
    let namespace = &format!("agree-{:08x}", fastrand::u32(..));
    pair.add_namespace(namespace)?;
    let urls = names(namespace).map(|name| format!("{}/{name}", kind.url(namespace)));
    let (mut rng, mut found) = (Rng::with_seed(seed), None);
    for _ in 0..50 {
        let (rng, before) = (rng.fork(), json!(pair.real.objects));
        let ask = |side: &Side| Requests { kind, side, namespace, rng: rng.clone() }.any();
        let request = ask(&pair.real);
        let (code, mut difference) = pair.compare(ask)?;
        codes.insert(code);
        for url in &urls {
            let stored = pair.compare(|_| Ask::get(url))?.1;
            difference = difference.or(stored.map(|it| format!("{request}\n  then {it}")));
        }
        if let Some(difference) = difference {
            found = Some(format!("seed {seed}: {difference}\n  with {before}"));
            break;
        }
    }
    // The real server has few addresses for services.
    for url in urls {
        pair.real.raw(&Ask::patch("merge", &url, json!({"metadata": {"finalizers": null}})))?;
        let now = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
        pair.real.raw(&Ask::new(Method::DELETE, url, now))?;
    }
    Ok(found)
}

#[test]
#[ignore = "needs a real API server to compare with: run it under scripts/with-apiserver"]
fn both_servers_answer_alike_and_store_the_same() -> Result<()> {
    let first = setting("AGREE_SEED", 0);
    let (kinds, crds) =
        (templates::all(), templates::crds().map(|crd| Ask::new(Method::POST, CRDS, crd)));
    let real = Side::real(async || test_cluster::config("admin").await)?;
    for (crd, plural) in crds.iter().zip(["widgets", "blobs"]) {
        assert!([201, 409].contains(&real.raw(crd)?.0));
        while real.raw(&Ask::get(format!("/apis/agree.example.com/v1/{plural}")))?.0 != 200 {
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    let (mut codes, mut differences) = (BTreeSet::new(), Vec::new());
    let mut pair = Pair { real, ours: Side::in_memory()? };
    for seed in first..first + setting("AGREE_ROUNDS", 4) {
        for (kind, index) in kinds.iter().zip(0..) {
            pair.real.forget();
            pair.ours = Side::in_memory()?;
            assert_eq!(pair.ours.raw(&crds[0])?.0, 201);
            let found = round(&mut pair, kind, seed * 100 + index, &mut codes)?;
            differences.extend(found.map(|it| format!("{} {it}", kind.name)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(codes.is_superset(&[200, 201, 400, 404, 409, 415, 422, 500].into()), "{codes:?}");
    Ok(())
}
