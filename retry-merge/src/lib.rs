//! From stored JSON and a typed change to a patch, for the helpers of `retry-runtime`.
//!
//! Depend on that crate: this one has no stable API.
//!
//! | Module | Job |
//! |---|---|
//! | `merge` | Makes the closure's change to the stored JSON |
//! | `ask` | Learns how the user's type reads JSON, by having it parse small samples |
//! | `gate` | Checks the result, and uses neither of those |
//! | `patch`, `cached` | Turn the result into a request |

#![allow(clippy::missing_errors_doc, clippy::must_use_candidate)]

mod ask;
pub mod cached;
mod gate;
mod go_json;
pub mod json;
mod merge;
mod patch;
mod refusal;

use serde_json::Value;

pub use merge::merge;
pub use patch::Patch;
pub use refusal::Refusal;

/// An object in each of its forms.
#[derive(Clone, Copy)]
pub struct Views<'a> {
    /// As the server has it.
    pub stored: &'a Value,
    /// As the type read that.
    pub before: &'a Value,
    /// As the closure left it.
    pub after: &'a Value,
}

/// Which endpoint a write goes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// The object's own.
    Object,
    /// The status subresource.
    Status,
}

/// Parses JSON as the user's type, and serialises that again. The result is the JSON's *reading*.
type Retype = fn(&Value) -> serde_json::Result<Value>;
