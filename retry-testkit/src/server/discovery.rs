//! What the server says of itself: its version, and its kinds in both forms of discovery.
//!
//! `scripts/generate-table` makes `discovery.json` from a real server. It has the built-in groups in the
//! aggregated form. A CRD adds to those, and the older form, with a request for each group, is made from them.

use std::cmp::Reverse;
use std::sync::LazyLock;

use http::Method;
use serde_json::{Value, json};

use super::kinds::is_built_in;
use super::options::header;
use super::refusal::Refusal;
use super::schema::table::TABLE;
use super::store::{Store, resource_defined_by};
use crate::json::{drop_nulls, items, text};
use crate::wire::Request;

/// The core group comes first.
static BUILT_IN: LazyLock<Vec<Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("discovery.json")).expect("it is a list"));

/// `None` if the request is for something else.
pub(super) fn serve(store: &Store, request: &Request) -> Result<Option<Value>, Refusal> {
    if request.method() != Method::GET {
        return Ok(None);
    }
    let parts: Vec<_> = request.uri().path().trim_matches('/').split('/').collect();
    let is_aggregated = header(request, "accept").contains("v=v2;as=APIGroupDiscoveryList");
    let find = |name: &str| {
        let defined = defined(store, Some(name))?;
        let found = BUILT_IN.iter().chain(&defined).find(|it| name_of(it) == name).cloned();
        found.ok_or(Refusal::NoSuchPath)
    };
    let mut body = match parts[..] {
        ["version"] => version(),
        ["api"] if is_aggregated => aggregated(&BUILT_IN[..1]),
        ["api"] => {
            json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})
        }
        ["apis"] => {
            let all = [&BUILT_IN[1..], &defined(store, None)?].concat();
            if is_aggregated {
                aggregated(&all)
            } else {
                let groups: Value = all.iter().map(versions).collect();
                json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
            }
        }
        ["apis", group] => {
            let mut body = versions(&find(group)?);
            json_patch::merge(&mut body, &json!({"kind": "APIGroup", "apiVersion": "v1"}));
            body
        }
        ["api", version] => resources(&BUILT_IN[0], version)?,
        ["apis", group, version] => resources(&find(group)?, version)?,
        _ => return Ok(None),
    };
    drop_nulls(&mut body);
    Ok(Some(body))
}

fn version() -> Value {
    let number = |index| TABLE.version.trim_start_matches('v').split('.').nth(index);
    json!({
        "major": number(0), "minor": number(1), "gitVersion": TABLE.version, "gitCommit": "",
        "gitTreeState": "", "buildDate": "", "goVersion": "", "compiler": "", "platform": "",
    })
}

fn aggregated(groups: &[Value]) -> Value {
    json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": groups})
}

fn name_of(group: &Value) -> &str {
    text(&group["metadata"]["name"])
}

fn api_version(group: &Value, version: &str) -> String {
    format!("{}/{version}", name_of(group)).trim_start_matches('/').to_owned()
}

/// The groups of the CRDs, by name. A kind that is in use with no CRD would be missing from its
/// group, so that is refused if the group is `asked` for. `None` asks for all.
fn defined(store: &Store, asked: Option<&str>) -> Result<Vec<Value>, Refusal> {
    let mut used = store.objects.keys().filter(|id| asked.is_none_or(|it| it == id.group));
    let has_crd = |group: &String, plural: &String| {
        store.defined.contains_key(&(group.clone(), plural.clone()))
    };
    if let Some(id) = used.find(|id| !is_built_in(id) && !has_crd(&id.group, &id.plural)) {
        let kind = id.resource();
        return Err(Refusal::Unsupported(format!(
            "discovery of {kind}, whose CRD it hasn't been given"
        )));
    }
    let specs =
        store.each().filter(|it| resource_defined_by(it.0, it.1).is_some()).map(|it| &it.1["spec"]);
    let mut served: Vec<_> = specs
        .flat_map(|spec| items(&spec["versions"]).iter().map(move |version| (spec, version)))
        .filter(|(_, version)| version["served"] == true)
        .collect();
    served
        .sort_by_key(|(spec, version)| (text(&spec["group"]), preference(text(&version["name"]))));
    let groups = served.chunk_by(|one, other| one.0["group"] == other.0["group"]).map(|group| {
        let versions = group.chunk_by(|one, other| one.1["name"] == other.1["name"]).map(|alike| {
            let resources: Value =
                alike.iter().map(|(spec, version)| resource(spec, version)).collect();
            json!({"version": alike[0].1["name"], "resources": resources, "freshness": "Current"})
        });
        json!({"metadata": {"name": group[0].0["group"]}, "versions": versions.collect::<Value>()})
    });
    Ok(groups.collect())
}

