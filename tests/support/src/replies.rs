//! Error replies captured from kube-apiserver 1.34.3, each with its class.

use http::Response;
use kube::Client;
use kube::client::Body;
use serde::Deserialize;

/// One captured reply.
#[derive(Clone, Deserialize)]
pub struct Reply {
    /// What the tests call it.
    pub name: String,
    /// Its class, as `on` spells it.
    pub class: String,
    /// The HTTP status code.
    pub http: u16,
    /// The body, which need not be JSON.
    pub body: String,
}

/// Every captured reply.
pub fn all() -> impl Iterator<Item = Reply> {
    include_str!("../api-errors.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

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

impl Reply {
    /// A client that gets this reply to every request.
    pub fn client(&self) -> Client {
        let reply = self.clone();
        let service = tower::service_fn(move |_| std::future::ready(reply.response()));
        Client::new(service, "default")
    }

    pub(crate) fn response(&self) -> http::Result<Response<Body>> {
        Response::builder().status(self.http).body(self.body.clone().into_bytes().into())
    }
}
