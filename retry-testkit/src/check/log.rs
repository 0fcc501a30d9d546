//! The requests of a run, with their replies.

use std::cell::OnceCell;
use std::fmt::{self, Display};
use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use retry_runtime::__private::class_of_reply;
use retry_runtime::Class;
use serde_json::Value;

use super::field;
use crate::path::{ObjectId, Path};
use crate::server::{fold_string_data, is_built_in};
use crate::wire::{self, BoxError, Request, Response};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Who {
    Setup,
    /// Or a reconciler's pass.
    Call,
    /// What stands for a controller's cache.
    Read,
    Rival,
    /// The call, in a request whose reply it never saw.
    Lost,
    Verify,
}

/// What a request is, in words that are the same from run to run.
#[derive(Clone, PartialEq)]
pub(super) struct Aim {
    pub method: Method,
    /// As `configmaps/web`. It has no name where the server is to make one up.
    pub object: String,
    pub subresource: Option<String>,
    pub is_write: bool,
}

#[derive(Clone)]
pub(super) struct Exchange {
    pub who: Who,
    /// As a failure names the sender.
    pub name: &'static str,
    pub aim: Aim,
    pub path: Option<Path>,
    sent: Bytes,
    /// Most are never looked at.
    body: OnceCell<Value>,
    /// Its field manager, if it is an apply.
    pub applier: Option<String>,
    /// 0 if no reply came.
    pub code: u16,
    /// `None` for a success.
    pub class: Option<Class>,
    pub reply: Arc<Value>,
    pub is_raced: bool,
    /// The number of a reconciler's pass, and otherwise 0.
    pub pass: usize,
}

/// The path of the object that a request is about, which for a create is in its body.
pub(super) fn path_of(request: &Request) -> Option<Path> {
    let mut path = Path::parse(request.uri().path())?;
    if path.id.name.is_empty() {
        let body = wire::json(request.body());
        path.id.name = body["metadata"]["name"].as_str().unwrap_or_default().into();
    }
    Some(path)
}

pub(super) fn is_event(id: &ObjectId) -> bool {
    id.plural == "events" && is_built_in(id)
}

fn applier(request: &Request) -> Option<String> {
    let content_type = request.headers().get("content-type")?;
    let mut query = form_urlencoded::parse(request.uri().query()?.as_bytes());
    let manager = query.find(|it| it.0 == "fieldManager")?.1;
    content_type.as_bytes().starts_with(b"application/apply-patch").then(|| manager.into())
}

impl Aim {
    pub(super) fn of(request: &Request, namespace: &str) -> Self {
        Self::at(path_of(request).as_ref(), request, namespace)
    }

    fn at(path: Option<&Path>, request: &Request, namespace: &str) -> Self {
        let method = request.method().clone();
        let is_dry_run = request.uri().query().is_some_and(|query| query.contains("dryRun=All"))
            || (method == Method::DELETE && wire::json(request.body())["dryRun"][0] == "All");
        Self {
            is_write: method != Method::GET && !is_dry_run,
            method,
            object: path.map_or_else(|| request.uri().path().into(), |it| it.id.label(namespace)),
            subresource: path.and_then(|path| path.subresource.clone()),
        }
    }
}

impl Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.object)?;
        self.subresource.iter().try_for_each(|it| write!(f, "/{it}"))
    }
}

impl Exchange {
    pub(super) fn new(
        (who, name, pass): (Who, &'static str, usize),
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
        let aim = Aim::at(path.as_ref(), request, namespace);
        Self {
            who,
            name,
            aim,
            path,
            sent: request.body().clone(),
            body: OnceCell::new(),
            applier: applier(request),
            code,
            class,
            reply: replied,
            is_raced: false,
            pass,
        }
    }

    /// With a Secret's `stringData` as the `data` that it stands for.
    pub(super) fn body(&self) -> &Value {
        self.body.get_or_init(|| {
            let mut body = wire::json(&self.sent);
            if self.id().is_some_and(|it| it.resource() == "secrets") {
                fold_string_data(&mut body);
            }
            body
        })
    }

    pub(super) fn sent_version(&self) -> Option<&str> {
        let mut operations = self.body().as_array().into_iter().flatten();
        let in_patch = operations.find(|it| it["path"] == "/metadata/resourceVersion");
        let places = ["metadata", "preconditions"].map(|key| &self.body()[key]["resourceVersion"]);
        places.into_iter().chain(in_patch.map(|it| &it["value"])).find_map(Value::as_str)
    }

    /// Each value that a write sets, with the keys that lead to it.
    pub(super) fn sent_parts(&self) -> Vec<(Vec<String>, &Value)> {
        let Value::Array(operations) = self.body() else { return vec![(Vec::new(), self.body())] };
        let sets = operations.iter().filter(|it| it["op"] == "add" || it["op"] == "replace");
        sets.filter_map(|it| Some((field::keys(it["path"].as_str()?), &it["value"]))).collect()
    }

    pub(super) fn id(&self) -> Option<&ObjectId> {
        self.path.as_ref().map(|path| &path.id)
    }

    /// Whether its body and its reply have the object's form, as those of `/scale` don't.
    pub(super) fn is_about_whole_object(&self) -> bool {
        self.aim.subresource.as_ref().is_none_or(|it| it == "status")
    }

    /// That object, if the reply holds it.
    pub(super) fn shown(&self, id: &ObjectId) -> Option<&Value> {
        let own = self.id().filter(|_| self.class.is_none() && self.is_about_whole_object())?;
        let is_list = own.name.is_empty() && self.aim.method == Method::GET;
        let objects = if is_list {
            field::items(&self.reply["items"])
        } else {
            std::slice::from_ref(&*self.reply)
        };
        objects.iter().filter(|_| own.resource() == id.resource()).find(|it| {
            let metadata = &it["metadata"];
            metadata["name"] == *id.name
                && metadata["namespace"].as_str() == id.namespace.as_deref()
        })
    }

    /// The objects that a delete of a collection took, each as it was before.
    pub(super) fn collection_deleted(&self) -> impl Iterator<Item = (Path, &Value)> {
        let is_delete = self.aim.method == Method::DELETE && self.has_landed();
        let collection = self.path.as_ref().filter(|it| is_delete && it.id.name.is_empty());
        field::items(&self.reply["items"]).iter().filter_map(move |object| {
            let mut path = collection?.clone();
            path.id.name = object["metadata"]["name"].as_str()?.into();
            Some((path, object))
        })
    }

    pub(super) fn has_deleted(&self, id: &ObjectId) -> bool {
        (self.aim.method == Method::DELETE && self.has_landed() && self.id() == Some(id))
            || self.collection_deleted().any(|it| it.0.id == *id)
    }

    pub(super) fn has_landed(&self) -> bool {
        self.aim.is_write && self.class.is_none()
    }

    pub(super) fn is_unversioned_update(&self) -> bool {
        [Method::PUT, Method::PATCH].contains(&self.aim.method) && self.sent_version().is_none()
    }

    /// Whether the code had its reply by the time of `later`, in the same pass.
    pub(super) fn informs(&self, later: &Self) -> bool {
        matches!(self.who, Who::Call | Who::Read) && self.pass == later.pass
    }

    pub(super) fn is_calls_write(&self) -> bool {
        self.who == Who::Call && self.aim.is_write
    }
}

impl Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.aim)?;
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
