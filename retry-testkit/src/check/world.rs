//! The server that one run has to itself: a store in memory, or a namespace of a real one.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use http::Method;
use serde_json::{Value, json};

use super::actor::Local;
use super::noise::mask;
use super::state::State;
use crate::path::Path;
use crate::server::{Store, serve, unsupported};
use crate::wire::{self, BoxError, Request, Response};

pub(super) trait Remote {
    fn send(&self, request: Request) -> Local<'_, Result<Response, BoxError>>;
}

impl<F: AsyncFn(Request) -> Result<Response, BoxError>> Remote for F {
    fn send(&self, request: Request) -> Local<'_, Result<Response, BoxError>> {
        Box::pin(self(request))
    }
}

pub(super) struct World<'a> {
    server: Server<'a>,
    pub namespace: String,
    /// Each object that anyone has written, in the order of its first write.
    pub written: Vec<Path>,
}

enum Server<'a> {
    InMemory(Store),
    Remote(&'a dyn Remote),
}

impl<'a> World<'a> {
    pub(super) fn in_memory(seed: u64, without_status: &[String]) -> Self {
        let mut store = Store::new(seed);
        for plural in without_status {
            store.without_status(plural);
        }
        Self { server: Server::InMemory(store), namespace: "default".into(), written: Vec::new() }
    }

    pub(super) async fn remote(remote: &'a dyn Remote) -> Result<Self, String> {
        let namespace = format!("retry-check-{:016x}", RandomState::new().hash_one(()));
        let object =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        let mut world = Self { server: Server::Remote(remote), namespace, written: Vec::new() };
        world.own(Method::POST, &Path::of_namespace(""), &object).await?;
        Ok(world)
    }

    pub(super) fn is_in_memory(&self) -> bool {
        matches!(self.server, Server::InMemory(_))
    }

    /// Serves a request of the user's, or a rival's.
    pub(super) async fn send(&mut self, request: Request) -> Result<Response, BoxError> {
        let (method, path) = (request.method().clone(), Path::parse(request.uri().path()));
        if let Some(why) = self.refusal(&request, path.as_ref()) {
            return Ok(unsupported(why));
        }
        let response = self.pass(request).await?;
        if let Some(mut path) =
            path.filter(|_| method != Method::GET && response.status().is_success())
        {
            if path.id.name.is_empty() {
                let created = wire::json(response.body());
                path.id.name = created["metadata"]["name"].as_str().unwrap_or_default().into();
            }
            let is_new = !path.id.name.is_empty() && self.written.iter().all(|it| it.id != path.id);
            self.written.extend(is_new.then_some(path));
        }
        Ok(response)
    }

    fn refusal(&self, request: &Request, path: Option<&Path>) -> Option<String> {
        let Server::Remote(_) = self.server else { return None };
        let (method, uri) = (request.method(), request.uri());
        let mut query = uri.query().unwrap_or_default().split('&');
        if query.any(|it| ["watch=true", "watch=1", "follow=true"].contains(&it)) {
            return Some(format!(
                "the kit doesn't support a reply that never ends, as to {method} {uri}"
            ));
        }
        let is_inside =
            path.is_some_and(|path| path.id.namespace.as_ref() == Some(&self.namespace));
        (method != Method::GET && !is_inside).then(|| {
            format!("{method} {} is a write outside the client's default namespace", uri.path())
        })
    }

    async fn pass(&mut self, request: Request) -> Result<Response, BoxError> {
        match &mut self.server {
            Server::InMemory(store) => Ok(serve(store, &request)),
            Server::Remote(remote) => remote.send(request).await,
        }
    }

    /// A request of the kit's own. `None` if the object is absent.
    pub(super) async fn own(
        &mut self,
        method: Method,
        path: &Path,
        body: &Value,
    ) -> Result<Option<Value>, String> {
        let url = path.object_url();
        let failed = |why| format!("the kit's own request {method} {url} failed: {why}");
        match self.pass(wire::request(method.clone(), &url, body)).await {
            Ok(reply) if reply.status().is_success() => Ok(Some(wire::json(reply.body()))),
            Ok(reply) if reply.status() == 404 && method != Method::POST => Ok(None),
            Ok(reply) => Err(failed(String::from_utf8_lossy(reply.body()).into_owned())),
            Err(error) => Err(failed(error.to_string())),
        }
    }

    /// What the run has left.
    pub(super) async fn state(&mut self) -> Result<State, String> {
        let (mut objects, written) = (BTreeMap::new(), self.written.clone());
        for path in &written {
            let Some(mut object) = self.own(Method::GET, path, &Value::Null).await? else {
                continue;
            };
            mask(&mut object, &self.namespace);
            objects.insert(path.id.clone(), object);
        }
        Ok(State { namespace: self.namespace.clone(), objects, written })
    }

    /// Removes what the run has left on a real server.
    pub(super) async fn close(mut self) -> Result<(), String> {
        let Server::Remote(_) = self.server else { return Ok(()) };
        let cleared = self.clear_finalizers().await;
        self.own(Method::DELETE, &Path::of_namespace(&self.namespace), &Value::Null).await?;
        cleared
    }

    /// No controller will come to clear them, and they would keep the namespace for good.
    async fn clear_finalizers(&mut self) -> Result<(), String> {
        for path in std::mem::take(&mut self.written) {
            let object = self.own(Method::GET, &path, &Value::Null).await?;
            if object.is_some_and(|it| it["metadata"]["finalizers"].is_array()) {
                self.own(Method::PATCH, &path, &json!({"metadata": {"finalizers": null}})).await?;
            }
        }
        Ok(())
    }
}
