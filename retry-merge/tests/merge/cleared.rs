//! A cached copy from which a reflector has cleared a part.

use std::collections::BTreeMap;

use retry_merge::{Part, cached, json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_slice, from_value, json};

use crate::server::apply;

#[derive(Serialize, Deserialize)]
struct Object<Spec> {
    metadata: Value,
    spec: Spec,
}

/// Whether a label is written with no read, from a copy of `stored` that `clear` changed.
fn is_trusted<K: Serialize + DeserializeOwned>(mut stored: Value, clear: impl Fn(&mut K)) -> bool {
    stored["metadata"] = json!({"resourceVersion": "1"});
    let mut copy = from_value(stored.clone()).unwrap();
    clear(&mut copy);
    let before = json::of(&copy).unwrap();
    let mut after = before.clone();
    after["metadata"]["labels"] = json!({"k": "v"});
    cached::patch::<K>(&before, &after, Part::Object).is_some_and(|patch| {
        let kind = patch.content_type();
        apply(stored, kind, from_slice(&patch.into_body()).unwrap()).is_some()
    })
}

/// Checks that a label is written from a full copy of `stored`, and not from one that `clear` changed.
fn is_noticed<K: Serialize + DeserializeOwned>(stored: Value, clear: impl Fn(&mut K)) {
    assert!(is_trusted::<K>(stored.clone(), |_| {}), "a full copy costs a read");
    assert!(!is_trusted(stored, clear), "the cleared copy was trusted");
}

#[derive(Default, Serialize, Deserialize)]
struct Lock {
    locked: bool,
    holders: Option<u8>,
}

#[test]
fn a_struct_that_was_set_to_its_default() {
    let clear = |it: &mut Object<Lock>| it.spec = Lock::default();
    is_noticed(json!({"spec": {"locked": true, "x": 1}}), clear);
    is_noticed(json!({"spec": {"locked": false, "holders": 1}}), clear);
}

#[test]
fn a_struct_whose_default_is_not_all_zeros() {
    #[derive(Serialize, Deserialize)]
    struct Required {
        phase: String,
        users: u8,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(default)]
    struct Optional {
        days: u8,
    }
    impl Default for Optional {
        fn default() -> Self {
            Self { days: 90 }
        }
    }
    let pending = |it: &mut Object<_>| it.spec = Required { phase: "Pending".into(), users: 0 };
    is_noticed(json!({"spec": {"phase": "Running", "users": 3}}), pending);
    is_noticed(json!({"spec": {"days": 7}}), |it: &mut Object<_>| it.spec = Optional::default());
}

#[test]
fn a_stored_variant_that_the_type_skips_costs_no_read() {
    #[derive(Serialize, Deserialize)]
    enum Level {
        Info,
    }
    #[derive(Serialize, Deserialize)]
    struct Logged {
        #[serde(skip_serializing)]
        #[allow(dead_code, reason = "it stands for a default that is skipped")]
        level: Option<Level>,
        users: Vec<u8>,
    }
    let stored = json!({"spec": {"level": "Info", "users": [1]}});
    is_noticed(stored, |it: &mut Object<Logged>| it.spec.users.clear());
}

#[test]
fn a_list_beside_a_flattened_field() {
    #[derive(Serialize, Deserialize)]
    struct Pool {
        #[serde(flatten)]
        lock: Lock,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        users: Vec<String>,
    }
    let stored = json!({"spec": {"locked": true, "users": ["a"]}});
    is_noticed(stored, |it: &mut Object<Pool>| it.spec.users.clear());
}

#[test]
fn a_map_deep_in_the_spec() {
    #[derive(Serialize, Deserialize)]
    struct Inner<T> {
        name: String,
        inner: T,
    }
    let stored = json!({"spec": {"name": "a", "x": 1, "inner": {"name": "b", "inner": {"k": 1}}}});
    is_noticed(stored, |it: &mut Object<Inner<Inner<BTreeMap<String, u8>>>>| {
        it.spec.inner.inner.clear();
    });
}

