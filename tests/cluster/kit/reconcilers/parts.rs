//! What the reconcilers of these tests are made of.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret};
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::{Client, Resource, Result};
use retry_runtime::{Class, classify};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::things;
use crate::thing::{self, Thing};

pub trait Child:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
{
}

impl Child for ConfigMap {}
impl Child for Deployment {}
impl Child for Job {}
impl Child for PersistentVolumeClaim {}
impl Child for Secret {}

pub fn api<K: Child>(client: &Client) -> Api<K> {
    Api::default_namespaced(client.clone())
}

pub fn version(thing: &Thing) -> u64 {
    thing.spec["version"].as_u64().unwrap()
}

/// Those of its children.
pub fn names(thing: &Thing) -> Vec<String> {
    (0..thing.spec["size"].as_u64().unwrap()).map(|index| format!("a-{index}")).collect()
}

pub fn status(thing: &Thing) -> &Value {
    thing.status.as_ref().unwrap_or(&Value::Null)
}

pub fn child<K: Child>(owner: &Thing, name: &str, mut object: Value) -> K {
    let owners = [owner.controller_owner_ref(&())];
    object["metadata"] = json!({"name": name, "labels": {"app": "a"}, "ownerReferences": owners});
    serde_json::from_value(object).unwrap()
}

pub fn config(owner: &Thing, name: &str) -> ConfigMap {
    child(owner, name, json!({"data": {"version": version(owner).to_string()}}))
}

pub fn pod_spec(owner: &Thing) -> Value {
    json!({"containers": [{"name": "main", "image": format!("app:{}", version(owner))}]})
}

pub fn deployment(owner: &Thing, name: &str) -> Deployment {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec(owner)});
    child(owner, name, json!({"spec": {"selector": {"matchLabels": labels}, "template": template}}))
}

pub fn new_secret(owner: &Thing) -> Secret {
    let password = format!("{:x}", fastrand::u128(..));
    child(owner, "a", json!({"stringData": {"password": password}}))
}

pub fn is_ready(deployment: &Deployment) -> bool {
    deployment.status.as_ref().and_then(|it| it.observed_generation)
        == deployment.metadata.generation
}

pub async fn apply<K: Child>(client: &Client, child: &K) -> Result<K> {
    let name = child.meta().name.as_deref().unwrap();
    api(client).patch(name, &PatchParams::apply("operator").force(), &Patch::Apply(child)).await
}

pub async fn create<K: Child>(client: &Client, child: &K) -> Result<K> {
    api(client).create(&PostParams::default(), child).await
}

pub async fn apply_configs(thing: &Thing, client: &Client) -> Result<()> {
    for name in names(thing) {
        apply(client, &config(thing, &name)).await?;
    }
    Ok(())
}

pub async fn merge_status(client: &Client, status: Value) -> Result<()> {
    thing::set_status(&things(client.clone()), status)
        .await
        .map(drop)
        .map_err(|it| it.downcast().unwrap())
}

pub async fn apply_status(client: &Client, status: Value) -> Result<()> {
    let thing = json!({"apiVersion": "retry.example.com/v1", "kind": "Thing", "status": status});
    let params = PatchParams::apply("operator").force();
    things(client.clone()).patch_status("a", &params, &Patch::Apply(thing)).await.map(drop)
}

pub fn done_if<T>(class: Class, result: Result<T>) -> Result<()> {
    result.map(drop).or_else(|error| if classify!(&error) == class { Ok(()) } else { Err(error) })
}
