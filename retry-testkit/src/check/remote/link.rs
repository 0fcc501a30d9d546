//! The user's way to the server, and the kit's own requests over it.

use std::sync::Arc;

use http::Method;
use serde_json::Value;

use crate::check::actor::Local;
use crate::wire::{self, BoxError, Request, Response};

pub(in crate::check) trait Remote {
    fn send(&self, request: Request) -> Local<'_, Result<Response, BoxError>>;
}

impl<F: AsyncFn(Request) -> Result<Response, BoxError>> Remote for F {
    fn send(&self, request: Request) -> Local<'_, Result<Response, BoxError>> {
        Box::pin(self(request))
    }
}

impl dyn Remote + '_ {
    pub(super) async fn get(&self, url: &str) -> Result<Option<Value>, String> {
        self.own(Method::GET, url, &Value::Null).await
    }

    /// A request of the kit's own. `None` if the object is absent.
    pub(super) async fn own(
        &self,
        method: Method,
        url: &str,
        body: &Value,
    ) -> Result<Option<Value>, String> {
        let reply = self.send(wire::request(method.clone(), url, body)).await;
        object_in(reply, &method, url)
    }
}

/// Reads the reply to a request of the kit's own. `None` if the object is absent.
pub(in crate::check) fn object_in(
    reply: Result<Response, BoxError>,
    method: &Method,
    url: &str,
) -> Result<Option<Value>, String> {
    let failed = |why| format!("the kit's own request {method} {url} failed: {why}");
    match reply {
        Ok(reply) if reply.status().is_success() => {
            Ok(Some(Arc::unwrap_or_clone(wire::parsed(&reply))))
        }
        Ok(reply) if reply.status() == 404 && method != Method::POST => Ok(None),
        Ok(reply) => Err(failed(String::from_utf8_lossy(reply.body()).into_owned())),
        Err(error) => Err(failed(error.to_string())),
    }
}
