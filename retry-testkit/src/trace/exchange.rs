//! The requests of a run, with their replies.

use std::cell::OnceCell;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use retry_runtime::__private::class_of_reply;
use retry_runtime::Class;
use serde_json::Value;

use crate::field;
use crate::json::{items, meta};
use crate::path::{ObjectId, Path};
use crate::server::fold_string_data;
use crate::wire::{self, BoxError, Event, Request, Response};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Who {
    Install,
    Setup,
    /// The call, a reconciler's pass, or an operator.
    Subject,
    /// What stands for a controller's cache.
    Read,
    /// One of an operator's watches, which brings it an event.
    Watch,
    /// What plays the rest of the cluster.
    Cluster,
    /// A later step of the story.
    Then,
    Rival,
    /// The subject, in a request whose reply it never saw.
    Lost,
    Verify,
}

impl Who {
    /// That of the closure's method or argument. A subject and a rival may have better ones.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Setup => "setup",
            Self::Subject | Self::Lost => "call",
            Self::Read => "read",
            Self::Watch => "event",
            Self::Cluster => "cluster",
            Self::Then => "then",
            Self::Rival => "rival",
            Self::Verify => "verify",
        }
    }

    /// Whether it moves the cluster on between passes.
    pub(crate) fn is_background(self) -> bool {
        matches!(self, Self::Read | Self::Cluster)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub who: Who,
    pub name: &'static str,
    pub step: usize,
    pub pass: usize,
    pub time: Duration,
}

/// A request's method and path, in words that are the same from run to run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    /// A watch has one of its own, so that it is told from a list.
    pub method: Method,
    /// As `configmaps/web`. It has no name where the server is to make one up.
    pub object: String,
    pub subresource: Option<String>,
    pub is_write: bool,
}

#[derive(Clone)]
pub(crate) struct Exchange {
    pub who: Who,
    /// As a failure names the sender.
    pub name: &'static str,
    pub route: Route,
    pub path: Option<Path>,
    sent: Bytes,
    /// Most are never looked at.
    body: OnceCell<Arc<Value>>,
    /// Its field manager, if it is an apply.
    pub applier: Option<String>,
    /// 0 if no reply came.
    pub code: u16,
    /// `None` for a success.
    pub class: Option<Class>,
    pub reply: Arc<Value>,
    /// Whether the fault came at it.
    pub is_raced: bool,
    /// How many `then`s had begun.
    pub step: usize,
    /// The number of its pass, or 0 outside passes.
    pub pass: usize,
    /// By tokio's clock, since the run began.
    pub time: Duration,
    /// Whether its reply goes into a store, and so outlasts its pass.
    pub is_cached: bool,
}

const WATCH: &str = "WATCH";

fn verb(name: &str) -> Method {
    name.parse().expect("a word is a method")
}

/// The path of the object that a request is about, which for a create is in its body.
pub(crate) fn path_of(request: &Request) -> Option<Path> {
    let mut path = Path::parse(request.uri().path())?;
    if path.id.name.is_empty() {
        let body = wire::json(request.body());
        path.id.name = body["metadata"]["name"].as_str().unwrap_or_default().into();
    }
    Some(path)
}

/// A review and a request for a token only get an answer.
fn stores(path: &Path) -> bool {
    !path.id.is_review() && path.subresource.as_deref() != Some("token")
}

fn applier(request: &Request) -> Option<String> {
    let content_type = request.headers().get("content-type")?;
    let is_apply = content_type.as_bytes().starts_with(b"application/apply-patch");
    is_apply.then(|| parameter(request, "fieldManager"))?
}

fn parameter(request: &Request, name: &str) -> Option<String> {
    let mut query = form_urlencoded::parse(request.uri().query()?.as_bytes());
    Some(query.find(|it| it.0 == name)?.1.into())
}

impl Route {
    pub(crate) fn of(request: &Request, namespace: &str) -> Self {
        Self::at(path_of(request).as_ref(), request, namespace)
    }

