//! Values that the type leaves out once they are empty.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};

use crate::lists::Host;
use crate::server::stores;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Spec<T: Default + PartialEq> {
    #[serde(default, skip_serializing_if = "is_default")]
    it: T,
}

fn clear<T: Default + PartialEq>(spec: &mut Spec<T>) {
    spec.it = T::default();
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Limits {
    #[serde(alias = "cores")]
    cpu: Option<u8>,
}

#[test]
fn a_struct_keeps_its_unknown_fields_at_any_depth() {
    #[derive(Default, PartialEq, Serialize, Deserialize)]
    struct Outer {
        plain: Limits,
        optional: Option<Limits>,
    }
    let (full, rest) = (json!({"cpu": 1, "gpu": 1}), json!({"gpu": 1}));
    assert_eq!(stores(&json!({"it": full}), clear::<Limits>), Ok(json!({"it": rest})));
    let aliased = json!({"it": {"cores": 1, "gpu": 1}});
    assert_eq!(stores(&aliased, clear::<Limits>), Ok(json!({"it": rest})));
    let nested = json!({"it": {"it": full}});
    assert_eq!(stores(&nested, clear::<Spec<Limits>>), Ok(json!({"it": {"it": rest}})));
    let outer = json!({"it": {"plain": full, "optional": full}});
    assert_eq!(stores(&outer, clear::<Outer>), Ok(json!({"it": {"plain": rest}})));
}

#[test]
fn a_required_field_stays_beside_them_as_a_zero() {
    #[derive(Default, PartialEq, Serialize, Deserialize)]
    struct Quota {
        cpu: u8,
        class: String,
    }
    let with = |cpu, class| json!({"it": {"cpu": cpu, "class": class, "gpu": 1}});
    assert_eq!(stores(&with(1, "a"), clear::<Quota>), Ok(with(0, "")));
}

#[test]
fn where_the_empty_form_is_not_found_the_change_is_refused() {
    #[derive(PartialEq, Serialize, Deserialize)]
    struct Quota {
        cpu: u8,
    }
    impl Default for Quota {
        fn default() -> Self {
            Self { cpu: 30 }
        }
    }
    let refusal = stores(&json!({"it": {"cpu": 1, "gpu": 1}}), clear::<Quota>).unwrap_err();
    assert!(refusal.contains(".spec.it") && refusal.contains("`gpu`"), "{refusal}");
    assert_eq!(stores(&json!({"it": {"cpu": 1}}), clear::<Quota>), Ok(json!({})));
    let nested = stores(&json!({"it": {"it": {"cpu": 1, "gpu": 1}}}), clear::<Spec<Quota>>);
    assert!(nested.unwrap_err().contains("`gpu`"));
}

#[test]
fn what_the_closure_removed_goes_with_its_unknown_fields() {
    let full = json!({"cpu": 1, "gpu": 1});
    assert_eq!(stores(&json!({"it": full}), clear::<Option<Limits>>), Ok(json!({})));
    assert_eq!(stores(&json!({"it": [full]}), clear::<Vec<Limits>>), Ok(json!({})));
    let map = json!({"it": {"a": full}});
    assert_eq!(stores(&map, clear::<BTreeMap<String, Limits>>), Ok(json!({})));
    let remove = |it: &mut BTreeMap<String, Limits>| it.clear();
    assert_eq!(stores(&json!({"a": full}), remove), Ok(json!({})));
}

#[test]
fn a_variants_fields_go_with_it() {
    #[derive(Serialize, Deserialize)]
    enum Tagged {
        Near(Host),
        Far(u8),
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Proxied { proxy: Host },
        Direct {},
    }
    let host = json!({"host": "a", "x": 1});
    assert_eq!(stores(&json!({"Near": host}), |it| *it = Tagged::Far(1)), Ok(json!({"Far": 1})));
    assert_eq!(stores(&json!({"proxy": host}), |it| *it = Untagged::Direct {}), Ok(json!({})));
}

#[test]
fn a_list_keeps_the_items_that_the_type_left_out() {
    #[derive(Default, PartialEq, Serialize, Deserialize)]
    #[serde(from = "Vec<serde_json::Value>")]
    struct Lenient(Vec<Host>);

    impl From<Vec<serde_json::Value>> for Lenient {
        fn from(items: Vec<serde_json::Value>) -> Self {
            Self(items.into_iter().filter_map(|it| from_value(it).ok()).collect())
        }
    }
    let stored = json!({"it": [{"host": "a"}, {"socket": "b"}]});
    assert_eq!(stores(&stored, clear::<Lenient>), Ok(json!({"it": [{"socket": "b"}]})));
}
