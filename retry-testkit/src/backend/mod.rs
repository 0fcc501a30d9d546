//! The server that one run has to itself: a store in memory, or a namespace of a real one.

mod memory;
mod remote;

use std::sync::Arc;

use http::Method;
use serde_json::Value;

use crate::path::{ObjectId, Path};
use crate::wire::{self, BoxError, Local, Request, Response};
pub(crate) use remote::{Reach, Remote};

pub(crate) trait Backend {
    /// The clients' default.
    fn namespace(&self) -> &str;

    /// Even if this fails, there may be something to [close](Self::close).
    fn open(&mut self) -> Local<'_, Result<(), String>>;

    fn send(&mut self, request: Request) -> Local<'_, Result<Response, BoxError>>;

    /// `Null` if it is absent, or belongs to another user of a real server, so that none of the
    /// kit's rivals tries to change it.
    fn get<'a>(&'a mut self, path: &'a Path) -> Local<'a, Result<Arc<Value>, String>>;

    /// Finishes the deletes that take a while, if that is up to the kit.
    fn finish_deletes(&mut self);

    /// Lets a lease run out, if the wall's clock won't see to that.
    fn expire_lease(&mut self, id: &ObjectId);

    /// Whether something outside the run may write the object's status.
    fn has_controller(&self, id: &ObjectId) -> bool;

    /// Another server with the same objects, if that can be had. It goes on from that seed.
    fn fork(&self, seed: u64) -> Option<Box<dyn Backend>>;

    /// Removes what the run has made. Returns a line for each object that is left.
    fn close(&mut self) -> Local<'_, Vec<String>>;
}

/// Where the runs of a check get their servers.
#[derive(Default)]
pub(crate) struct Servers<'a> {
    pub remote: Option<Box<dyn Remote + 'a>>,
    pub reach: Reach,
    pub without_status: Vec<String>,
}

impl Servers<'_> {
    /// In memory, runs of one `seed` get the same versions, UIDs and generated names.
    pub(crate) fn for_run(&self, seed: u64) -> Box<dyn Backend + '_> {
        match &self.remote {
            Some(remote) => Box::new(remote::Visit::new(&**remote, self.reach)),
            None => Box::new(memory::new(seed, &self.without_status)),
        }
    }
}

impl dyn Backend + '_ {
    /// A request of the kit's own. `None` if the object is absent.
    pub(crate) async fn own(
        &mut self,
        method: Method,
        path: &Path,
        body: &Value,
    ) -> Result<Option<Value>, String> {
        let url = path.object_url();
        object_in(self.send(wire::request(method.clone(), &url, body)).await, &method, &url)
    }
}

/// Reads the reply to a request of the kit's own. `None` if the object is absent.
fn object_in(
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
