//! Create an object at start-up, while the operator's own admission webhook isn't serving yet.
//!
//! The in-memory cluster has no admission, so this needs a real API server:
//!
//!     scripts/with-apiserver cargo run --example startup

use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ObjectMeta};
use retry_runtime::{Outcome, Policy, policy, retrying};
use test_cluster::{Cluster, Verdict, Webhook};

/// A webhook that can't be reached is retried: for conversion, that is a `server_error`.
/// One that answers no has answered.
const STARTUP: Policy = policy!(
    steps = unlimited,
    base = "5s",
    jitter = 0,
    timeout = "5min",
    on = [webhook_unavailable, server_error]
);

/// An object that exists is success, also when a webhook that allows only one denies the create.
pub(crate) async fn create_defaults(
    api: &Api<ConfigMap>,
    name: &str,
    minutes: u32,
) -> kube::Result<Outcome<ConfigMap>> {
    let defaults = ConfigMap {
        metadata: ObjectMeta { name: Some(name.into()), ..Default::default() },
        ..Default::default()
    };
    retrying!(api, STARTUP.timeout(Duration::from_mins(minutes.into())))
        .ensure_created(&defaults)
        .await
}

/// Creates an object while its admission webhook starts late. Run it under scripts/with-apiserver.
#[derive(Parser)]
#[command(name = "startup")]
struct Args {
    /// How many minutes to keep trying
    #[arg(long, value_name = "MINUTES", default_value_t = 5)]
    timeout: u32,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Args { timeout } = Args::parse();
    let cluster = Cluster::real()
        .await
        .context("try `scripts/with-apiserver cargo run --example startup`")?;
    Webhook::register(&cluster).await?.serve_after(Duration::from_secs(7), |_| Verdict::Allow);
    println!("The webhook starts in 7 s.");

    let tap = cluster.tap();
    create_defaults(&tap.api(), "defaults", timeout).await?;
    println!("Created, after these replies: {}", tap.summary().join(", "));
    Ok(())
}
