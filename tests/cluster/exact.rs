//! Writes that a merge gets wrong if it guesses: sets, renumbered items, and `null`s that matter.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Debug;

use anyhow::Result;
use retry_runtime::{Policy, retrying};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::stored::{Items, refuses, turns, turns_as};
use crate::thing::{self, Thing};

#[tokio::test]
async fn a_set_loses_the_item_that_was_removed() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Subject {
        User(String),
        Group(String),
    }
    turns(
        json!({"items": [{"Group": "admins"}, {"User": "alice"}]}),
        |it: &mut Items<BTreeSet<Subject>>| _ = it.items.remove(&Subject::User("alice".into())),
        json!({"items": [{"Group": "admins"}]}),
    )
    .await
}

/// Checks that `change` writes nothing to `stored`, as a spec or as a status, from a read or a copy.
async fn leaves<T>(stored: Value, change: impl Fn(&mut T)) -> Result<()>
where
    T: Clone + Debug + Serialize + DeserializeOwned,
{
    let (raw, tap) = thing::stored(stored.clone()).await?;
    let first = thing::set_status(&raw, stored).await?;
    let api = tap.api::<Thing<T, T>>();
    // A `HashSet` is in another order each time.
    for is_cached in [false, true].repeat(5) {
        let (helper, copy) = (retrying!(api, Policy::DEFAULT), api.get("a").await?);
        let helper = if is_cached { helper.cached(&copy) } else { helper };
        helper.modify("a", |live| change(&mut live.spec)).await?;
        helper.modify_status("a", |live| live.status.iter_mut().for_each(&change)).await?;
    }
    assert_eq!(raw.get("a").await?, first);
    assert!(tap.summary().iter().all(|it| it == "GET 200"), "{:?}", tap.summary());
    Ok(())
}

#[tokio::test]
async fn a_set_that_the_closure_left_alone_is_left_as_stored() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    struct Address {
        #[serde(skip_serializing_if = "Option::is_none")]
        ip: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        hostname: Option<String>,
    }
    let stored = json!({"items": [{"ip": "10.0.0.1"}, {"hostname": "a"}]});
    leaves(stored, |_: &mut Items<BTreeSet<Address>>| {}).await
}

#[tokio::test]
async fn an_equal_hash_set_is_no_change() -> Result<()> {
    let assign = |it: &mut Items<HashSet<u8>>| it.items = (0..8).collect();
    leaves(json!({"items": [3, 1, 4, 0, 5, 2, 6, 7]}), assign).await
}

#[tokio::test]
async fn renumbered_items_keep_their_own_unknown_fields() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Backend {
        host: String,
        priority: u8,
    }
    let backend = |host, priority| json!({"host": host, "priority": priority, "tls": host});
    turns_as(
        Some(retry_runtime::Items::By("host")),
        json!({"items": [backend("a", 1), backend("b", 2), backend("c", 3)]}),
        |it: &mut Items<Vec<Backend>>| {
            it.items.remove(0);
            it.items.iter_mut().for_each(|it| it.priority -= 1);
        },
        json!({"items": [backend("b", 1), backend("c", 2)]}),
    )
    .await
}

#[tokio::test]
async fn a_swap_or_two_assignments_is_refused_with_the_list_and_the_field_to_add() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Pool {
        replicas: u8,
    }
    refuses(
        json!({"items": [{"replicas": 3, "zone": "a"}, {"replicas": 0, "zone": "b"}]}),
        |it: &mut Items<Vec<Pool>>| (it.items[0].replicas, it.items[1].replicas) = (0, 3),
        "items of .spec.items hold data that the Rust type doesn't keep, and it is unclear which \
         item became which: make the item's type read and write `zone`",
    )
    .await
}

#[tokio::test]
async fn a_stored_null_is_no_unknown_field() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Rule {
        host: String,
        port: u16,
        note: Option<String>,
    }
    let rule = |host: &str| Rule { host: host.into(), port: 80, note: None };
    turns(
        json!({"items": [{"host": "a", "port": 80, "note": null}]}),
        |it: &mut Items<Vec<Rule>>| it.items = vec![rule("b"), rule("c")],
        json!({"items": [{"host": "b", "port": 80}, {"host": "c", "port": 80}]}),
    )
    .await
}

#[tokio::test]
async fn none_is_stored_as_null_where_absent_reads_as_a_default() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(default = "thing::thirty")]
        ttl: Option<u32>,
        other: Option<u32>,
    }
    let clear = |it: &mut Spec| *it = Spec { ttl: None, other: None };
    turns(json!({"ttl": 5, "other": 5}), clear, json!({"ttl": null})).await?;
    turns(json!({}), clear, json!({"ttl": null})).await
}

#[tokio::test]
async fn a_none_that_the_type_skips_is_removed_and_so_reads_as_its_default() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(default = "thing::thirty", skip_serializing_if = "Option::is_none")]
        ttl: Option<u32>,
    }
    turns(json!({"ttl": 5}), |it: &mut Spec| it.ttl = None, json!({})).await
}

#[tokio::test]
#[ignore = "needs a real API server, for a CRD's schema: run it under scripts/with-apiserver"]
async fn the_schema_has_the_last_word_on_a_none() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        tuning: Tuning,
    }
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    struct Tuning {
        tier: Option<u32>,
        #[serde(default = "thing::thirty")]
        kept: Option<u32>,
        #[serde(default = "thing::thirty")]
        pruned: Option<u32>,
    }
    turns(
        json!({"tuning": {"tier": 5, "kept": 5, "pruned": 5}}),
        |it: &mut Spec| it.tuning = Tuning::default(),
        json!({"tuning": {"tier": 1, "kept": null}}),
    )
    .await
}

#[tokio::test]
async fn a_variant_that_is_a_null_is_stored_as_replace_stores_it() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Mode {
        Fast,
        Slow,
        Limit(Option<u8>),
    }
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        mode: Mode,
    }
    let (fast, slow) = (json!({"Fast": null}), json!({"Slow": null}));
    turns(fast.clone(), |it: &mut Flat| it.mode = Mode::Slow, slow.clone()).await?;
    let unlimit = |it: &mut Items<Mode>| it.items = Mode::Limit(None);
    turns(json!({"items": "Fast"}), unlimit, json!({"items": {"Limit": null}})).await?;
    let reverse = |it: &mut Items<Vec<Flat>>| it.items.reverse();
    turns(json!({"items": [fast, slow]}), reverse, json!({"items": [slow, fast]})).await?;
    let pop = |it: &mut Items<BTreeSet<Flat>>| _ = it.items.pop_first();
    turns(json!({"items": [slow, fast]}), pop, json!({"items": [slow]})).await
}

#[tokio::test]
async fn a_struct_that_the_type_then_skips_keeps_its_unknown_fields() -> Result<()> {
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    struct Limits {
        cpu: Option<u8>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(default, skip_serializing_if = "is_empty")]
        limits: Limits,
    }
    fn is_empty(limits: &Limits) -> bool {
        limits.cpu.is_none()
    }
    let stored = json!({"limits": {"cpu": 1, "gpu": 1}, "x": 1});
    let clear = |it: &mut Spec| it.limits.cpu = None;
    turns(stored, clear, json!({"limits": {"gpu": 1}, "x": 1})).await?;
    turns(json!({"limits": {"cpu": 1}}), clear, json!({})).await
}
