//! Types and lists that the generated cases don't reach.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::atomic::{AtomicU32, Ordering};

use retry_merge::Part;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::write;

/// What `change` stores, or the refusal. A cached copy must give the same.
fn stores<Body>(stored: &Value, change: impl Fn(&mut Body)) -> Result<Value, String>
where
    Body: Serialize + DeserializeOwned,
{
    let [read, cached] = [false, true].map(|it| write(stored, Part::Object, it, &change).result);
    assert_eq!(read, cached);
    read
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Host {
    host: String,
}

fn host(name: &str) -> Host {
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
fn a_default_that_differs_in_each_parse_is_neither_a_change_nor_a_refusal() {
    #[derive(Serialize, Deserialize)]
    struct Task {
        host: String,
        #[serde(default = "next")]
        serial: u32,
    }
    fn next() -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(100);
        LAST.fetch_add(1, Ordering::Relaxed)
    }
    let [a, b, c] =
        [json!({"host": "a", "x": 1}), json!({"host": "b", "serial": 1}), json!({"host": "c"})];
    let stored = json!([a, b, c]);
    assert_eq!(stores(&stored, |_: &mut Vec<Task>| {}), Ok(stored.clone()));
    assert_eq!(stores(&stored, |it: &mut Vec<Task>| it.reverse()), Ok(json!([c, b, a])));
    let set = json!([{"host": "a", "x": 1, "serial": 7}, b, c]);
    assert_eq!(stores(&stored, |it: &mut Vec<Task>| it[0].serial = 7), Ok(set));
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

#[test]
fn a_parser_that_panics_on_a_sample_does_not_end_the_write() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "String", into = "String")]
    struct Seconds(u8);

    impl From<String> for Seconds {
        fn from(text: String) -> Self {
            Self(text.trim_end_matches('s').parse().unwrap())
        }
    }
    impl From<Seconds> for String {
        fn from(seconds: Seconds) -> Self {
            format!("{}s", seconds.0)
        }
    }
    let set = |it: &mut Vec<Seconds>| *it = vec![Seconds(1), Seconds(2)];
    assert_eq!(stores(&json!(["5"]), set), Ok(json!(["1s", "2s"])));
}

#[test]
fn a_value_that_the_type_writes_in_another_form_is_refused_only_with_unknown_fields() {
    #[derive(Serialize, Deserialize)]
    #[serde(from = "OneOrMany")]
    struct Hosts(Vec<Host>);

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum OneOrMany {
        Many(Vec<Host>),
        One(Host),
    }
    impl From<OneOrMany> for Hosts {
        fn from(stored: OneOrMany) -> Self {
            match stored {
                OneOrMany::Many(hosts) => Self(hosts),
                OneOrMany::One(host) => Self(vec![host]),
            }
        }
    }
    let push = |it: &mut Hosts| it.0.push(host("b"));
    assert_eq!(stores(&json!({"host": "a"}), push), Ok(json!([{"host": "a"}, {"host": "b"}])));
    let refusal = stores(&json!({"host": "a", "tls": true}), push).unwrap_err();
    assert!(refusal.contains(".spec in another form") && refusal.contains("`tls`"), "{refusal}");
}

#[test]
fn none_in_a_map_removes_the_key() {
    let clear = |it: &mut BTreeMap<String, Option<u8>>| _ = it.insert("a".into(), None);
    assert_eq!(stores(&json!({"a": 1, "b": null}), clear), Ok(json!({"b": null})));
}
