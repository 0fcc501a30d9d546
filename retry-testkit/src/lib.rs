#![doc = include_str!("../README.md")]
#![allow(clippy::must_use_candidate, reason = "most of what is `pub` is hidden")]

mod check;
mod clock;
mod json;
mod path;
mod server;

// Users reach these only through `__private`.
#[allow(missing_docs)]
mod losses;
#[allow(missing_docs, clippy::missing_panics_doc)]
mod replies;
#[allow(missing_docs, clippy::missing_errors_doc)]
mod wire;

pub use check::{Check, Failure, FailureKind, Report};
pub use replies::status;
pub use server::Server;

/// What this project's own tests and examples use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::losses::Losses;
    pub use crate::replies::{Reply, all as replies};
    pub use crate::wire::Service;
}
