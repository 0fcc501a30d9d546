//! One run's use of a real server, which others may be using too.
//!
//! The guard sorts each request. A list goes through the view, and a write into the ledger, from
//! which the clean-up works.

mod clean_up;
mod definition;
mod finalize;
mod guard;
mod label;
mod ledger;
mod link;
mod outside;
mod patience;
mod query;
mod unanswered;
mod view;
mod write;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Backend, object_in};
use crate::path::{ObjectId, Path};
use crate::server::{Unsupported, is_built_in, unsupported};
use crate::wire::{self, BoxError, Local, Request, Response};
use definition::is_definition;
use guard::Access;
use label::{DEFAULT_OF_RUN, KIT, MANAGED_BY};
use ledger::{Ledger, Sent, finalizers, is_namespace, metadata};
pub(crate) use link::Remote;
use write::{Verb, Write};

const NAMESPACE_PREFIX: &str = "retry-check-";

/// Where a run may create objects.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reach {
    #[default]
    OwnNamespace,
    Anywhere,
}

pub(super) struct Visit<'a> {
    remote: &'a dyn Remote,
    reach: Reach,
    /// The clients' default.
    namespace: String,
    ledger: Ledger,
    /// The rest of each list that was cut, by the number in its token.
    later_pages: Vec<Value>,
}

/// Why a request has no reply from the server.
enum Stop {
    Refused(String),
    Connection(BoxError),
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Refused(why)
    }
}

impl From<BoxError> for Stop {
    fn from(error: BoxError) -> Self {
        Self::Connection(error)
    }
}

impl Backend for Visit<'_> {
    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn open(&mut self) -> Local<'_, Result<(), String>> {
        Box::pin(self.create_namespace())
    }

    fn send(&mut self, request: Request) -> Local<'_, Result<Response, BoxError>> {
        Box::pin(async {
            match self.serve(request).await {
                Ok(reply) => Ok(reply),
                Err(Stop::Refused(why)) => Ok(unsupported(Unsupported::OnRealServer(why))),
                Err(Stop::Connection(error)) => Err(error),
            }
        })
    }

    fn get<'a>(&'a mut self, path: &'a Path) -> Local<'a, Result<Arc<Value>, String>> {
        Box::pin(async move {
            match <dyn Backend>::own(self, Method::GET, path, &Value::Null).await? {
                Some(object) if self.owns(path, &object).await? => Ok(object.into()),
                Some(_) | None => Ok(Arc::default()),
            }
        })
    }

    /// A cluster's controllers take their own time.
    fn finish_deletes(&mut self) {}

    fn expire_lease(&mut self, _: &ObjectId) {}

    /// A test's Node has no kubelet.
    fn has_controller(&self, id: &ObjectId) -> bool {
        is_built_in(id) && id.resource() != "nodes"
    }

    fn fork(&self, _: u64) -> Option<Box<dyn Backend>> {
        None
    }

    fn close(&mut self) -> Local<'_, Vec<String>> {
        Box::pin(self.clean_up())
    }
}

impl<'a> Visit<'a> {
    pub(super) fn new(remote: &'a dyn Remote, reach: Reach) -> Self {
        let namespace = format!("{NAMESPACE_PREFIX}{:016x}", RandomState::new().hash_one(()));
        Self { remote, reach, namespace, ledger: Ledger::default(), later_pages: Vec::new() }
    }

    async fn create_namespace(&mut self) -> Result<(), String> {
        let labels = json!({MANAGED_BY: KIT, DEFAULT_OF_RUN: "true"});
        let metadata = json!({"name": self.namespace, "labels": labels});
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let url = Path::of_namespace("").object_url();
        let sent = Sent {
            path: Path::of_namespace(&self.namespace),
            generate_name: None,
            uid_before: None,
            new_finalizers: BTreeSet::new(),
            must_be_gone: false,
        };
        let reply = self.send_recorded(wire::request(Method::POST, &url, &object), sent).await;
        object_in(reply, &Method::POST, &url).map(drop)
    }

    async fn serve(&mut self, request: Request) -> Result<Response, Stop> {
        let (is_of_namespace, reply) = match guard::access(&request)? {
            Access::Question => (false, self.remote.send(request).await?),
            Access::Read(path) if is_list_over_cluster(&request, &path) => {
                (false, self.list(request, &path).await?)
            }
            Access::Read(path) => (is_namespace(&path), self.remote.send(request).await?),
            Access::Write(path) => {
                (is_namespace(&path), self.write(Write::new(request, path)).await?)
            }
        };
        let namespace = is_of_namespace.then(|| wire::json(reply.body())).filter(Value::is_object);
        let Some(mut namespace) = namespace else { return Ok(reply) };
        self.hide_label(&mut namespace);
        Ok(with_body(reply, &namespace))
    }

