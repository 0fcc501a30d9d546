//! The limits in the docs: what is refused, and what a cached copy must read for.

use std::collections::BTreeMap;
use std::net::IpAddr;

use retry_merge::Part;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::lists::{Host, host, is_unclear};
use crate::server::{stores, write};

#[test]
fn a_string_that_holds_json_with_unknown_fields_is_refused() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "String", into = "String")]
    struct Embedded(Host);

    impl From<String> for Embedded {
        fn from(text: String) -> Self {
            Self(serde_json::from_str(&text).unwrap())
        }
    }
    impl From<Embedded> for String {
        fn from(embedded: Embedded) -> Self {
            json!(embedded.0).to_string()
        }
    }
    let set = |it: &mut Embedded| it.0 = host("b");
    let (full, made) = (json!(r#"{"host":"a","x":1}"#), json!(r#"{"host":"b"}"#));
    assert!(stores(&full, set).unwrap_err().contains("`x`"));
    assert_eq!(stores(&json!(r#"{ "host": "a" }"#), set), Ok(made.clone()));
    assert_eq!(stores(&full, |it: &mut Value| it.clone_from(&made)), Ok(made.clone()));
}

#[test]
fn a_twin_beside_an_item_with_unknown_fields_is_refused() {
    let result = stores(&json!([{"host": "a", "x": 1}]), |it: &mut Vec<Host>| it.push(host("a")));
    assert!(is_unclear(&result), "{result:?}");
}

#[test]
fn what_a_cached_copy_checks_whole_costs_the_read_over_1_kb() {
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Pool { size: u8, note: String },
    }
    #[derive(Serialize, Deserialize)]
    struct Flat {
        size: u8,
        #[serde(flatten)]
        host: Host,
    }
    fn requests<Body>(stored: impl Fn(String) -> Value, change: impl Fn(&mut Body)) -> [usize; 2]
    where
        Body: Serialize + DeserializeOwned,
    {
        [900, 1100].map(|len| write(&stored("a".repeat(len)), Part::Object, true, &change).requests)
    }
    let tagged = |text| json!({"kind": "Pool", "size": 1, "note": text});
    assert_eq!(requests(tagged, |Tagged::Pool { size, .. }: &mut _| *size = 2), [1, 2]);
    let flat = |text| json!({"size": 1, "host": text});
    assert_eq!(requests(flat, |it: &mut Flat| it.size = 2), [1, 2]);
    let peers = |text| json!({"::1": "a", "::2": text});
    assert_eq!(requests(peers, |it: &mut BTreeMap<IpAddr, String>| drop(it.pop_first())), [1, 2]);
}
