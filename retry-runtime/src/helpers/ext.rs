//! `api.retrying(policy)`, for the versions of kube that have a feature.

#![allow(unused_imports, reason = "these versions have their own `metadata_api`")]

use super::Retrying;
use super::adapter::ByFeature;
use crate::policy::Policy;

/// Adds [`retrying`](Self::retrying) to `kube::Api`. It needs the feature `kube-4` or `kube-5`,
/// whichever matches your kube. [`retrying!`](crate::retrying!) does the same on any kube.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use retry_runtime::{ApiExt, Outcome, Policy};
///
/// async fn freeze(api: &kube::Api<ConfigMap>, name: &str) -> kube::Result<Outcome<ConfigMap>> {
///     api.retrying(Policy::DEFAULT).modify(name, |live| live.immutable = Some(true)).await
/// }
/// ```
pub trait ApiExt: Sealed + Sized {
    /// Offers [helpers](Retrying) that retry by `policy`.
    fn retrying(&self, policy: Policy) -> Retrying<'_, Self> {
        super::retrying(self, policy, "retry_runtime")
    }
}

#[expect(unnameable_types, reason = "that is what seals `ApiExt`")]
pub trait Sealed {}

macro_rules! for_kube {
    ($kube:ident) => {
        impl<K> Sealed for $kube::Api<K> {}
        impl<K> ApiExt for $kube::Api<K> {}
        __adapter!(ByFeature, $kube);
    };
}

#[cfg(feature = "kube-4")]
for_kube!(kube4);
#[cfg(feature = "kube-5")]
for_kube!(kube);
