//! A custom resource that stores any JSON, and Rust types that see as much of it as a test likes.

use std::borrow::Cow;
use std::fmt::Debug;

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, ApiResource, ObjectMeta, Patch, PatchParams, PostParams, TypeMeta};
use kube::{CustomResourceExt, Resource};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use test_cluster::{Cluster, Tap};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thing<Spec = Value, Status = Value> {
    #[serde(flatten)]
    pub types: TypeMeta,
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

impl<Spec, Status> Resource for Thing<Spec, Status> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Thing".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "retry.example.com".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "things".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl CustomResourceExt for Thing {
    fn crd() -> CustomResourceDefinition {
        let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let mut spec = any.clone();
        let tuning = json!({
            "tier": {"type": "integer", "default": 1},
            "kept": {"type": "integer", "nullable": true},
            "pruned": {"type": "integer"},
        });
        spec["properties"] = json!({
            "ratio": {"type": "number", "maximum": 0.3},
            "tuning": {"type": "object", "properties": tuning},
        });
        let schema = json!({"type": "object", "properties": {"spec": spec, "status": any}});
        let crd = json!({
            "metadata": {"name": Self::crd_name()},
            "spec": {
                "group": "retry.example.com",
                "names": {"kind": "Thing", "plural": "things"},
                "scope": "Namespaced",
                "versions": [{
                    "name": "v1", "served": true, "storage": true,
                    "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
                }],
            },
        });
        serde_json::from_value(crd).unwrap()
    }

    fn crd_name() -> &'static str {
        "things.retry.example.com"
    }

    fn api_resource() -> ApiResource {
        ApiResource::erase::<Self>(&())
    }

    fn shortnames() -> &'static [&'static str] {
        &[]
    }
}

pub fn new(name: &str, spec: Value) -> Thing {
    let metadata = ObjectMeta { name: Some(name.into()), ..Default::default() };
    Thing { types: TypeMeta::resource::<Thing>(), metadata, spec, status: None }
}

pub async fn cluster() -> Result<Cluster> {
    let mut cluster = Cluster::start().await?;
    cluster.install::<Thing>().await?;
    Ok(cluster)
}

/// A cluster that holds the thing "a", and a tap that has seen nothing yet.
pub async fn stored(spec: Value) -> Result<(Api<Thing>, Tap)> {
    let cluster = cluster().await?;
    cluster.api().create(&PostParams::default(), &new("a", spec)).await?;
    Ok((cluster.api(), cluster.tap()))
}

pub async fn set_status(api: &Api<Thing>, status: Value) -> Result<Thing> {
    let patch = Patch::Merge(json!({"status": status}));
    Ok(api.patch_status("a", &PatchParams::default(), &patch).await?)
}

/// A serde default that isn't `None`.
#[allow(clippy::unnecessary_wraps, reason = "it is the field's type")]
pub fn thirty() -> Option<u32> {
    Some(30)
}
