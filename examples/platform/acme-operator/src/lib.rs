//! An operator that gives each config map a team, and then records that team's contact in it.
//! It gets its retries from the platform crate alone, and its `clippy.toml` bans a `replace` that has none.

#![allow(clippy::missing_errors_doc)]

use std::sync::Arc;
use std::time::Duration;

use acme_platform::retry::{Policy, enforce, retry_on_conflict};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Api, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use tokio_util::sync::CancellationToken;

enforce!(acme_platform::RULES);

/// What the reconciler works with.
pub struct Operator {
    /// The config maps to look after.
    pub api: Api<ConfigMap>,
    /// From a flag, so each call holds it to the rules as it runs.
    pub policy: Policy,
    /// Cancel it to stop.
    pub shutdown: CancellationToken,
}

/// Labels a config map with its team.
#[retry_on_conflict(crate = acme_platform::retry, policy = acme_platform::WRITES)]
pub async fn claim(api: &Api<ConfigMap>, name: &str, team: &str) -> kube::Result<ConfigMap> {
    let mut live = api.get(name).await?;
    live.labels_mut().insert("team".to_owned(), team.to_owned());
    api.replace(name, &PostParams::default(), &live).await
}

/// Labels the config map as it was `seen`. If anyone has changed it since, that is an error.
#[expect(clippy::disallowed_methods, reason = "a conflict means that the claim is lost")]
pub async fn claim_if_unchanged(
    api: &Api<ConfigMap>,
    mut seen: ConfigMap,
    team: &str,
) -> kube::Result<ConfigMap> {
    seen.labels_mut().insert("team".to_owned(), team.to_owned());
    api.replace(&seen.name_any(), &PostParams::default(), &seen).await
}

impl Operator {
    /// Reconciles until `shutdown`, and then lets the attempts that are under way finish.
    pub async fn run(self) {
        let requeue = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
        Controller::new(self.api.clone(), watcher::Config::default())
            .graceful_shutdown_on(self.shutdown.clone().cancelled_owned())
            .run(reconcile, requeue, Arc::new(self))
            .for_each(|_| async {})
            .await;
    }

    /// Records who to ask about a config map.
    #[retry_on_conflict(crate = acme_platform::retry, policy = self.policy, until = self.shutdown.cancelled())]
    pub async fn add_contact(&self, name: &str) -> kube::Result<()> {
        let mut live = self.api.get(name).await?;
        let Some(team) = live.labels().get("team") else { return Ok(()) };
        let contact = format!("{team}@example.com");
        if live.data.get_or_insert_default().insert("contact".into(), contact.clone())
            != Some(contact)
        {
            self.api.replace(name, &PostParams::default(), &live).await?;
        }
        Ok(())
    }
}

/// One pass of the controller.
pub async fn reconcile(map: Arc<ConfigMap>, operator: Arc<Operator>) -> kube::Result<Action> {
    if !map.labels().contains_key("team") {
        claim(&operator.api, &map.name_any(), "payments").await?;
    }
    operator.add_contact(&map.name_any()).await?;
    Ok(Action::await_change())
}