    /// Whether they differ at most in the object's name and namespace.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.method, &self.subresource, self.is_write, self.kind())
            == (&other.method, &other.subresource, other.is_write, other.kind())
    }

    pub(crate) fn is_watch(&self) -> bool {
        self.method == WATCH
    }

    /// As `deployments.apps`.
    pub(crate) fn kind(&self) -> &str {
        self.object.split(['/', ' ']).next().unwrap_or_default()
    }

    fn at(path: Option<&Path>, request: &Request, namespace: &str) -> Self {
        let method = request.method().clone();
        let is_dry_run = request.uri().query().is_some_and(|query| query.contains("dryRun=All"))
            || (method == Method::DELETE && wire::json(request.body())["dryRun"][0] == "All");
        let is_on = |value: String| value != "0" && !value.eq_ignore_ascii_case("false");
        let is_watch = method == Method::GET && parameter(request, "watch").is_some_and(is_on);
        Self {
            is_write: method != Method::GET && !is_dry_run,
            method: if is_watch { verb(WATCH) } else { method },
            object: path.map_or_else(|| request.uri().path().into(), |it| it.id.label(namespace)),
            subresource: path.and_then(|path| path.subresource.clone()),
        }
    }
}

impl Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.object)?;
        self.subresource.iter().try_for_each(|it| write!(f, "/{it}"))
    }
}

impl Exchange {
    pub(crate) fn new(
        Sender { who, name, step, pass, time }: Sender,
        request: &Request,
        namespace: &str,
        reply: &Result<Response, BoxError>,
    ) -> Self {
        let (code, replied) = reply
            .as_ref()
            .map_or((0, Arc::default()), |it| (it.status().as_u16(), wire::parsed(it)));
        let class = match code {
            0 => Some(Class::Connection),
            200..400 => None,
            _ => Some(class_of_reply(code, &replied)),
        };
        let path = path_of(request);
        let route = Route::at(path.as_ref(), request, namespace);
        Self {
            who,
            name,
            route,
            path,
            sent: request.body().clone(),
            body: OnceCell::new(),
            applier: applier(request),
            code,
            class,
            reply: replied,
            is_raced: false,
            step,
            pass,
            time,
            is_cached: false,
        }
    }

    /// An event of a watch of that collection. Its type stands for the method.
    pub(crate) fn of_event(
        sender: Sender,
        collection: &Path,
        namespace: &str,
        event: &Event,
    ) -> Self {
        let (Sender { who, name, step, pass, time }, mut path) = (sender, collection.clone());
        path.id.name = meta(&event.object, "name").unwrap_or_default().into();
        path.id.namespace = meta(&event.object, "namespace").map(Into::into);
        let (method, object) = (verb(event.kind.name()), path.id.label(namespace));
        Self {
            who,
            name,
            route: Route { method, object, subresource: None, is_write: false },
            path: Some(path),
            sent: Bytes::new(),
            body: OnceCell::new(),
            applier: None,
            code: 200,
            class: None,
            reply: Arc::clone(&event.object),
            is_raced: false,
            step,
            pass,
            time,
            is_cached: true,
        }
    }

    /// Frees the memory of one that only repeats many before it.
    pub(crate) fn forget_bodies(&mut self) {
        self.sent = Bytes::new();
        if self.class.is_none() {
            self.reply = Arc::default();
        }
    }

