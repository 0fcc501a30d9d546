//! Retry Kubernetes writes on 409 Conflict, with one attribute.
//!
//! The API server refuses a write when someone else changed the object since it was read. The cure
//! is to read, change and write again, and [`#[retry_on_conflict]`](macro@retry_on_conflict) does
//! that by running a function's body again:
//!
//! ```
//! use k8s_openapi::api::core::v1::Node;
//! use kube::api::{Api, PostParams};
//!
//! #[retry_runtime::retry_on_conflict]
//! async fn cordon(api: &Api<Node>, name: &str) -> kube::Result<Node> {
//!     let mut node = api.get(name).await?; // read again on every attempt
//!     node.spec.get_or_insert_default().unschedulable = Some(true);
//!     api.replace(name, &PostParams::default(), &node).await
//! }
//! ```
//!
//! It works with your own kube, from 0.95 on, and waits on tokio's timer. It turns on the feature
//! `serde_json/float_roundtrip` for your whole binary, so that the helpers never alter a stored number.
//!
//! | To | Use |
//! |---|---|
//! | Retry a function | [`retry_on_conflict`](macro@retry_on_conflict), which lists every option |
//! | Retry a block | [`retry!`] |
//! | Name a policy, or read one from a file | [`policy!`], [`Policy`] |
//! | Hold a crate to limits | [`enforce!`], [`Rules`] |
//! | See retries in logs and metrics | [`set_observer`], [`RetryEvent`] |
//! | Tell errors apart | [`classify!`], [`Class`], [`Classify`] |
//! | Modify, upsert or create with no loop of your own | [`retrying!`] |

#![allow(clippy::must_use_candidate, reason = "most of what is `pub` is only for generated code")]

mod class;
mod const_text;
mod enforce;
mod event;
mod helpers;
mod observer;
mod policy;
mod rules;
mod schedule;

// Users reach these only through `__private`, and never need to name what they return or ask for.
#[allow(missing_docs, unnameable_types)]
mod argument;
#[allow(missing_docs)]
mod call;
#[allow(missing_docs, unnameable_types)]
mod classify;
#[allow(missing_docs, unnameable_types)]
mod ending;
#[allow(missing_docs)]
mod inference;
#[allow(missing_docs)]
mod process;
#[allow(missing_docs)]
mod turn;
#[allow(unnameable_types)]
mod wait;

pub use class::{Class, Classify};
pub use event::{EventKind, GiveUpReason, RetryEvent};
pub use helpers::{Outcome, Retrying};
pub use observer::{AlreadySet, set_observer};
pub use policy::{Policy, PolicyError};
#[doc(inline)]
pub use retry_merge::Items;
pub use rules::{BrokenRule, Rules};

#[doc = include_str!("../docs/classify.md")]
pub use retry_macros::classify;
#[doc = include_str!("../docs/policy.md")]
pub use retry_macros::policy;
#[doc = include_str!("../docs/retry.md")]
pub use retry_macros::retry;
#[doc = include_str!("../docs/retry_on_conflict.md")]
pub use retry_macros::retry_on_conflict;
#[doc = include_str!("../docs/retrying.md")]
pub use retry_macros::retrying;

/// What generated code and the test kit call. It changes with them: they are pinned to this version.
#[doc(hidden)]
pub mod __private {
    // The attribute and `retry!`: the loop, and the arguments.
    pub use crate::argument::{KeepBorrowed, KeepCloned, KeepClosure, KeepLent, Probe, Reborrow};
    pub use crate::call::{Call, Terms, no_observe, no_when};
    pub use crate::ending::{Held, give_up};
    pub use crate::event::Site;
    pub use crate::inference::{OutputType, observe, output, unchanged};
    pub use crate::turn::{Key, Turn};

    // Those two and `classify!`: the class of an error.
    pub use crate::__answers as answers;
    pub use crate::__if_kube_has_another_name_set_the_kube_option as if_kube_has_another_name_set_the_kube_option;
    pub use crate::classify::{
        Referent, class_of, classified, no_kube, status_reader, unclassified,
    };

    // Every macro that takes a policy's options.
    pub use crate::policy::keywords::{
        adaptive_base, full_jitter, unlimited_steps, unlimited_until_timeout,
    };
    pub use crate::policy::ranges::{
        integer, valid_factor, valid_jitter, valid_steps, valid_wide_steps,
    };

    // `enforce!`, and the sites that it checks.
    pub use crate::__rules as rules;
    pub use crate::enforce::{__RETRY_RULES, Enforced, enforce, enforce_overrides};

    // `retrying!`.
    pub use crate::__adapter as adapter;
    pub use crate::classify::StatusReader;
    pub use crate::helpers::adapter::{Adapter, Fault, NoMetadataApi, Reply, Request, Verb};
    pub use crate::helpers::once::{Echo, Failed, Head, SentOnce};
    pub use crate::helpers::retrying;
    pub use serde::Serialize;
    pub use serde::de::DeserializeOwned;
    pub use serde_json::from_value;

    // The test kit.
    pub use crate::classify::class_of_reply;
    pub use crate::process::{Decision, with_new_keys_in_tasks, with_own_keys};
}
