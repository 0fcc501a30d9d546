//! Types that write a value in another form, or under another key, than is stored.

use std::collections::BTreeMap;
use std::net::IpAddr;

use retry_merge::Part;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::lists::{Host, host};
use crate::server::{stores, write};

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
fn none_in_a_map_is_stored_as_null() {
    let clear = |it: &mut BTreeMap<String, Option<u8>>| _ = it.insert("a".into(), None);
    assert_eq!(stores(&json!({"a": 1, "b": null}), clear), Ok(json!({"a": null, "b": null})));
}

#[test]
fn a_value_has_its_nulls_stored_and_a_struct_beside_it_has_not() {
    #[derive(Serialize, Deserialize)]
    struct Release {
        values: Option<Value>,
        note: Option<String>,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    let values = json!({"a": null, "b": {"c": null}, "d": [{"e": null}]});
    let new = || {
        let rest = [("other".into(), Value::Null)].into();
        Release { values: Some(values.clone()), note: None, rest }
    };
    let made = json!({"values": values, "other": null});
    assert_eq!(stores(&json!({"note": "a"}), |it| *it = new()), Ok(made.clone()));
    assert_eq!(stores(&json!([]), |it: &mut Vec<_>| it.push(new())), Ok(json!([made])));
}

#[test]
fn none_in_a_map_that_is_aliased_and_skipped_when_empty_is_stored_as_null() {
    #[derive(Serialize, Deserialize)]
    struct Spec {
        #[serde(alias = "old", default, skip_serializing_if = "BTreeMap::is_empty")]
        limits: BTreeMap<String, Option<u8>>,
    }
    let clear = |it: &mut Spec| _ = it.limits.insert("a".into(), None);
    assert_eq!(stores(&json!({"old": {"a": 1}}), clear), Ok(json!({"old": {"a": null}})));
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Target {
    Name(String),
    Ports(Vec<u8>),
    Many(Vec<Host>),
    One(Host),
}

#[test]
fn a_value_that_the_closure_puts_in_another_form_is_refused_with_unknown_fields() {
    let one = json!({"host": "a", "tls": true});
    for result in [
        stores(&one, |it| *it = Target::Many(vec![host("a"), host("b")])),
        stores(&one, |it| *it = Target::Many(vec![host("b")])),
        stores(&one, |it| *it = Target::Name("a".into())),
        stores(&json!([one, {"host": "b"}]), |it| *it = Target::One(host("a"))),
    ] {
        assert!(result.as_ref().is_err_and(|it| it.contains("write `tls`")), "{result:?}");
    }
    let known = stores(&json!({"host": "a"}), |it| *it = Target::Many(vec![host("a")]));
    assert_eq!(known, Ok(json!([{"host": "a"}])));
}

#[test]
fn a_value_goes_with_its_unknown_fields_if_an_unrelated_kind_replaces_it() {
    let one = json!({"host": "a", "tls": true});
    assert_eq!(stores(&one, |it| *it = Target::Ports(vec![80])), Ok(json!([80])));
    assert_eq!(stores(&one, |it| *it = Target::Name("b".into())), Ok(json!("b")));
}

#[test]
fn a_stored_form_that_the_type_shortens_is_refused_with_its_unknown_fields_named() {
    #[derive(Serialize, Deserialize)]
    #[serde(from = "Target")]
    struct Short(Target);

    impl From<Target> for Short {
        fn from(stored: Target) -> Self {
            Self(match stored {
                Target::Many(mut hosts) if hosts.len() == 1 => Target::One(hosts.remove(0)),
                Target::One(one) if one.host.len() > 1 => Target::Name(one.host),
                other => other,
            })
        }
    }
    let list = json!([{"host": "a", "tls": true}]);
    for result in [
        stores(&list, |it: &mut Short| it.0 = Target::One(host("b"))),
        stores(&list, |it: &mut Short| it.0 = Target::Many(vec![host("a"), host("b")])),
        stores(&json!({"host": "aa", "tls": 1}), |it: &mut Short| it.0 = Target::Name("b".into())),
    ] {
        assert!(result.as_ref().is_err_and(|it| it.contains("write `tls`")), "{result:?}");
    }
}

#[test]
fn a_maps_key_keeps_its_stored_spelling() {
    type Peers = BTreeMap<IpAddr, Option<Host>>;
    let set = |stored: &Value, value: Option<Host>| {
        stores(stored, |it: &mut Peers| drop(it.insert("fd00::1".parse().unwrap(), value.clone())))
    };
    let with = |value| json!({"FD00::1": value, "FD00::2": {"host": "c"}});
    let stored = with(json!({"host": "a", "x": 1}));
    assert_eq!(set(&stored, Some(host("b"))), Ok(with(json!({"host": "b", "x": 1}))));
    assert_eq!(set(&stored, None), Ok(with(Value::Null)));
    assert_eq!(stores(&stored, Peers::clear), Ok(json!({})));
    assert_eq!(write(&stored, Part::Status, false, |_: &mut Peers| {}).result, Ok(stored));

    let fill = |it: &mut Peers| it.values_mut().for_each(|it| _ = it.get_or_insert(host("b")));
    assert_eq!(stores(&with(Value::Null), fill), Ok(with(json!({"host": "b"}))));
}

#[test]
fn a_key_that_is_stored_in_two_spellings_is_removed_in_both_and_never_changed_in_vain() {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Role {
        #[serde(alias = "master")]
        Primary,
    }
    let twice = json!({"FD00::1": {"host": "a"}, "fd00::1": {"host": "b"}});
    assert_eq!(stores(&twice, BTreeMap::<IpAddr, Host>::clear), Ok(json!({})));

    let twice = json!({"Primary": {"host": "a"}, "master": {"host": "a"}});
    let set = |it: &mut BTreeMap<Role, Host>| drop(it.insert(Role::Primary, host("b")));
    assert!(stores(&twice, set).unwrap_err().contains("wouldn't read .spec.Primary.host back"));
}

#[test]
fn a_cached_copy_changes_a_large_map_in_one_request_if_its_keys_have_one_spelling() {
    fn requests<Key: Ord + Serialize + DeserializeOwned>() -> usize {
        let stored = (0..200).map(|it| (it.to_string(), json!({"host": "a"}))).collect();
        let change = |it: &mut BTreeMap<Key, Host>| {
            it.pop_first();
            *it.last_entry().unwrap().get_mut() = host("b");
        };
        write(&stored, Part::Object, true, change).requests
    }
    assert_eq!([requests::<String>(), requests::<u8>()], [1, 1]);
}
