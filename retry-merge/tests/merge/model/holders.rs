//! The collections that hold the items.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::items::Item;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    List,
    Set,
    Map,
}

pub trait Holder: Clone + Debug + PartialEq + Serialize + DeserializeOwned {
    type Item: Item;
    const SORT: Sort;
    /// The JSON pointer from the collection to the items.
    const LIST: &str = "";

    /// The JSON of a collection of `items`, each with its key.
    fn stored(items: impl Iterator<Item = (u32, Value)>) -> Value {
        items.map(|it| it.1).collect()
    }
}

impl<T: Item> Holder for Vec<T> {
    type Item = T;
    const SORT: Sort = Sort::List;
}

impl<T: Item> Holder for BTreeSet<T> {
    type Item = T;
    const SORT: Sort = Sort::Set;
}

impl<T: Item> Holder for HashSet<T> {
    type Item = T;
    const SORT: Sort = Sort::Set;
}

impl<T: Item> Holder for BTreeMap<String, T> {
    type Item = T;
    const SORT: Sort = Sort::Map;

    fn stored(items: impl Iterator<Item = (u32, Value)>) -> Value {
        items.map(|(id, item)| (format!("a/{id}~&"), item)).collect()
    }
}

/// A list in an item of a tuple, so that a sample has ancestors that can't all be cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nested<T>((String, Vec<Group<T>>));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Group<T> {
    name: String,
    #[serde(alias = "entries")]
    members: Vec<T>,
}

impl<T: Item> Holder for Nested<T> {
    type Item = T;
    const SORT: Sort = Sort::List;
    const LIST: &str = "/1/1/entries";

    fn stored(items: impl Iterator<Item = (u32, Value)>) -> Value {
        let own = json!({"name": "own", "entries": Vec::<T>::stored(items), "x": 1});
        json!(["groups", [{"name": "other", "members": [], "x": 2}, own]])
    }
}
