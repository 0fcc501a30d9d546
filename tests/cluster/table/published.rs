//! What a server says of its built-in kinds, in discovery and in its `OpenAPI` documents.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::Client;
use serde_json::Value;

/// Asks for all of discovery in one reply.
pub const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub struct Published {
    pub version: String,
    pub resources: Vec<Resource>,
    /// Each type's schema, by its full name.
    pub types: BTreeMap<String, Value>,
    /// Those of the aggregated discovery.
    pub groups: Vec<Value>,
}

pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// Empty if the kind is never stored, as a review isn't.
    pub type_name: String,
    pub is_namespaced: bool,
    pub verbs: BTreeSet<String>,
    pub subresources: BTreeSet<String>,
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" })
}

impl Resource {
    pub fn url(&self, namespace: &str) -> String {
        let scope =
            if self.is_namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("{}{scope}/{}", root(&self.api_version), self.plural)
    }
}

/// The API versions that the server has from its start, and not from a CRD.
async fn api_versions(client: &Client) -> Result<BTreeSet<String>> {
    let services = "/apis/apiregistration.k8s.io/v1/apiservices\
        ?labelSelector=kube-aggregator.kubernetes.io/automanaged%3Donstart";
    let services = get(client, services).await?;
    let versions = items(&services["items"]).map(|it| {
        let [group, version] = ["group", "version"].map(|key| text(&it["spec"][key]));
        format!("{group}/{version}").trim_start_matches('/').to_owned()
    });
    Ok(versions.chain(["apiregistration.k8s.io/v1".to_owned()]).collect())
}

impl Published {
    pub async fn read(client: &Client) -> Result<Self> {
        let (mut resources, mut types) = (Vec::new(), BTreeMap::new());
        for api_version in api_versions(client).await? {
            let document = get(client, &format!("/openapi/v3{}", root(&api_version))).await?;
            let schemas = &document["components"]["schemas"];
            let listed = get(client, &root(&api_version)).await?;
            let names = || items(&listed["resources"]).map(|it| text(&it["name"]));
            for resource in items(&listed["resources"]) {
                let (plural, kind) = (text(&resource["name"]), text(&resource["kind"]));
                if plural.contains('/') {
                    continue;
                }
                let verbs: BTreeSet<_> = items(&resource["verbs"]).map(text).collect();
                let root_type = entries(schemas).find(|(_, schema)| {
                    items(&schema["x-kubernetes-group-version-kind"]).any(|it| {
                        let own = format!("{}/{}", text(&it["group"]), text(&it["version"]));
                        it["kind"] == kind && own.trim_start_matches('/') == api_version
                    })
                });
                let prefix = format!("{plural}/");
                resources.push(Resource {
                    api_version: api_version.clone(),
                    type_name: root_type
                        .filter(|_| verbs.contains("update"))
                        .map(|it| it.0.clone())
                        .unwrap_or_default(),
                    is_namespaced: resource["namespaced"] == true,
                    subresources: names()
                        .filter_map(|it| it.strip_prefix(&prefix).map(Into::into))
                        .collect(),
                    kind,
                    plural,
                    verbs,
                });
            }
            types.extend(entries(schemas).map(|(name, it)| (name.clone(), it.clone())));
        }
        resources
            .sort_by_key(|it| (it.api_version != "v1", it.api_version.clone(), it.plural.clone()));
        let mut groups = Vec::new();
        for url in ["/api", "/apis"] {
            let request = http::Request::get(url).header("accept", AGGREGATED).body(Vec::new())?;
            let listed: Value = client.request(request).await?;
            let is_built_in = |group: &&Value| {
                let start = format!("{}/", text(&group["metadata"]["name"]));
                url == "/api" || resources.iter().any(|it| it.api_version.starts_with(&start))
            };
            groups.extend(items(&listed["items"]).filter(is_built_in).cloned());
        }
        Ok(Self {
            version: client.apiserver_version().await?.git_version,
            resources,
            types,
            groups,
        })
    }
}

async fn get(client: &Client, url: &str) -> Result<Value> {
    Ok(client.request(http::Request::get(url).body(Vec::new())?).await?)
}

/// The full name of the type that `schema` stands for.
pub fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str())?.rsplit('/').next()
}

/// In the order of their keys, whatever features `serde_json` has.
pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten().collect::<BTreeMap<_, _>>().into_iter()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
