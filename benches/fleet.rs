//! The reconciler whose checks are timed: a finalizer, applied children and a status.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::{self, Event, finalizer};
use kube::{Api, Client, CustomResource, Resource};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "retry.example.com", version = "v1", kind = "Fleet", namespaced, status = "Status")]
pub struct FleetSpec {
    pub children: usize,
    /// Each `ConfigMap` holds it.
    pub version: u32,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Status {
    applied: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Child {
    ConfigMap,
    Deployment,
}

async fn apply<K>(client: &Client, name: &str, mut child: Value, owner: &Fleet) -> kube::Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    child["metadata"] = json!({"name": name, "ownerReferences": [owner.controller_owner_ref(&())]});
    let child: K = serde_json::from_value(child).map_err(kube::Error::SerdeError)?;
    let api = Api::<K>::default_namespaced(client.clone());
    api.patch(name, &PatchParams::apply("bench").force(), &Patch::Apply(child)).await.map(drop)
}

async fn apply_all(fleet: &Fleet, client: &Client, child: Child) -> kube::Result<()> {
    for name in (0..fleet.spec.children).map(|index| format!("c{index}")) {
        match child {
            Child::ConfigMap => {
                apply::<ConfigMap>(
                    client,
                    &name,
                    json!({"data": {"version": fleet.spec.version.to_string()}}),
                    fleet,
                )
                .await?;
            }
            Child::Deployment => {
                let container =
                    json!({"name": "web", "image": "web:1", "ports": [{"containerPort": 80}]});
                let spec = json!({
                    "selector": {"matchLabels": {"app": name}},
                    "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
                });
                apply::<Deployment>(client, &name, json!({"spec": spec}), fleet).await?;
            }
        }
    }
    let status = Patch::Merge(json!({"status": {"applied": fleet.spec.children}}));
    fleets(client.clone()).patch_status("a", &PatchParams::default(), &status).await.map(drop)
}

pub async fn reconcile(
    fleet: Arc<Fleet>,
    client: Client,
    child: Child,
) -> Result<Action, finalizer::Error<kube::Error>> {
    let on_event = async |event| {
        if let Event::Apply(fleet) = event {
            apply_all(&fleet, &client, child).await?;
        }
        Ok(Action::await_change())
    };
    finalizer(&fleets(client.clone()), "retry.example.com/bench", fleet, on_event).await
}

pub fn fleets(client: Client) -> Api<Fleet> {
    Api::default_namespaced(client)
}

pub fn median(mut times: Vec<Duration>) -> Option<Duration> {
    times.sort();
    times.get(times.len() / 2).copied()
}
