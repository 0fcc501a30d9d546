//! A platform crate sets the retry policy once, and an operator uses it.
//! The two crates to copy from are beside this file.
//!
//!     cargo run --example platform

use test_cluster::{Cluster, counter};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::for_example().await?;
    counter::create(&cluster.api(), "settings").await?;
    let tap = cluster.tap();
    tap.lose_races("settings", 3);

    acme_operator::claim(&tap.api(), "settings", "payments").await?;
    println!("Claimed. The platform counted {} retries.", acme_platform::retries());
    cluster.finish().await
}