    async fn write(&mut self, write: Write) -> Result<Response, Stop> {
        if self.reach == Reach::Anywhere {
            // The write may be to what an earlier one created. The clean-up tells of any doubts.
            self.trace_unanswered().await;
        }
        if self.is_inside(&write.path).await? {
            let may_add = write.verb != Verb::Create && !write.named_finalizers().is_empty();
            let url = write.path.object_url();
            let before = if may_add { self.remote.get(&url).await? } else { None };
            return Ok(self.send_write(&write, before.as_ref()).await?);
        }
        match self.reach {
            Reach::OwnNamespace => Err(outside::not_allowed(&write).into()),
            Reach::Anywhere => self.write_outside(write).await,
        }
    }

    async fn write_outside(&mut self, mut write: Write) -> Result<Response, Stop> {
        let (url, mut before) = (write.path.object_url(), None);
        if !write.path.id.name.is_empty() {
            let read = self.remote.send(wire::request(Method::GET, &url, &Value::Null)).await;
            match read {
                Ok(absent) if absent.status() == 404 && outside::needs_object(&write) => {
                    return Ok(absent);
                }
                read => before = object_in(read, &Method::GET, &url)?,
            }
        }
        self.confine(&mut write, before.as_ref()).await?;
        if is_namespace(&write.path) {
            self.label(&mut write, before.as_ref()).await?;
        }
        let reply = self.send_write(&write, before.as_ref()).await?;

        let may_be_precondition = write.verb != Verb::Create
            && [StatusCode::CONFLICT, StatusCode::UNPROCESSABLE_ENTITY].contains(&reply.status());
        if may_be_precondition
            && self.remote.get(&url).await?.is_some_and(|it| !self.ledger.has(&it))
        {
            return Err(outside::foreign(&write).into());
        }
        if is_definition(&write.path) && write.stores_object() && reply.status().is_success() {
            self.wait_until_served(&write.path).await?;
        }
        Ok(reply)
    }

    /// `before` is the object as it was just read, if it was.
    async fn send_write(
        &mut self,
        write: &Write,
        before: Option<&Value>,
    ) -> Result<Response, BoxError> {
        if !write.stores_object() {
            return self.remote.send(write.request.clone()).await;
        }
        let mut new_finalizers = write.named_finalizers();
        new_finalizers.retain(|name| !before.into_iter().flat_map(finalizers).any(|it| it == name));
        let is_in_default = write.path.id.namespace.as_ref() == Some(&self.namespace);
        let sent = Sent {
            path: write.path.clone(),
            generate_name: write.body["metadata"]["generateName"].as_str().map(str::to_owned),
            uid_before: before.map(|it| metadata(it, "uid").to_owned()),
            new_finalizers,
            must_be_gone: !is_in_default || write.claims_address(),
        };
        self.send_recorded(write.request.clone(), sent).await
    }

    async fn send_recorded(&mut self, request: Request, sent: Sent) -> Result<Response, BoxError> {
        // Noted first, since a run that is out of time drops this future.
        self.ledger.unanswered.push(sent.clone());
        let reply = self.remote.send(request).await?;
        let stored = wire::json(reply.body());
        let has_landed = reply.status().is_success() && !metadata(&stored, "uid").is_empty();
        if has_landed {
            self.ledger.record(&sent, &stored);
        }
        if has_landed || reply.status().is_client_error() {
            self.ledger.unanswered.pop();
        }
        Ok(reply)
    }

    /// Whether the run may change `object`, which was read at `path`.
    async fn owns(&self, path: &Path, object: &Value) -> Result<bool, String> {
        Ok(self.ledger.has(object) || self.is_inside(path).await?)
    }

    /// Whether the path is in a namespace that the run has made, where all objects are the run's.
    async fn is_inside(&self, path: &Path) -> Result<bool, String> {
        match &path.id.namespace {
            Some(name) if *name == self.namespace => Ok(true),
            // The run may have deleted it, and someone else may have taken the name.
            Some(name) if self.ledger.has_namespace(name) => {
                let namespace = self.remote.get(&Path::of_namespace(name).object_url()).await?;
                Ok(namespace.is_some_and(|it| self.ledger.has(&it)))
            }
            Some(_) | None => Ok(false),
        }
    }
}

fn is_list_over_cluster(request: &Request, path: &Path) -> bool {
    request.method() == Method::GET && path.id.namespace.is_none() && path.id.name.is_empty()
}

/// With its namespace as the server has it, so that the reader can go and look.
fn full_name(path: &Path) -> String {
    let id = &path.id;
    id.namespace.as_ref().map_or_else(|| id.to_string(), |it| format!("{id} in {it}"))
}

fn with_body(mut reply: Response, body: &Value) -> Response {
    reply.headers_mut().remove("content-length");
    reply.map(|_| body.to_string().into())
}
