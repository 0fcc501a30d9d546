//! A custom resource's status and Events, and a child object kept in step with it.
//!
//!     cargo run --example status

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ObjectMeta, PostParams};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Client, CustomResource, Resource, ResourceExt};
use retry_runtime::{Class, Policy, classify, retry_on_conflict, retrying};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use test_cluster::Cluster;

/// A model to serve.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "retry.example.com",
    version = "v1",
    kind = "Model",
    namespaced,
    status = "ModelStatus"
)]
pub struct ModelSpec {
    /// Where its weights are.
    pub source: String,
}

/// What the controllers saw last.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ModelStatus {
    /// Whether it takes requests.
    #[serde(default)]
    pub ready: bool,
    /// Where it is served. Another controller writes this.
    pub url: Option<String>,
}

/// Returns whether it was ready before, which only the attempt that lands can know.
/// It sets one field: `live.status = desired` would erase the other controller's.
#[retry_on_conflict]
async fn write_ready(api: &Api<Model>, name: &str, ready: bool) -> kube::Result<bool> {
    let mut live = api.get(name).await?;
    let previous = live.status.as_ref().map(|status| status.ready);
    if previous != Some(ready) {
        live.status.get_or_insert_default().ready = ready;
        api.replace_status(name, &PostParams::default(), &live).await?;
    }
    Ok(previous.unwrap_or_default())
}

pub(crate) async fn reconcile(client: Client, model: &Model, ready: bool) -> kube::Result<()> {
    let child = ConfigMap {
        metadata: ObjectMeta {
            name: Some(format!("{}-config", model.name_any())),
            owner_references: Some(model.controller_owner_ref(&()).into_iter().collect()),
            ..Default::default()
        },
        ..Default::default()
    };
    retrying!(Api::default_namespaced(client.clone()), Policy::DEFAULT)
        .upsert(&child, |child| {
            child.data = Some(BTreeMap::from([("source".into(), model.spec.source.clone())]));
        })
        .await?;

    // Events are recorded out here: inside the retry, each attempt would record one.
    let models = Api::default_namespaced(client.clone());
    let written = write_ready(&models, &model.name_any(), ready).await;
    let (type_, reason, note) = match &written {
        Ok(was_ready) if *was_ready == ready => return Ok(()),
        Ok(_) if ready => (EventType::Normal, "Ready", None),
        Ok(_) => (EventType::Normal, "NotReady", None),
        // Losing every race is routine, and the controller's requeue deals with it.
        Err(error) if classify!(error) == Class::Conflict => return written.map(drop),
        Err(error) => (EventType::Warning, "UpdateFailed", Some(error.to_string())),
    };
    let event = Event {
        type_,
        reason: reason.into(),
        note,
        action: "UpdateStatus".into(),
        secondary: None,
    };
    let published =
        Recorder::new(client, "models".into()).publish(&event, &model.object_ref(&())).await;
    written.and(published)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut cluster = Cluster::for_example().await?;
    cluster.install::<Model>().await?;
    let model = Model::new("iris", ModelSpec { source: "s3://models/iris".into() });
    let model = cluster.api().create(&PostParams::default(), &model).await?;

    for ready in [true, true, false] {
        let tap = cluster.tap();
        tap.lose_races("iris", 2);
        reconcile(tap.client(), &model, ready).await?;
        let events = tap.log().iter().filter(|request| request.path.ends_with("/events")).count();
        println!("ready = {ready}: conflicts {}, Events {events}", tap.count(409));
    }
    cluster.finish().await
}
