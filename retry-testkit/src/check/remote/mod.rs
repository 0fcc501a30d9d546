//! One run's use of a real server.

mod guard;
mod link;
mod query;

use std::hash::{BuildHasher, RandomState};

use http::Method;
use serde_json::{Value, json};

use crate::path::Path;
use crate::server::unsupported;
use crate::wire::{BoxError, Request, Response};
use guard::Access;
pub(super) use link::{Remote, object_in};

pub(super) struct Visit<'a> {
    remote: &'a dyn Remote,
    pub namespace: String,
}

impl<'a> Visit<'a> {
    pub(super) async fn open(remote: &'a dyn Remote) -> Result<Self, String> {
        let namespace = format!("retry-check-{:016x}", RandomState::new().hash_one(()));
        let object =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        remote.own(Method::POST, &Path::of_namespace("").object_url(), &object).await?;
        Ok(Self { remote, namespace })
    }

    pub(super) async fn send(&mut self, request: Request) -> Result<Response, BoxError> {
        match self.refusal(&request) {
            Some(why) => Ok(unsupported(why)),
            None => self.remote.send(request).await,
        }
    }

    fn refusal(&self, request: &Request) -> Option<String> {
        let (method, url) = (request.method(), request.uri().path());
        match guard::access(request) {
            Ok(Access::Write(path)) if path.id.namespace.as_ref() != Some(&self.namespace) => {
                Some(format!("{method} {url} is a write outside the client's default namespace"))
            }
            access => access.err(),
        }
    }

    /// Removes what the run has left.
    pub(super) async fn close(self, written: &[Path]) -> Result<(), String> {
        let cleared = self.clear_finalizers(written).await;
        let url = Path::of_namespace(&self.namespace).object_url();
        self.remote.own(Method::DELETE, &url, &Value::Null).await?;
        cleared
    }

    /// No controller will come to clear them, and they would keep the namespace for good.
    async fn clear_finalizers(&self, written: &[Path]) -> Result<(), String> {
        for url in written.iter().map(Path::object_url) {
            let object = self.remote.own(Method::GET, &url, &Value::Null).await?;
            if object.is_some_and(|it| it["metadata"]["finalizers"].is_array()) {
                let patch = json!({"metadata": {"finalizers": null}});
                self.remote.own(Method::PATCH, &url, &patch).await?;
            }
        }
        Ok(())
    }
}
