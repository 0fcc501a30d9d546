//! From stored JSON and a typed change to a patch, for the helpers of `retry-runtime`.
//!
//! Depend on that crate: this one has no stable API.
//!
//! | Module | Job |
//! |---|---|
//! | `merge` | Makes the closure's change to the stored JSON |
//! | `ask` | Learns how the user's type reads JSON, by having it parse small samples |
//! | `gate` | Checks the result, and uses neither of those |
//! | `doubts` | Tells from a dry run whether unknown fields that the merge dropped are only defaults |
//! | `patch`, `cached` | Turn the result into a request |

#![allow(clippy::missing_errors_doc, clippy::must_use_candidate)]

mod ask;
pub mod cached;
mod doubts;
mod gate;
mod go_json;
pub mod json;
mod merge;
mod patch;
mod refusal;

use serde_json::Value;

pub use doubts::{Meaning, Merged};
pub use merge::merge;
pub use patch::Patch;
pub use refusal::{Misfit, Refusal};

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

/// What a closure's edit to a list means, for a helper's `match_items`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Items {
    /// Items keep their places, and new ones come at the end. A shorter list is refused, and so is a set.
    InPlace,
    /// This field identifies an item. Give its name in the JSON, with dots for a nested one, as in
    /// `"backend.service.name"`. It is refused if two items share a value, or one has none.
    By(&'static str),
    /// An item that changed is a new one, and starts with no unknown fields.
    Equal,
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
