// These come first, and so take the place of the page's links to files.
//! [verdicts]: Check#faults
//! [server]: Server
//! [real]: Check::against
//!
#![doc = include_str!("../README.md")]
#![allow(clippy::must_use_candidate, reason = "most of what is `pub` is hidden")]

// The layers, from the top. Each imports only from the groups below its own.
mod api;

mod oracle;

mod explain;
mod faults;
mod sim;

mod backend;
mod compare;

mod trace;

mod server;

mod clock;
mod field;
mod json;
mod path;

// Users reach these only through `__private`.
#[allow(missing_docs)]
mod losses;
#[allow(missing_docs, clippy::missing_panics_doc)]
mod replies;
#[allow(missing_docs, clippy::missing_errors_doc)]
mod wire;

pub use api::{Check, Failure, Report};
pub use oracle::FailureKind;
pub use replies::status;
pub use server::Server;

/// What this project's own tests and examples use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::losses::Losses;
    pub use crate::replies::{Reply, all as replies};
    pub use crate::wire::Service;
}