    /// With a Secret's `stringData` as the `data` that it stands for.
    pub(crate) fn body(&self) -> &Value {
        self.body.get_or_init(|| {
            let mut body = wire::json(&self.sent);
            if self.id().is_some_and(ObjectId::is_secret) {
                fold_string_data(&mut body);
            }
            body.into()
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.sent.len()
    }

    pub(crate) fn sent_version(&self) -> Option<&str> {
        let mut operations = self.body().as_array().into_iter().flatten();
        let in_patch = operations.find(|it| it["path"] == "/metadata/resourceVersion");
        let places = ["metadata", "preconditions"].map(|key| &self.body()[key]["resourceVersion"]);
        places.into_iter().chain(in_patch.map(|it| &it["value"])).find_map(Value::as_str)
    }

    /// Each value that a write sets, with the keys that lead to it.
    pub(crate) fn sent_parts(&self) -> Vec<(Vec<String>, &Value)> {
        let Value::Array(operations) = self.body() else { return vec![(Vec::new(), self.body())] };
        let sets = operations.iter().filter(|it| it["op"] == "add" || it["op"] == "replace");
        sets.filter_map(|it| Some((field::keys(it["path"].as_str()?)?, &it["value"]))).collect()
    }

    pub(crate) fn id(&self) -> Option<&ObjectId> {
        self.path.as_ref().map(|path| &path.id)
    }

    /// Whether its body and its reply have the object's form, as those of `/scale` don't.
    pub(crate) fn is_about_whole_object(&self) -> bool {
        self.route.subresource.as_ref().is_none_or(|it| it == "status")
    }

    /// That object, if the reply holds it.
    pub(crate) fn shown(&self, id: &ObjectId) -> Option<&Value> {
        let own = self.id().filter(|_| self.class.is_none() && self.is_about_whole_object())?;
        let is_list = own.name.is_empty() && self.route.method == Method::GET;
        let objects =
            if is_list { items(&self.reply["items"]) } else { std::slice::from_ref(&*self.reply) };
        objects.iter().filter(|_| own.resource() == id.resource()).find(|it| {
            let metadata = &it["metadata"];
            metadata["name"] == *id.name
                && metadata["namespace"].as_str() == id.namespace.as_deref()
        })
    }

    /// The objects that a delete of a collection took, each as it was before.
    pub(crate) fn collection_deleted(&self) -> impl Iterator<Item = (Path, &Value)> {
        let is_delete = self.route.method == Method::DELETE && self.has_landed();
        let collection = self.path.as_ref().filter(|it| is_delete && it.id.name.is_empty());
        items(&self.reply["items"]).iter().filter_map(move |object| {
            let mut path = collection?.clone();
            path.id.name = object["metadata"]["name"].as_str()?.into();
            Some((path, object))
        })
    }

    /// The objects that it may have changed.
    pub(crate) fn written(&self) -> Vec<Path> {
        let Some(mut path) = self.path.clone().filter(|it| self.has_landed() && stores(it)) else {
            return Vec::new();
        };
        if path.id.name.is_empty() {
            let Some(name) = meta(&self.reply, "name") else {
                return self.collection_deleted().map(|it| it.0).collect();
            };
            path.id.name = name.into();
        }
        vec![path]
    }

    /// Whether it gets a collection, or asks what the server serves.
    pub(crate) fn is_survey(&self) -> bool {
        !self.route.is_write && self.id().is_none_or(|id| id.name.is_empty())
    }

    pub(crate) fn is_of_event(&self) -> bool {
        self.id().is_some_and(ObjectId::is_event)
    }

    pub(crate) fn has_deleted(&self, id: &ObjectId) -> bool {
        (self.route.method == Method::DELETE && self.has_landed() && self.id() == Some(id))
            || self.collection_deleted().any(|it| it.0.id == *id)
    }

    pub(crate) fn has_landed(&self) -> bool {
        self.route.is_write && self.class.is_none()
    }

    /// Whether the server found fault with what was sent, whatever is stored.
    pub(crate) fn is_invalid(&self) -> bool {
        [400, 422].contains(&self.code) && self.class == Some(Class::Other)
    }

    pub(crate) fn is_unversioned_update(&self) -> bool {
        [Method::PUT, Method::PATCH].contains(&self.route.method) && self.sent_version().is_none()
    }

    /// Whether the code still has its reply at the time of `later`.
    pub(crate) fn informs(&self, later: &Self) -> bool {
        self.is_cached || (matches!(self.who, Who::Subject | Who::Read) && self.pass == later.pass)
    }

    pub(crate) fn is_subjects_in(&self, step: usize) -> bool {
        self.who == Who::Subject && self.step == step
    }

    pub(crate) fn is_subjects_write(&self) -> bool {
        self.who == Who::Subject && self.route.is_write
    }
}

impl Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.route)?;
        self.sent_version().iter().try_for_each(|it| write!(f, " with version {it}"))?;
        write!(f, " -> {}", self.code)?;
        self.class.iter().try_for_each(|it| write!(f, " {it}"))?;
        let replied_version = self.reply["metadata"]["resourceVersion"].as_str();
        replied_version.iter().try_for_each(|it| write!(f, ", version {it}"))?;
        f.write_str(match self.who {
            Who::Lost => "  (reply lost)",
            _ if self.is_raced => "  (raced)",
            _ => "",
        })
    }
}
