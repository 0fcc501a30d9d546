//! A sample of `retry-merge`'s generated cases, through the helpers and a server.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, ensure};
use kube::api::{Patch, PatchParams, PostParams};
use retry_runtime::{Policy, retrying};
use serde_json::{Value, from_value, json};
use test_cluster::Cluster;

use crate::model::holders::{Holder, Nested};
use crate::model::{Body, Case, items, seeds};
use crate::thing::{self, Thing};

/// What is wrong with one case's write, if anything.
async fn fault<H: Holder>(cluster: &Cluster, name: &str, seed: u64) -> Result<Option<String>> {
    let (case, raw, tap) = (Case::new::<H>(seed), cluster.api::<Thing>(), cluster.tap());
    raw.create(&PostParams::default(), &thing::new(name, case.stored.clone())).await?;
    // A merge patch would drop the `null`s.
    let add = json!([{"op": "add", "path": "/status", "value": case.stored}]);
    let add = Patch::Json::<()>(from_value(add)?);
    let first = raw.patch_status(name, &PatchParams::default(), &add).await?;

    let api = tap.api::<Thing<Body<H>, Body<H>>>();
    let helper = retrying!(api, Policy::DEFAULT);
    let helper = if case.is_cached { helper.cached(&from_value(json!(first))?) } else { helper };
    let helper = case.meaning.into_iter().fold(helper, retry_runtime::Retrying::match_items);
    let outcome = if case.is_status {
        helper
            .modify_status(name, |live| live.status.iter_mut().for_each(|it| case.apply(it)))
            .await
    } else {
        helper.modify(name, |live| case.apply(&mut live.spec)).await
    };

    let last = raw.get(name).await?;
    let is_changed = (&last.spec, &last.status) != (&first.spec, &first.status);
    let status = last.status.unwrap_or(Value::Null);
    let (written, other) = if case.is_status { (status, last.spec) } else { (last.spec, status) };
    if other != case.stored
        || outcome.as_ref().is_ok_and(retry_runtime::Outcome::is_changed) != is_changed
    {
        return Ok(Some(format!("{outcome:?} for {case:?}")));
    }
    let result = outcome.map(|_| written).map_err(|error| error.to_string());
    Ok(case.judge::<H>(result, tap.log().len()).err())
}

#[tokio::test]
async fn an_edit_stores_the_full_items_or_is_refused_as_the_rules_allow() -> Result<()> {
    let (cluster, mut faults, mut count) = (thing::cluster().await?, Vec::new(), 0);
    macro_rules! run {
        ($($holder:ty,)*) => {$(
            for seed in seeds(15) {
                count += 1;
                faults.extend(
                    Box::pin(fault::<$holder>(&cluster, &format!("a{count}"), seed)).await?,
                );
            }
        )*};
    }
    // Each item once and each holder twice, since the helpers are compiled anew for each type.
    run! {
        Vec<items::Named>,
        Vec<items::Counts>,
        BTreeSet<items::External>,
        BTreeSet<items::Defaulted>,
        HashSet<items::Address>,
        HashSet<items::Flattened>,
        BTreeMap<String, items::Internal>,
        BTreeMap<String, items::Untagged>,
        Nested<items::Aliased>,
        Nested<items::Adjacent>,
    }
    ensure!(faults.is_empty(), "{} of {count} are wrong:\n\n{}", faults.len(), faults.join("\n\n"));
    Ok(())
}
