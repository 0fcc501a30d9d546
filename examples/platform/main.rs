//! An operator under a platform team's rules. The two crates to copy from are beside this file.
//!
//! One object loses a few races and another loses all of them, so the operator is in a long wait
//! when it is told to stop.
//!
//!     cargo run --example platform -- --retry 'steps = 3, base = 10s'

use std::time::{Duration, Instant};

use acme_operator::{Operator, claim_if_unchanged};
use acme_platform::retry::Policy;
use acme_platform::{Metrics, RULES, WRITES};
use anyhow::Context;
use clap::Parser;
use test_cluster::{Cluster, counter};
use tokio_util::sync::CancellationToken;

/// Runs a small operator, and prints its retry metrics.
#[derive(Parser)]
#[command(name = "platform")]
struct Args {
    /// How to retry a write of the contact, on top of the team's policy
    #[arg(long, value_name = "OPTIONS", default_value = "steps = 3, base = 10s")]
    #[arg(value_parser = |options: &str| WRITES.with_options(options))]
    retry: Policy,
    /// When to stop, unless Ctrl-C comes first
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    stop_after: u64,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Args { retry: policy, stop_after } = Args::parse();
    RULES.check(&policy).context("--retry")?;
    println!("Retrying with {policy}");
    let metrics = Metrics::install()?;

    let cluster = Cluster::start().await?;
    counter::create(&cluster.api(), "calm").await?;
    let busy = counter::create(&cluster.api(), "busy").await?;
    claim_if_unchanged(&cluster.api(), busy, "search").await?;
    let tap = cluster.tap();
    tap.lose_races("calm", 3);
    tap.lose_races("busy", u32::MAX);

    let shutdown = CancellationToken::new();
    let running =
        tokio::spawn(Operator { api: tap.api(), policy, shutdown: shutdown.clone() }.run());
    tokio::select! {
        _ = tokio::signal::ctrl_c() => {}
        () = tokio::time::sleep(Duration::from_secs(stop_after)) => {}
    }
    let told = Instant::now();
    shutdown.cancel();
    running.await?;
    println!("{metrics}Stopped {:.0?} after being told to.", told.elapsed());
    Ok(())
}
