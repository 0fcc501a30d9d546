//! Why a check failed, as its user reads it.

use std::fmt::{self, Debug, Display};

use crate::oracle::{FailureKind, Finding};

/// Why a check failed. It prints the request that was raced, each request with its reply, and the
/// fields that differ. Where the requests show a likely cause, it prints that with its fix. `Debug`
/// prints the same, so `unwrap` does too.
#[derive(Clone)]
pub struct Failure(pub(super) Finding);

impl Failure {
    /// What kind of failure it is.
    #[must_use]
    pub const fn kind(&self) -> FailureKind {
        self.0.kind
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.explanation)
    }
}

impl Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
