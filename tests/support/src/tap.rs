//! The test kit's tap, on a client of this workspace's kube.

use std::ops::Deref;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use retry_testkit::__private as kit;

/// A client whose requests are recorded, and can be made to lose races.
pub struct Tap {
    client: Client,
    tap: kit::Tap,
}

impl Tap {
    /// Taps `inner`.
    pub fn new(inner: Client) -> Self {
        let (tap, namespace) = (kit::Tap::default(), inner.default_namespace().to_owned());
        let shared = tap.clone();
        let service = tower::service_fn(move |request| {
            let (tap, inner) = (shared.clone(), inner.clone());
            async move { tap.pass(request, |request| inner.send(request)).await }
        });
        Self { client: Client::new(service, namespace), tap }
    }

    /// The tapped client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Objects in the default namespace, through the tapped client.
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType: Default>>(&self) -> Api<K> {
        Api::default_namespaced(self.client())
    }
}

impl Deref for Tap {
    type Target = kit::Tap;

    fn deref(&self) -> &kit::Tap {
        &self.tap
    }
}
