//! The user's way to the server, and the kit's own requests over it.

use http::Method;
use serde_json::Value;

use crate::backend::object_in;
use crate::wire::{self, BoxError, Local, Request, Response};

pub(crate) trait Remote {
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
