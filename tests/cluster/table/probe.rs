//! What `OpenAPI` leaves out: most defaults, and whether a field keeps a `0`, `false` or `""`.
//!
//! Each type is sent empty, and then full of zeros, to a webhook that echoes what the server made of it.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use serde_json::{Map, Value, json};
use test_cluster::Cluster;

use super::published::{Published, Resource, entries, reference};

#[derive(Default)]
pub struct Seen {
    /// The fields that the server adds to an empty value, if a webhook can see it.
    pub filled: Option<Map<String, Value>>,
    pub keeps_zero: BTreeMap<String, bool>,
}

/// The keys that lead from an object to a value. `None` is the first item of a list.
type Way = Vec<Option<String>>;

/// Each type that a kind holds, by its full name.
pub async fn all(cluster: &Cluster, published: &Published) -> Result<BTreeMap<String, Seen>> {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for resource in published.resources.iter().filter(|it| !it.type_name.is_empty()) {
        for (name, way) in ways(published, &resource.type_name) {
            places.entry(name).or_default().push((resource, way));
        }
    }
    let mut all = BTreeMap::new();
    for (name, mut places) in places {
        let zeros = entries(&published.types[&name]["properties"]).filter_map(|(key, schema)| {
            let zero = match schema["type"].as_str()? {
                "string" if schema["format"] != "byte" => json!(""),
                // The server clears this one on a create.
                "integer" if key != "deletionGracePeriodSeconds" => json!(0),
                "boolean" => json!(false),
                _ => return None,
            };
            (!["apiVersion", "kind"].contains(&&**key) || !places.iter().any(|it| it.1.is_empty()))
                .then(|| (key.clone(), zero))
        });
        let zeros: Value = zeros.collect();
        // A default that only one kind gives is that kind's, and not the type's.
        places.drain(1..places.len().max(2) - 1);
        let (mut seen, mut filled) = (Seen::default(), Vec::new());
        for (resource, way) in &places {
            filled.extend(echo(cluster, resource, way, json!({})).await?);
            if let Some(kept) = echo(cluster, resource, way, zeros.clone()).await? {
                let fields =
                    entries(&zeros).map(|(key, it)| (key.clone(), kept.get(key) == Some(it)));
                seen.keeps_zero.extend(fields);
            }
        }
        seen.filled = filled.into_iter().reduce(|mut one, other| {
            one.retain(|key, value| {
                other
                    .get(key)
                    .is_some_and(|it| it == value || (it.is_object() && value.is_object()))
            });
            one
        });
        all.insert(name, seen);
    }
    Ok(all)
}

/// The shortest way from `root` to each type with fields. A CRD's schema is left as any JSON.
fn ways(published: &Published, root: &str) -> BTreeMap<String, Way> {
    let (mut found, mut queue) = (BTreeMap::new(), VecDeque::from([(root, Way::new())]));
    while let Some((name, way)) = queue.pop_front() {
        let Some(fields) = published.types[name].get("properties") else { continue };
        if name.ends_with(".JSONSchemaProps") || found.contains_key(name) {
            continue;
        }
        for (key, field) in entries(fields) {
            let inside = [
                (field, None),
                (&field["items"], Some(None)),
                (&field["additionalProperties"], Some(Some("key".to_owned()))),
            ];
            queue.extend(inside.into_iter().filter_map(|(schema, step)| {
                let way = way.iter().cloned().chain([Some(key.clone())]).chain(step);
                Some((reference(schema)?, way.collect()))
            }));
        }
        found.insert(name.to_owned(), way);
    }
    found
}

/// `None` if no webhook sees that kind, or the server drops the value.
async fn echo(
    cluster: &Cluster,
    resource: &Resource,
    way: &Way,
    value: Value,
) -> Result<Option<Map<String, Value>>> {
    let mut object = way.iter().rev().fold(value, |inner, step| match step {
        Some(key) => json!({key: inner}),
        None => json!([inner]),
    });
    object["metadata"]["name"] = cluster.namespace().into();
    let url = format!("{}?dryRun=All", resource.url(cluster.namespace()));
    let request = http::Request::post(url).header("content-type", "application/json");
    let reply =
        cluster.client().send(request.body(object.to_string().into_bytes().into())?).await?;
    let reply: Value = serde_json::from_slice(&reply.into_body().collect_bytes().await?)?;
    let message = reply["message"].as_str().unwrap_or_default();
    let Some((_, echoed)) = message.split_once("denied the request: ") else {
        anyhow::ensure!(!message.contains("failed calling webhook"), "{message}");
        return Ok(None);
    };
    let mut echoed: Value = serde_json::from_str(echoed)?;
    for key in ["apiVersion", "kind"] {
        echoed.as_object_mut().unwrap().remove(key);
    }
    echoed["metadata"].as_object_mut().unwrap().remove("managedFields");
    let found =
        way.iter().fold(&echoed, |outer, step| step.as_ref().map_or(&outer[0], |key| &outer[key]));
    Ok(found.as_object().cloned())
}
