//! Lists that the generated cases don't reach.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use retry_merge::Items;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::{stores, stores_as};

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
fn a_name_that_two_items_share_identifies_none() {
    let with = |path| mounts([("data", "/a"), ("data", "/b"), ("logs", path)]);
    let change = |it: &mut Vec<Mount>| it[2].path = "/d".into();
    assert!(is_unclear(&stores(&with("/c"), change)));
    assert_eq!(stores_as(Items::InPlace, &with("/c"), change), Ok(with("/d")));
}

#[derive(Serialize, Deserialize)]
struct Selector {
    name: String,
    key: String,
}

/// Two of them share a name, so their keys identify them all.
fn selectors(last: [(&str, &str); 2]) -> Value {
    let all = [("db", "user"), ("db", "password")].into_iter().chain(last);
    all.zip(1..).map(|(it, x)| json!({"name": it.0, "key": it.1, "x": x})).collect()
}

#[test]
fn a_key_that_passes_from_one_name_to_another_takes_no_unknown_fields_along() {
    let stored = selectors([("api", "a"), ("tls", "b")]);
    for (api, tls) in [("b", "a"), ("b", "c"), ("c", "a")] {
        let set = |it: &mut Vec<Selector>| (it[2].key, it[3].key) = (api.into(), tls.into());
        assert!(is_unclear(&stores(&stored, set)), "{:?}", stores(&stored, set));
        let in_place = selectors([("api", api), ("tls", tls)]);
        assert_eq!(stores_as(Items::InPlace, &stored, set), Ok(in_place));
    }
    let take_over = |it: &mut Vec<Selector>| it[2].key = it.remove(2).key;
    assert!(is_unclear(&stores(&stored, take_over)), "{:?}", stores(&stored, take_over));
}

#[test]
fn a_key_identifies_a_renamed_item_only_in_its_place() {
    let stored = selectors([("api", "a"), ("tls", "b")]);
    let trade = |it: &mut Vec<Selector>| (it[2].name, it[3].name) = ("tls".into(), "api".into());
    assert_eq!(stores(&stored, trade), Ok(selectors([("tls", "a"), ("api", "b")])));

    let renew = |it: &mut Vec<Selector>| {
        let key = it.remove(0).key;
        it.push(Selector { name: "web".into(), key });
    };
    assert!(is_unclear(&stores(&stored, renew)), "{:?}", stores(&stored, renew));
}

#[test]
fn an_item_whose_name_comes_back_with_another_key_was_not_removed() {
    let stored = selectors([("api", "a"), ("tls", "b")]);
    let renew = |at, name: &str| {
        stores(&stored, |it: &mut Vec<Selector>| {
            it.remove(at);
            it.push(Selector { name: name.into(), key: "new".into() });
        })
    };
    assert!(is_unclear(&renew(2, "api")) && is_unclear(&renew(0, "db")), "{:?}", renew(2, "api"));
    let other = json!([stored[0], stored[1], stored[3], {"name": "web", "key": "new"}]);
    assert_eq!(renew(2, "web"), Ok(other));
}

#[test]
fn an_item_was_removed_only_if_no_new_one_takes_its_place() {
    let stored = mounts([("a", "/a"), ("b", "/b")]);
    let new = || Mount { name: "c".into(), path: "/a".into() };
    let elsewhere = stores(&stored, |it: &mut Vec<Mount>| (it.remove(0), it.push(new())).1);
    assert_eq!(elsewhere, Ok(json!([stored[1], {"name": "c", "path": "/a"}])));
    assert!(is_unclear(&stores(&stored, |it: &mut Vec<Mount>| (it.pop(), it.push(new())).1)));

    let rename = |it: &mut BTreeSet<Host>| (it.pop_first(), _ = it.insert(host("z"))).1;
    assert!(is_unclear(&stores(&json!([{"host": "a", "x": 1}, {"host": "b"}]), rename)));
}

#[test]
fn an_item_that_becomes_equal_to_its_neighbour_was_not_removed() {
    let stored = json!([{"host": "a", "x": 1}, {"host": "b"}]);
    assert!(is_unclear(&stores(&stored, |it: &mut Vec<Host>| it[0] = host("b"))));
}

#[test]
fn an_item_that_moves_to_another_list_or_key_is_a_new_one() {
    let (full, bare) = (json!({"host": "a", "x": 1}), json!({"host": "a"}));
    let to_list =
        |it: &mut BTreeMap<u8, Vec<Host>>| *it = [(1, vec![]), (2, it[&1].clone())].into();
    assert_eq!(stores(&json!({"1": [full], "2": []}), to_list), Ok(json!({"1": [], "2": [bare]})));
    let to_key = |it: &mut BTreeMap<u8, Host>| *it = [(2, it[&1].clone())].into();
    assert_eq!(stores(&json!({"1": full}), to_key), Ok(json!({"2": bare})));
}

