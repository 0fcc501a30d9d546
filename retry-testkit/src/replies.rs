//! Error replies captured from kube-apiserver 1.34.3, each with its class.

use retry_runtime::Class;
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Deserialize)]
pub struct Reply {
    pub name: String,
    /// As `on` spells it.
    pub class: String,
    pub http: u16,
    /// It need not be JSON.
    pub body: String,
}

pub fn all() -> impl Iterator<Item = Reply> {
    let lines = include_str!("api-errors.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).expect("each line is a reply"))
}

/// A real API server's reply of that class, in whichever type your kube keeps it:
/// `kube::Error::Api(retry_testkit::status(Class::Conflict))`.
///
/// The replies are from kube-apiserver 1.34.3. That for `Throttled` asks for a wait of 10 s, and
/// that for `Unavailable` for one of 1 s.
///
/// # Panics
///
/// For [`Class::Connection`], which has no reply, and if `T` can't be read from a `Status`.
#[track_caller]
pub fn status<T: DeserializeOwned>(class: Class) -> T {
    let Some(reply) = all().find(|reply| reply.class == class.as_str()) else {
        panic!("the class `{class}` has no reply: use `kube::Error::Service` with an `io::Error`")
    };
    serde_json::from_str(&reply.body).expect("the type asked for must be kube's `Status`")
}
