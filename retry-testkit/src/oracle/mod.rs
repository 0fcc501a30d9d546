//! Which runs a subject needs, and whether each is right.
//!
//! There is no model of what the subject should do. A run with a fault is held against *sound* runs,
//! which have no race in them: the undisturbed ones, and those with a rival before or after the subject.

mod baseline;
mod call;
mod coverage;
mod finding;
mod judge;
mod operator;
mod reconciler;
mod replicas;
mod subject;

pub(crate) use call::check_call;
pub(crate) use coverage::{Coverage, Race, Section, Write};
pub use finding::FailureKind;
pub(crate) use finding::Finding;
pub(crate) use operator::check_operator;
pub(crate) use reconciler::check_reconciler;
pub(crate) use replicas::{REPLICAS, check_replicas};

pub(crate) type Verdict = Result<Coverage, Finding>;