#[test]
fn the_caller_says_what_a_rename_means() {
    let stored = mounts([("a", "/a"), ("b", "/b")]);
    let rename = |it: &mut Vec<Mount>| it[0].name = "c".into();
    let renamed = mounts([("c", "/a"), ("b", "/b")]);
    assert_eq!(stores_as(Items::InPlace, &stored, rename), Ok(renamed.clone()));
    assert_eq!(stores_as(Items::By("path"), &stored, rename), Ok(renamed));
    let replaced = json!([{"name": "c", "path": "/a"}, stored[1]]);
    assert_eq!(stores_as(Items::By("name"), &stored, rename), Ok(replaced.clone()));
    assert_eq!(stores_as(Items::Equal, &stored, rename), Ok(replaced));
}

#[test]
fn what_the_caller_says_is_only_for_a_list_that_would_be_refused() {
    let stored = mounts([("a", "/a"), ("b", "/b")]);
    let reversed = stores_as(Items::InPlace, &stored, |it: &mut Vec<Mount>| it.reverse());
    assert_eq!(reversed, Ok(json!([stored[1], stored[0]])));

    let unnamed = json!([{"host": "a", "x": 1}, {"host": "b", "x": 2}]);
    let swapped = stores_as(Items::InPlace, &unnamed, |it: &mut Vec<Host>| it.swap(0, 1));
    assert_eq!(swapped, Ok(json!([unnamed[1], unnamed[0]])));
}

#[test]
fn an_item_that_the_caller_says_is_still_there_is_not_taken_for_removed() {
    let stored = json!([{"host": "old", "x": 1}, {"host": "new", "x": 2}]);
    let roll = |it: &mut Vec<Host>| *it = vec![host("new"), host("newer")];
    let rename = |it: &mut Vec<Mount>| (it[0].name = "z".into(), it.reverse()).1;
    let named = mounts([("a", "/a"), ("b", "/b")]);
    let pass_on = |it: &mut Vec<Mount>| (it[0].name, it[1].name) = ("b".into(), "c".into());
    for result in [
        stores_as(Items::InPlace, &stored, roll),
        stores_as(Items::By("path"), &named, rename),
        stores_as(Items::InPlace, &named, pass_on),
        stores_as(Items::By("path"), &named, pass_on),
    ] {
        assert!(result.as_ref().is_err_and(|it| it.contains("one at a time")), "{result:?}");
    }
    assert_eq!(stores_as(Items::Equal, &stored, roll), Ok(json!([stored[1], {"host": "newer"}])));
}

#[test]
fn a_named_item_that_only_moved_shows_that_the_caller_means_another_list() {
    let stored = mounts([("a", "/a"), ("b", "/b")]);
    let roll = |it: &mut Vec<Mount>| {
        it.remove(0);
        it.push(Mount { name: "c".into(), path: "/c".into() });
    };
    let rolled = json!([stored[1], {"name": "c", "path": "/c"}]);
    assert_eq!(stores_as(Items::InPlace, &stored, roll), Ok(rolled));
}

#[test]
fn a_meaning_that_does_not_fit_is_refused_with_the_reason() {
    let stored = mounts([("a", "/a"), ("b", "/a")]);
    let rename = |it: &mut Vec<Mount>| it[0].name = "c".into();
    let shorten = |it: &mut Vec<Mount>| (rename(it), it.truncate(1)).1;
    let set = |it: &mut BTreeSet<Host>| *it = [host("b")].into();
    for (result, why) in [
        (stores_as(Items::InPlace, &stored, shorten), "the list is shorter"),
        (stores_as(Items::InPlace, &json!([{"host": "a", "x": 1}]), set), "a set has no places"),
        (stores_as(Items::By("path"), &stored, rename), "two items share that value"),
        (stores_as(Items::By("mount_path"), &stored, rename), "has no such field"),
    ] {
        assert!(is_unclear(&result) && result.as_ref().unwrap_err().contains(why), "{result:?}");
    }
}

#[test]
fn of_equal_items_the_one_that_kept_its_place_stays() {
    let [a, b, twin] = [("a", 1), ("b", 2), ("a", 3)].map(|it| json!({"host": it.0, "x": it.1}));
    let stored = json!([a, b, twin]);
    let without = |at| stores_as(Items::Equal, &stored, |it: &mut Vec<Host>| drop(it.remove(at)));
    assert_eq!([without(0), without(2)], [Ok(json!([b, twin])), Ok(json!([a, b]))]);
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
fn a_map_that_is_stored_as_pairs_has_no_names() {
    let with = |name| json!([["a", {"host": name, "x": 1}], ["b", {"host": "b", "x": 2}]]);
    let set = |it: &mut Pairs<String>| drop(it.0.insert("a".into(), host("new")));
    assert!(is_unclear(&stores(&with("old"), set)));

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
