//! The merge, with no server and no kube.

mod growth;
mod model;
mod property;
mod server;
mod types;