#[test]
fn the_data_of_a_dynamic_object() {
    #[derive(Serialize, Deserialize)]
    struct Dynamic {
        metadata: Value,
        #[serde(flatten)]
        data: BTreeMap<String, Value>,
    }
    is_noticed(json!({"kind": "K", "rules": [1]}), |it: &mut Dynamic| {
        it.data.remove("rules");
    });
    let stored = json!({"kind": "K", "subjects": [{"a": [1]}], "status": {"a": [1], "b": 1}});
    for path in ["/subjects", "/subjects/0/a", "/status", "/status/a"] {
        let (parent, key) = path.rsplit_once('/').unwrap();
        is_noticed(stored.clone(), |it: &mut Dynamic| {
            let mut copy = json!(it);
            copy.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key);
            *it = from_value(copy).unwrap();
        });
    }
}

#[test]
fn a_usual_part_of_an_object_with_a_flattened_field() {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Parts {
        metadata: Value,
        #[serde(flatten)]
        lock: Lock,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<Lock>,
        #[serde(skip_serializing_if = "Option::is_none")]
        binary_data: Option<BTreeMap<String, String>>,
    }
    let stored = json!({"locked": true, "status": {"locked": true}, "binaryData": {"k": "dg=="}});
    is_noticed(stored.clone(), |it: &mut Parts| it.status = None);
    is_noticed(stored, |it: &mut Parts| it.binary_data = None);
}

#[test]
fn a_part_of_a_value() {
    let stored = json!({"spec": {"notes": "n".repeat(2000), "template": {"a": [1], "b": null}}});
    is_noticed(stored, |it: &mut Object<Value>| {
        it.spec["template"].as_object_mut().unwrap().remove("a");
    });
}

#[test]
fn a_list_beside_a_map_that_takes_the_other_fields() {
    #[derive(Serialize, Deserialize)]
    struct Pool<T> {
        size: u8,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        users: Vec<String>,
        #[serde(flatten)]
        others: BTreeMap<String, T>,
    }
    let stored = json!({"spec": {"backup": 1, "size": 1, "users": ["a"]}});
    is_noticed(stored.clone(), |it: &mut Object<Pool<Value>>| it.spec.users.clear());
    is_noticed(stored, |it: &mut Object<Pool<u8>>| it.spec.users.clear());
}

#[test]
fn an_entry_of_a_small_map() {
    let stored = json!({"spec": {"a": "1", "b": "2".repeat(2000)}});
    is_noticed(
        json!({"spec": {"a": "1", "b": "2"}}),
        |it: &mut Object<BTreeMap<String, String>>| {
            it.spec.insert("b".into(), String::new());
        },
    );
    is_noticed(stored, |it: &mut Object<BTreeMap<String, String>>| drop(it.spec.remove("b")));
}

#[test]
fn a_large_map_only_if_it_was_emptied() {
    type Texts = Object<BTreeMap<String, String>>;
    let stored = json!({"spec": {"a": "1", "b": "2".repeat(2000)}});
    is_noticed(stored.clone(), |it: &mut Texts| it.spec.clear());
    assert!(is_trusted(stored, |it: &mut Texts| drop(it.spec.remove("a"))));
}

#[test]
fn a_full_copy_costs_a_read_where_the_check_cannot_pass() {
    #[derive(Serialize, Deserialize)]
    struct Noted {
        #[serde(flatten)]
        lock: Lock,
        notes: String,
    }
    let noted = |bytes| json!({"spec": {"locked": true, "notes": "n".repeat(bytes)}});
    assert!(is_trusted::<Object<Value>>(noted(16_000), |_| {}));
    assert!(!is_trusted::<Object<Value>>(noted(17_000), |_| {}));
    assert!(!is_trusted::<Object<Value>>(json!({"spec": {"a": [null]}}), |_| {}));

    assert!(is_trusted::<Value>(json!({"kind": "K", "a": 1}), |_| {}));
    assert!(!is_trusted::<Value>(json!({"a": 1}), |_| {}));

    let unknown = json!({"spec": {"locked": true, "notes": "n", "x": 1}});
    assert!(is_trusted::<Object<Noted>>(noted(1), |_| {}));
    assert!(!is_trusted::<Object<Noted>>(noted(2000), |_| {}));
    assert!(!is_trusted::<Object<Noted>>(unknown, |_| {}));
}
