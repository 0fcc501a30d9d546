//! The test kit's captured replies, as errors and clients of this workspace's kube.

use http::Response;
use kube::Client;
use kube::client::Body;
pub use retry_testkit::__private::{Reply, replies as all};

/// The reply of that name.
pub fn named(name: &str) -> Reply {
    all().find(|reply| reply.name == name).unwrap_or_else(|| panic!("no reply is named {name}"))
}

/// The error that kube makes of the named reply, which must be a `Status`.
pub fn error(name: &str) -> kube::Error {
    kube::Error::Api(serde_json::from_str(&named(name).body).unwrap())
}

/// A write with a stale resourceVersion.
pub fn conflict() -> kube::Error {
    error("stale-replace")
}

/// A 409 that is no conflict.
pub fn already_exists() -> kube::Error {
    error("already-exists")
}

/// A client that gets `reply` to every request.
pub fn client(reply: &Reply) -> Client {
    let Reply { http, body, .. } = reply.clone();
    let service = tower::service_fn(move |_| {
        let body = Body::from(body.clone().into_bytes());
        std::future::ready(Response::builder().status(http).body(body))
    });
    Client::new(service, "default")
}
