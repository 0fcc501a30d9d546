//! Lists that the generated cases don't reach.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::stores;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Host {
    pub host: String,
}

pub fn host(name: &str) -> Host {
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

#[test]
fn a_name_that_items_share_does_not_identify_them() {
    let stored = mounts([("data", "/a"), ("data", "/b"), ("logs", "/c")]);
    let rename =
        |index: usize| stores(&stored, |it: &mut Vec<Mount>| it[index].name = "tmp".into());
    assert_eq!(rename(0), Ok(mounts([("tmp", "/a"), ("data", "/b"), ("logs", "/c")])));
    assert_eq!(rename(2), Ok(mounts([("data", "/a"), ("data", "/b"), ("tmp", "/c")])));
}

#[test]
fn the_other_names_in_such_a_list_count_unless_a_value_contradicts_them() {
    let stored = mounts([("data", "/a"), ("data", "/b"), ("logs", "/c"), ("tmp", "/d")]);
    let move_two = |it: &mut Vec<Mount>| (it[2].path, it[3].path) = ("/e".into(), "/f".into());
    let moved = mounts([("data", "/a"), ("data", "/b"), ("logs", "/e"), ("tmp", "/f")]);
    assert_eq!(stores(&stored, move_two), Ok(moved));
    let trade = |it: &mut Vec<Mount>| (it[0].name, it[2].name) = ("logs".into(), "data".into());
    assert!(stores(&stored, trade).unwrap_err().contains("unclear which"));
}

#[test]
fn a_map_that_is_stored_as_pairs_goes_by_its_keys() {
    type Pair = (String, Port);
    #[derive(Clone, Serialize, Deserialize)]
    struct Port {
        port: u8,
    }
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "Vec<Pair>", into = "Vec<Pair>")]
    struct Ports(BTreeMap<String, Port>);

    impl From<Vec<Pair>> for Ports {
        fn from(pairs: Vec<Pair>) -> Self {
            Self(pairs.into_iter().collect())
        }
    }
    impl From<Ports> for Vec<Pair> {
        fn from(ports: Ports) -> Self {
            ports.0.into_iter().collect()
        }
    }
    let with = |port| json!([["a", {"port": port, "x": 1}], ["b", {"port": 2, "x": 2}]]);
    let set = |it: &mut Ports| drop(it.0.insert("a".into(), Port { port: 9 }));
    assert_eq!(stores(&with(1), set), Ok(with(9)));
}
