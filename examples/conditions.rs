//! Helpers set different conditions on one object at once, under one named policy, and none is lost.
//!
//!     cargo run --example conditions

#![allow(clippy::missing_errors_doc)]

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::CustomResource;
use kube::api::{Api, PostParams};
use retry_runtime::{Class, Policy, classify, policy, retry_on_conflict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use test_cluster::Cluster;

/// How conditions are retried: up to 6 attempts, waiting at most 341 ms in all.
pub const CONDITIONS: Policy = policy!(steps = 6, base = "10ms", factor = 2);

// The compiler keeps the sentence above true.
const _: () = assert!(CONDITIONS.max_total_wait().as_millis() == 341);

/// A set of applications made from one template.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "retry.example.com",
    version = "v1",
    kind = "AppSet",
    namespaced,
    status = "AppSetStatus"
)]
pub struct AppSetSpec {}

/// What the controller saw last.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct AppSetStatus {
    /// At most one of each type.
    pub conditions: Vec<Condition>,
}

/// One thing that is true or false of an object.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which thing.
    pub r#type: String,
    /// "True" or "False".
    pub status: String,
    /// When `status` last changed.
    pub last_transition_time: String,
}

/// Says that the generators ran.
#[retry_on_conflict(policy = CONDITIONS)]
pub async fn mark_generated(api: &Api<AppSet>, name: &str) -> kube::Result<()> {
    set_condition(api, name, "ParametersGenerated", true).await
}

/// Says that every application matches the template.
#[retry_on_conflict(policy = CONDITIONS)]
pub async fn mark_up_to_date(api: &Api<AppSet>, name: &str) -> kube::Result<()> {
    set_condition(api, name, "ResourcesUpToDate", true).await
}

/// Says that the last reconcile met no error.
#[retry_on_conflict(policy = CONDITIONS)]
pub async fn clear_error(api: &Api<AppSet>, name: &str) -> kube::Result<()> {
    set_condition(api, name, "ErrorOccurred", false).await
}

/// One attempt. It changes the list as it is now, so the other helpers' conditions stay.
pub(crate) async fn set_condition(
    api: &Api<AppSet>,
    name: &str,
    r#type: &str,
    holds: bool,
) -> kube::Result<()> {
    let Some(mut live) = api.get_opt(name).await? else { return Ok(()) };
    let condition = Condition {
        r#type: r#type.into(),
        status: if holds { "True" } else { "False" }.into(),
        last_transition_time: Timestamp::now().to_string(),
    };
    let conditions = &mut live.status.get_or_insert_default().conditions;
    match conditions.iter_mut().find(|old| old.r#type == r#type) {
        // No transition, so the old time stays.
        Some(old) if old.status == condition.status => return Ok(()),
        Some(old) => *old = condition,
        None => conditions.push(condition),
    }
    match api.replace_status(name, &PostParams::default(), &live).await {
        // An object that was deleted meanwhile needs no conditions.
        Err(error) if classify!(&error) != Class::NotFound => Err(error),
        _ => Ok(()),
    }
}

pub(crate) async fn conditions_of(
    api: &Api<AppSet>,
    name: &str,
) -> kube::Result<BTreeMap<String, String>> {
    let conditions = api.get(name).await?.status.unwrap_or_default().conditions;
    Ok(conditions.into_iter().map(|condition| (condition.r#type, condition.status)).collect())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut cluster = Cluster::for_example().await?;
    cluster.install::<AppSet>().await?;
    let tap = cluster.tap();
    let api = &tap.api();
    api.create(&PostParams::default(), &AppSet::new("shop", AppSetSpec {})).await?;

    tokio::try_join!(
        mark_generated(api, "shop"),
        mark_up_to_date(api, "shop"),
        clear_error(api, "shop")
    )?;
    println!("After {} conflicts: {:#?}", tap.count(409), conditions_of(api, "shop").await?);
    cluster.finish().await
}
