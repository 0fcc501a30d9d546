//! A cluster for the tests, examples and benches.
//!
//! It is served in memory, unless the program runs under `scripts/with-apiserver`.

#![allow(clippy::missing_errors_doc, clippy::missing_panics_doc, clippy::must_use_candidate)]

mod cluster;
pub mod counter;
mod gateway;
mod log;
mod proxy;
pub mod replies;
mod server;
mod tap;
mod webhook;

pub use cluster::{Cluster, ClusterArgs};
pub use gateway::{Fate, Gateway};
pub use log::logged;
pub use proxy::Proxy;
pub use server::{SpareServer, config};
pub use tap::{Exchange, Tap};
pub use webhook::{Verdict, Webhook};
