//! How much the type is asked to parse, counted in items and not in time.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use retry_merge::Part;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::write;

thread_local! {
    static PARSED: Cell<usize> = const { Cell::new(0) };
}

/// A number that counts its parses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u32")]
struct Counted(u32);

impl From<u32> for Counted {
    fn from(number: u32) -> Self {
        PARSED.set(PARSED.get() + 1);
        Self(number)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Item {
    #[serde(alias = "size")]
    replicas: Counted,
    note: Option<String>,
}

/// How many items were parsed for a write, and whether it was stored.
fn parsed<Body>(stored: &Value, change: impl Fn(&mut Body)) -> (usize, bool)
where
    Body: Serialize + DeserializeOwned,
{
    PARSED.set(0);
    let is_stored = write(stored, Part::Object, false, change).result.is_ok();
    (PARSED.get(), is_stored)
}

/// Checks that four times the items take at most five times the parsing.
fn grows_in_step<Body>(stored: impl Fn(u32) -> Value, change: impl Fn(&mut Body), is_stored: bool)
where
    Body: Serialize + DeserializeOwned,
{
    let [small, large] = [256, 1024].map(|count| parsed(&stored(count), &change));
    assert_eq!((small.1, large.1), (is_stored, is_stored));
    assert!(large.0 <= 5 * small.0, "{small:?}, and then {large:?}");
}

fn item(index: u32) -> Value {
    json!({"size": index, "unknown": index})
}

#[test]
fn an_alias_in_nested_maps() {
    type Maps = BTreeMap<String, BTreeMap<String, Item>>;
    let maps = |count: u32| {
        let keys = || (0..count.isqrt()).map(|it| it.to_string());
        keys().map(|key| (key, keys().map(|key| (key, item(1))).collect::<Value>())).collect()
    };
    let change = |maps: &mut Maps| {
        maps.values_mut().flat_map(BTreeMap::values_mut).for_each(|it| it.replicas.0 += 1);
    };
    grows_in_step(maps, change, true);
}

#[test]
fn a_set_that_is_stored_in_another_order() {
    let stored = |count| (0..count).rev().map(item).collect();
    grows_in_step(stored, |set: &mut BTreeSet<Item>| drop(set.pop_first()), true);
}

#[test]
fn a_list_in_which_every_item_is_in_doubt() {
    let shift = |list: &mut Vec<Item>| list.iter_mut().for_each(|it| it.replicas.0 += 1);
    grows_in_step(|count| (0..count).map(item).collect(), shift, false);
    grows_in_step(|count| (0..count).map(|it| json!({"size": it})).collect(), shift, true);
}

#[test]
fn a_map_that_is_stored_as_pairs() {
    #[derive(Serialize, Deserialize)]
    #[serde(from = "Vec<(String, Item)>")]
    struct Map(BTreeMap<String, Item>);

    impl From<Vec<(String, Item)>> for Map {
        fn from(pairs: Vec<(String, Item)>) -> Self {
            Self(pairs.into_iter().collect())
        }
    }
    // The last pair is the only reason to refuse.
    let known = |index: u32| json!([index.to_string(), {"size": index}]);
    let stored = |count| (0..count).map(known).chain([json!(["last", item(0)])]).collect();
    grows_in_step(stored, |map: &mut Map| drop(map.0.pop_first()), false);
}

#[test]
fn keys_that_the_type_spells_in_another_way() {
    let stored = |count| (0..count).map(|it| (format!("FD00::{it:X}"), item(it))).collect();
    let change = |map: &mut BTreeMap<IpAddr, Item>| {
        for item in map.values_mut() {
            item.replicas.0 += 1;
        }
    };
    grows_in_step(stored, change, true);
}

#[test]
fn a_change_beside_a_list_parses_it_once_more_for_the_gate() {
    #[derive(Serialize, Deserialize)]
    struct Spec {
        items: BTreeSet<Item>,
        paused: bool,
    }
    let stored = json!({"items": (0..100).rev().map(item).collect::<Value>(), "paused": false});
    assert_eq!(parsed(&stored, |it: &mut Spec| it.paused = true), (200, true));
}
