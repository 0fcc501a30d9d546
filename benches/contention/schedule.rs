//! One writer's update, under ours and under each peer.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use retry_runtime::{Policy, retry};
use serde::{Deserialize, Serialize};
use test_cluster::counter;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Schedule {
    /// One writer makes all the updates, one after another
    Single,
    /// client-go's `DefaultRetry`
    DefaultRetry,
    /// client-go's `DefaultBackoff`
    DefaultBackoff,
    /// backon: 10ms, factor 2, jitter, cap 1s, and no limit on attempts
    Backon,
    /// `Policy::CONTENDED`
    Contended,
    /// The default policy, with `key`
    Key,
}

#[derive(Serialize, Deserialize)]
pub struct Update {
    pub landed: bool,
    pub attempts: u32,
}

impl Schedule {
    pub fn label(self) -> &'static str {
        match self {
            Self::Single => "a single writer",
            Self::DefaultRetry => "DefaultRetry",
            Self::DefaultBackoff => "DefaultBackoff",
            Self::Backon => "backon",
            Self::Contended => "CONTENDED",
            Self::Key => "key",
        }
    }

    pub async fn update(self, api: &Api<ConfigMap>, name: &str) -> kube::Result<Update> {
        let attempts = AtomicU32::new(0);
        let attempt = || {
            attempts.fetch_add(1, Relaxed);
            counter::increment(api, name)
        };
        let result = match self {
            Self::Single => attempt().await,
            Self::DefaultRetry => retry!(policy = Policy::DEFAULT, async { attempt().await }).await,
            Self::DefaultBackoff => {
                retry!(policy = Policy::BACKOFF, async { attempt().await }).await
            }
            Self::Backon => {
                let backoff = ExponentialBuilder::new()
                    .with_min_delay(Duration::from_millis(10))
                    .with_factor(2.0)
                    .with_jitter()
                    .with_max_delay(Duration::from_secs(1))
                    .without_max_times();
                attempt.retry(backoff).when(is_conflict).await
            }
            Self::Contended => retry!(policy = Policy::CONTENDED, async { attempt().await }).await,
            Self::Key => retry!(key = name, async { attempt().await }).await,
        };
        match result {
            Err(error) if !is_conflict(&error) => Err(error),
            result => Ok(Update { landed: result.is_ok(), attempts: attempts.into_inner() }),
        }
    }
}

fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_conflict())
}
