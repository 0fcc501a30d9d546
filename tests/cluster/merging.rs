//! Random objects, types that know part of them, and random changes.
//!
//! Each change is made twice: by the helper through the partial type, and here to the whole JSON,
//! by index. That gives the exact result to expect. `MERGE_SEED` and `MERGE_ROUNDS` widen the search.

use std::collections::BTreeMap;
use std::fmt::Debug;

use anyhow::Result;
use fastrand::Rng;
use kube::api::PostParams;
use retry_runtime::{Policy, retrying};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};
use test_cluster::Cluster;

use crate::model::seeds;
use crate::thing::{self, Thing};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Spec<Item> {
    #[serde(alias = "size")]
    replicas: Option<u32>,
    #[serde(default)]
    limits: Limits,
    items: Vec<Item>,
    slots: BTreeMap<String, Item>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Limits {
    low: u32,
    high: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Named {
    name: String,
    weight: Option<u32>,
    #[serde(default)]
    ready: bool,
    parts: Vec<Self>,
}

/// Only `host` tells these apart, as `match_items` says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nameless {
    host: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    weight: Option<u32>,
    parts: Vec<Self>,
}

/// Makes objects and changes, with a fresh name for each item.
#[derive(Clone)]
struct Maker {
    rng: Rng,
    id_field: &'static str,
    ids: u32,
}

impl Maker {
    fn unknown(&mut self, depth: u8) -> Value {
        match self.rng.u8(..if depth == 0 { 4 } else { 6 }) {
            0 => Value::Null,
            1 => json!(self.rng.f64()),
            2 => json!(self.rng.i64(..)),
            3 => json!(self.rng.bool()),
            4 => json!([{"deep": self.unknown(depth - 1)}]),
            _ => json!({"deep": self.unknown(depth - 1)}),
        }
    }

    /// As the closure makes one: with nothing that the type doesn't know, and its defaults written.
    fn new_item(&mut self) -> Value {
        self.ids += 1;
        let mut item = json!({self.id_field: format!("n{}", self.ids), "parts": []});
        if self.id_field == "name" {
            item["ready"] = false.into();
        }
        item
    }

    fn stored_item(&mut self, depth: u8) -> Value {
        let mut item = self.new_item();
        item["parts"] =
            (0..self.rng.u8(..=2 * depth)).map(|_| self.stored_item(depth - 1)).collect();
        if self.rng.bool() {
            item.as_object_mut().unwrap().remove("ready");
            item["weight"] = if self.rng.bool() { self.weight() } else { Value::Null };
        }
        for key in ["x", "y"] {
            if self.rng.bool() {
                item[key] = self.unknown(2);
            }
        }
        item
    }

    fn weight(&mut self) -> Value {
        json!(self.rng.u32(..3))
    }

    fn stored_spec(&mut self) -> Value {
        let items: Value = (0..self.rng.u8(..6)).map(|_| self.stored_item(1)).collect();
        let slots = json!({"a/b": self.stored_item(0), "c~d": self.stored_item(1)});
        let mut spec = json!({"items": items, "slots": slots, "x": self.unknown(2)});
        spec[["replicas", "size", "unrelated"][self.rng.usize(..3)]] = 1.into();
        if self.rng.bool() {
            spec["limits"] = json!({"low": 1, "high": 2, "x": self.unknown(1)});
        }
        spec
    }

    /// Draws the same numbers for the whole JSON and for its typed view.
    fn change(&mut self, spec: &mut Value) {
        let key = if spec.get("size").is_some() { "size" } else { "replicas" };
        for _ in 0..self.rng.u8(..4) {
            match self.rng.u8(..8) {
                0 => {
                    let value = self.rng.bool().then(|| json!(self.rng.u32(2..9)));
                    set(spec, key, value);
                }
                1 => {
                    spec["limits"]["low"] = self.rng.u32(5..9).into();
                    spec["limits"].as_object_mut().unwrap().entry("high").or_insert(0.into());
                }
                2 => set(&mut spec["slots"], "a/b", None),
                3 => self.change_item(&mut spec["slots"]["c~d"]),
                _ => self.change_list(&mut spec["items"]),
            }
        }
    }

    fn change_list(&mut self, list: &mut Value) {
        let items = list.as_array_mut().unwrap();
        let index = self.rng.usize(..=items.len());
        match self.rng.u8(..4) {
            0 => items.insert(index, self.new_item()),
            1 => self.rng.shuffle(items),
            _ if index == items.len() => {}
            2 => drop(items.remove(index)),
            _ => self.change_item(&mut items[index]),
        }
    }

    fn change_item(&mut self, item: &mut Value) {
        if self.rng.bool() {
            self.change_list(&mut item["parts"]);
        } else {
            item["weight"] = self.weight();
        }
    }
}

fn set(object: &mut Value, key: &str, value: Option<Value>) {
    match value {
        Some(value) => object[key] = value,
        None => drop(object.as_object_mut().unwrap().remove(key)),
    }
}

async fn check<Item>(cluster: &Cluster, id_field: &'static str, seed: u64) -> Result<()>
where
    Item: Clone + Debug + PartialEq + Serialize + DeserializeOwned,
{
    let mut maker = Maker { rng: Rng::with_seed(seed), id_field, ids: 0 };
    let (name, stored) = (&format!("{id_field}-{seed}"), maker.stored_spec());
    let (is_cached, races) = (maker.rng.bool(), maker.rng.u32(..2));
    let mut expected = stored.clone();
    maker.clone().change(&mut expected);

    let (raw, tap) = (cluster.api::<Thing>(), cluster.tap());
    let created = raw.create(&PostParams::default(), &thing::new(name, stored.clone())).await?;
    let api = tap.api::<Thing<Spec<Item>>>();
    let helper = retrying!(api, retry_runtime::policy!(policy = Policy::DEFAULT, base = "0s"));
    let helper = if is_cached { helper.cached(&from_value(json!(created))?) } else { helper };
    let helper = helper.match_items(retry_runtime::Items::By(id_field));
    tap.lose_races(name, races);
    let change = |live: &mut Thing<Spec<Item>>| {
        let mut view = json!(live.spec);
        maker.clone().change(&mut view);
        live.spec = from_value(view)?;
        anyhow::Ok(live.spec.clone())
    };
    let (outcome, made) =
        helper.try_modify(name, change).await.map_err(|it| it.context(name.clone()))?;

    assert_eq!(raw.get(name).await?.spec, expected, "{name}, from {stored}");
    assert_eq!(outcome.is_changed(), expected != stored, "{name}");
    assert_eq!(outcome.into_inner().spec, made, "{name}");
    Ok(())
}

#[tokio::test]
async fn a_write_stores_the_change_and_keeps_the_rest() -> Result<()> {
    let cluster = thing::cluster().await?;
    for seed in seeds(100) {
        tokio::try_join!(
            check::<Named>(&cluster, "name", seed),
            check::<Nameless>(&cluster, "host", seed)
        )?;
    }
    Ok(())
}
