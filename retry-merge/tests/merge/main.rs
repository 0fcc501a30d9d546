//! The merge, with no server and no kube.

mod model;
mod property;
mod server;
