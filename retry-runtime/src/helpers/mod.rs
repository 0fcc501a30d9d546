//! Ready-made read, change and write loops on `kube::Api`.

mod merge_patch;

use crate::policy::Policy;

// One implementation, compiled once against each major version of kube.

#[cfg(feature = "kube-4")]
#[path = "."]
mod v4 {
    use kube4 as kube;
    mod methods;
}

#[cfg(feature = "kube-5")]
#[path = "."]
#[allow(clippy::duplicate_mod)]
mod v5 {
    use ::kube;
    mod methods;
}

/// Adds [`retrying`](Self::retrying) to `kube::Api`. It needs the feature `kube-4` or `kube-5`,
/// whichever matches your kube.
///
/// ```
/// use k8s_openapi::api::apps::v1::Deployment;
/// use retry_runtime::{ApiExt, Policy};
///
/// async fn scale(api: &kube::Api<Deployment>, name: &str) -> kube::Result<Deployment> {
///     let scaled = api
///         .retrying(Policy::DEFAULT)
///         .modify(name, |live| live.spec.get_or_insert_default().replicas = Some(3))
///         .await?;
///     Ok(scaled.into_inner())
/// }
/// ```
pub trait ApiExt: Sealed + Sized {
    /// Offers [helpers](Retrying) that retry by `policy`.
    fn retrying(&self, policy: Policy) -> Retrying<'_, Self> {
        Retrying { api: self, policy }
    }
}

pub trait Sealed {}

/// An `Api` with a [`Policy`], from [`ApiExt::retrying`].
///
/// A typed `get` and `replace` erases the fields that the Rust type doesn't know. These helpers
/// keep them, by sending only the difference, as a merge patch that carries the resourceVersion
/// that they read. So:
///
/// - They need the `get` and `patch` verbs, and `create` to create.
/// - A list that the closure changed is replaced whole, and its items lose any unknown fields.
/// - A field set to JSON `null` is removed.
///
/// The closure runs once for each attempt. For a change that can fail or must await, use
/// [the attribute](macro@crate::retry_on_conflict).
#[derive(Debug)]
#[must_use = "this does nothing until one of its methods is awaited"]
pub struct Retrying<'a, Api> {
    api: &'a Api,
    policy: Policy,
}

/// What a [helper](Retrying) did, with the object as the server now has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<K> {
    /// The object was absent, and this call created it.
    Created(K),
    /// This call changed the object.
    Updated(K),
    /// The stored object is as it was.
    Unchanged(K),
}

impl<K> Outcome<K> {
    /// The object, whatever happened to it.
    pub fn into_inner(self) -> K {
        match self {
            Self::Created(object) | Self::Updated(object) | Self::Unchanged(object) => object,
        }
    }
}
