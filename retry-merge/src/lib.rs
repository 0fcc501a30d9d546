//! From stored JSON and a typed change to a patch, for the helpers of `retry-runtime`.
//!
//! Depend on that crate: this one has no stable API.

#![allow(missing_docs, clippy::missing_errors_doc, clippy::must_use_candidate)]

pub mod cached;
pub mod json;
pub mod merge;
pub mod patch;

/// Which endpoint a write goes to.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Object,
    Status,
}