/// Sorts versions as `v2`, `v1`, `v2beta1`, `v1alpha2`, `v1alpha1`, and then any others by their text.
fn preference(version: &str) -> (Reverse<Option<[u64; 3]>>, &str) {
    let rank = || {
        let rest = version.strip_prefix('v')?;
        let early = |stage, word| Some((stage, rest.split_once(word)?));
        let (stage, (major, minor)) =
            early(0, "alpha").or(early(1, "beta")).unwrap_or((2, (rest, "0")));
        Some([stage, major.parse().ok()?, minor.parse().ok()?])
    };
    (Reverse(rank()), version)
}

/// One version of a CRD.
fn resource(spec: &Value, version: &Value) -> Value {
    let names = &spec["names"];
    let own = json!({"group": spec["group"], "version": version["name"], "kind": names["kind"]});
    let scale = json!({"group": "autoscaling", "version": "v1", "kind": "Scale"});
    let subresources: Vec<_> = [("status", &own), ("scale", &scale)]
        .into_iter()
        .filter(|(name, _)| version["subresources"][name].is_object())
        .map(|(name, kind)| json!({"subresource": name, "responseKind": kind, "verbs": ["get", "patch", "update"]}))
        .collect();
    let unless_empty = |list: &[Value]| (!list.is_empty()).then(|| list.to_vec());
    json!({
        "resource": names["plural"], "responseKind": own, "scope": spec["scope"], "singularResource": names["singular"],
        "verbs": ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"],
        "shortNames": unless_empty(items(&names["shortNames"])), "categories": unless_empty(items(&names["categories"])),
        "subresources": unless_empty(&subresources),
    })
}

/// A group, in the older form.
fn versions(group: &Value) -> Value {
    let each = items(&group["versions"]).iter().map(|it| text(&it["version"]));
    let all: Value =
        each.map(|it| json!({"groupVersion": api_version(group, it), "version": it})).collect();
    json!({"name": name_of(group), "versions": all, "preferredVersion": all[0]})
}

/// The kinds of one version, in the older form. There a subresource is an entry of its own.
fn resources(group: &Value, version: &str) -> Result<Value, Refusal> {
    let found = items(&group["versions"]).iter().find(|it| it["version"] == version);
    let mut all = Vec::new();
    for kind in items(&found.ok_or(Refusal::NoSuchPath)?["resources"]) {
        let (plural, is_namespaced) = (text(&kind["resource"]), kind["scope"] == "Namespaced");
        all.push(json!({
            "name": plural, "singularName": kind["singularResource"], "namespaced": is_namespaced,
            "kind": kind["responseKind"]["kind"], "verbs": kind["verbs"],
            "shortNames": kind["shortNames"], "categories": kind["categories"],
        }));
        all.extend(items(&kind["subresources"]).iter().map(|part| {
            let reply = &part["responseKind"];
            let if_foreign = |key| ["", name_of(group)].iter().all(|it| reply["group"] != *it).then(|| &reply[key]);
            json!({
                "name": format!("{plural}/{}", text(&part["subresource"])), "singularName": "", "namespaced": is_namespaced,
                "group": if_foreign("group"), "version": if_foreign("version"), "kind": reply["kind"], "verbs": part["verbs"],
            })
        }));
    }
    let own_version = (!name_of(group).is_empty()).then_some("v1");
    Ok(json!({
        "kind": "APIResourceList", "apiVersion": own_version, "groupVersion": api_version(group, version), "resources": all,
    }))
}
