//! Lists that the generated cases don't reach.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::stores;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Host {
    pub host: String,
}

pub(crate) fn host(name: &str) -> Host {
    Host { host: name.into() }
}

#[test]
fn items_that_a_set_reads_as_one_stay_or_go_together() {
    let [a, twin, b] = [("a", 1), ("a", 2), ("b", 3)].map(|it| json!({"host": it.0, "x": it.1}));
    let stored = json!([a, b, twin]);
    let without = |name| stores(&stored, |it: &mut BTreeSet<Host>| _ = it.remove(&host(name)));
    assert_eq!(without("a"), Ok(json!([b])));
    assert_eq!(without("b"), Ok(json!([a, twin])));
}

#[test]
fn one_of_two_twins_can_be_removed_if_they_are_stored_alike() {
    let twin = json!({"host": "a", "x": 1});
    assert_eq!(
        stores(&json!([twin, twin]), |it: &mut Vec<Host>| drop(it.pop())),
        Ok(json!([twin]))
    );
}

#[test]
fn an_equal_hash_set_in_an_item_stays_as_stored() {
    #[derive(Serialize, Deserialize)]
    struct Rule {
        verbs: HashSet<u8>,
    }
    let [a, b] = [json!({"verbs": [3, 1, 2], "x": 1}), json!({"verbs": [5, 4], "x": 2})];
    let rebuild = |rules: &mut Vec<Rule>| {
        *rules = vec![Rule { verbs: [4, 5].into() }, Rule { verbs: [1, 2, 3].into() }];
    };
    for _ in 0..50 {
        assert_eq!(stores(&json!([a, b]), rebuild), Ok(json!([b, a])));
    }
}

#[test]
fn a_tuples_items_keep_their_unknown_fields() {
    let with = |name| json!([1, {"host": name, "x": 1}, [true]]);
    assert_eq!(
        stores(&with("a"), |it: &mut (u8, Host, Vec<bool>)| it.1 = host("b")),
        Ok(with("b"))
    );
}

#[derive(Serialize, Deserialize)]
struct Mount {
    name: String,
    path: String,
}

fn mounts<const N: usize>(all: [(&str, &str); N]) -> Value {
    all.iter().zip(1..).map(|(it, x)| json!({"name": it.0, "path": it.1, "x": x})).collect()
}

pub fn is_unclear(result: &Result<Value, String>) -> bool {
    result.as_ref().is_err_and(|why| why.contains("unclear which"))
}

#[test]
fn where_items_share_a_name_a_new_name_may_be_a_rename_or_another_item() {
    let stored = mounts([("data", "/a"), ("data", "/b"), ("logs", "/c")]);
    for index in 0..3 {
        let result = stores(&stored, |it: &mut Vec<Mount>| it[index].name = "tmp".into());
        assert!(is_unclear(&result), "{result:?}");
    }
    let moved = stores(&stored, |it: &mut Vec<Mount>| it[0].path = "/d".into());
    assert_eq!(moved, Ok(mounts([("data", "/d"), ("data", "/b"), ("logs", "/c")])));
}

#[test]
fn a_name_that_items_share_does_not_let_their_keys_overrule_the_other_names() {
    #[derive(Serialize, Deserialize)]
    struct Source {
        name: String,
        key: String,
    }
    let with = |api, tls| -> Value {
        let all = [("db", "user"), ("db", "password"), ("api", api), ("tls", tls)];
        all.iter().zip(1..).map(|(it, x)| json!({"name": it.0, "key": it.1, "x": x})).collect()
    };
    let set = |api: &str, tls: &str| {
        stores(&with("a", "b"), |it: &mut Vec<Source>| {
            (it[2].key, it[3].key) = (api.into(), tls.into());
        })
    };
    assert_eq!(set("c", "b"), Ok(with("c", "b")));
    assert!(is_unclear(&set("b", "a")), "{:?}", set("b", "a"));
}

#[test]
fn the_other_names_in_such_a_list_count_unless_a_value_contradicts_them() {
    let stored = mounts([("data", "/a"), ("data", "/b"), ("logs", "/c"), ("tmp", "/d")]);
    let move_two = |it: &mut Vec<Mount>| (it[2].path, it[3].path) = ("/e".into(), "/f".into());
    let moved = mounts([("data", "/a"), ("data", "/b"), ("logs", "/e"), ("tmp", "/f")]);
    assert_eq!(stores(&stored, move_two), Ok(moved));
    let trade = |it: &mut Vec<Mount>| (it[0].name, it[2].name) = ("logs".into(), "data".into());
    assert!(is_unclear(&stores(&stored, trade)));
}

/// A map that is stored as a list of pairs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<(Key, Host)>", into = "Vec<(Key, Host)>")]
struct Pairs<Key: Clone + Ord>(BTreeMap<Key, Host>);

impl<Key: Clone + Ord> From<Vec<(Key, Host)>> for Pairs<Key> {
    fn from(pairs: Vec<(Key, Host)>) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl<Key: Clone + Ord> From<Pairs<Key>> for Vec<(Key, Host)> {
    fn from(pairs: Pairs<Key>) -> Self {
        pairs.0.into_iter().collect()
    }
}

#[test]
fn a_map_that_is_stored_as_pairs_goes_by_its_keys() {
    let with = |name| json!([["a", {"host": name, "x": 1}], ["b", {"host": "b", "x": 2}]]);
    let set = |it: &mut Pairs<String>| drop(it.0.insert("a".into(), host("new")));
    assert_eq!(stores(&with("old"), set), Ok(with("new")));

    let pass_on = |it: &mut Pairs<u8>| it.0.extend([(1, host("b")), (2, host("a"))]);
    let result = stores(&json!([[1, {"host": "a", "x": 1}]]), pass_on);
    assert!(is_unclear(&result), "{result:?}");
}

#[test]
fn an_item_that_a_later_one_hides_stays_before_it() {
    let [a, hidden, b] =
        [(1, "a"), (2, "hidden"), (2, "b")].map(|it| json!([it.0, {"host": it.1}]));
    let stored = json!([a, hidden, b]);
    let without = |key| stores(&stored, |it: &mut Pairs<u8>| drop(it.0.remove(&key)));
    assert_eq!(without(1), Ok(json!([hidden, b])));
    assert!(without(2).unwrap_err().contains("wouldn't read .spec back"));
}
