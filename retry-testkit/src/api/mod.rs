//! What users see: the check that they build, and its two verdicts.

mod check;
mod closure;
mod failure;
mod report;

pub use check::Check;
pub use failure::Failure;
pub use report::Report;
