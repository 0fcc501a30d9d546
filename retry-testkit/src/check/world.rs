//! The server that one run has to itself: a store in memory, or a namespace of a real one.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde_json::Value;

use super::field;
use super::noise::mask;
use super::remote::{Reach, Remote, Visit, is_review, object_in};
use super::state::State;
use crate::path::{ObjectId, Path};
use crate::server::{Store, is_built_in, serve};
use crate::wire::{self, BoxError, Request, Response};

pub(super) struct World<'a> {
    server: Server<'a>,
    pub namespace: String,
    /// Each object that anyone has written, in the order of its first write.
    pub written: Vec<Path>,
    /// Those whose status anyone has written.
    with_status: BTreeSet<ObjectId>,
}

enum Server<'a> {
    InMemory(Store),
    Remote(Visit<'a>),
}

impl<'a> World<'a> {
    pub(super) fn in_memory(store: Store) -> Self {
        Self::new(Server::InMemory(store), "default".into())
    }

    pub(super) fn remote(remote: &'a dyn Remote, reach: Reach) -> Self {
        let visit = Visit::new(remote, reach);
        let namespace = visit.namespace.clone();
        Self::new(Server::Remote(visit), namespace)
    }

    fn new(server: Server<'a>, namespace: String) -> Self {
        Self { server, namespace, written: Vec::new(), with_status: BTreeSet::new() }
    }

    /// Makes the run's namespace. Even if that fails, there may be something to [close](Self::close).
    pub(super) async fn open(&mut self) -> Result<(), String> {
        match &mut self.server {
            Server::InMemory(_) => Ok(()),
            Server::Remote(visit) => visit.create_namespace().await,
        }
    }

    /// Serves a request of the user's, or a rival's.
    pub(super) async fn send(&mut self, request: Request) -> Result<Response, BoxError> {
        let (method, path) = (request.method().clone(), Path::parse(request.uri().path()));
        let path = path.filter(|it| method != Method::GET && !stores_nothing(it));
        let response = self.pass(request).await?;
        if let Some(mut path) = path.filter(|_| response.status().is_success()) {
            if path.id.name.is_empty() {
                let created = wire::parsed(&response);
                path.id.name = created["metadata"]["name"].as_str().unwrap_or_default().into();
            }
            if path.subresource.as_deref() == Some("status") {
                self.with_status.insert(path.id.clone());
            }
            let is_new = !path.id.name.is_empty() && self.written.iter().all(|it| it.id != path.id);
            self.written.extend(is_new.then_some(path));
        }
        Ok(response)
    }

    async fn pass(&mut self, request: Request) -> Result<Response, BoxError> {
        match &mut self.server {
            Server::InMemory(store) => Ok(serve(store, &request)),
            Server::Remote(visit) => Box::pin(visit.send(request)).await,
        }
    }

    /// A request of the kit's own. `None` if the object is absent, or belongs to another user of a
    /// real server, so that no built-in rival tries to change it.
    pub(super) async fn own(
        &mut self,
        method: Method,
        path: &Path,
        body: &Value,
    ) -> Result<Option<Value>, String> {
        if is_review(&path.id) {
            return Ok(None);
        }
        let url = path.object_url();
        let reply = self.pass(wire::request(method.clone(), &url, body)).await;
        match (object_in(reply, &method, &url)?, &self.server) {
            (Some(object), Server::Remote(visit)) if !visit.owns(path, &object).await? => Ok(None),
            (object, _) => Ok(object),
        }
    }

    /// Takes out what is no difference. A cluster's controllers write the status of a built-in object
    /// whenever they get to it, so that counts only if the run wrote it too.
    pub(super) fn mask(&self, id: &ObjectId, object: &mut Value) {
        mask(object, &self.namespace);
        let is_ours = self.with_status.contains(id) || id.resource() == "nodes";
        if matches!(self.server, Server::Remote(_)) && is_built_in(id) && !is_ours {
            field::remove(object, "/status");
        }
    }

    /// A real server's controllers take their own time.
    pub(super) fn finish_deletes(&mut self) {
        if let Server::InMemory(store) = &mut self.server {
            store.finish_deletes();
        }
    }

    /// What the run has left.
    pub(super) async fn state(&mut self) -> Result<State, String> {
        // Otherwise a run that waited to retry would end with fewer objects than one that didn't.
        self.finish_deletes();
        let (mut objects, written) = (BTreeMap::new(), self.written.clone());
        for path in &written {
            let Some(mut object) = self.own(Method::GET, path, &Value::Null).await? else {
                continue;
            };
            self.mask(&path.id, &mut object);
            objects.insert(path.id.clone(), object);
        }
        Ok(State { namespace: self.namespace.clone(), objects, written })
    }

    /// Removes what the run has made on a real server. Returns a line for each object that is left.
    pub(super) async fn close(self) -> Vec<String> {
        match self.server {
            Server::InMemory(_) => Vec::new(),
            Server::Remote(visit) => Box::pin(visit.clean_up()).await,
        }
    }
}

/// Whether a write to this path only gets an answer, as a review and a request for a token do.
pub(super) fn stores_nothing(path: &Path) -> bool {
    is_review(&path.id) || path.subresource.as_deref() == Some("token")
}
