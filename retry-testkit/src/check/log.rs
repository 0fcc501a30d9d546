//! The requests of a run, with their replies.

use std::fmt::{self, Display};

use http::Method;
use retry_runtime::__private::class_of_reply;
use retry_runtime::Class;
use serde_json::Value;

use crate::path::Path;
use crate::wire::{self, BoxError, Request, Response};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Who {
    Setup,
    Call,
    Rival,
    /// The call, in a request whose reply it never saw.
    Lost,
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
    pub aim: Aim,
    pub path: Option<Path>,
    pub body: Value,
    /// 0 if no reply came.
    pub code: u16,
    /// `None` for a success.
    pub class: Option<Class>,
    pub replied_version: Option<String>,
    pub is_raced: bool,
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

impl Aim {
    pub(super) fn of(request: &Request, namespace: &str) -> Self {
        let (method, path) = (request.method().clone(), path_of(request));
        let is_dry_run = request.uri().query().is_some_and(|query| query.contains("dryRun=All"))
            || (method == Method::DELETE && wire::json(request.body())["dryRun"][0] == "All");
        Self {
            is_write: method != Method::GET && !is_dry_run,
            method,
            object: path
                .as_ref()
                .map_or_else(|| request.uri().path().into(), |it| it.id.label(namespace)),
            subresource: path.and_then(|path| path.subresource),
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
        who: Who,
        request: &Request,
        namespace: &str,
        reply: &Result<Response, BoxError>,
    ) -> Self {
        let (code, replied) = reply
            .as_ref()
            .map_or((0, Value::Null), |it| (it.status().as_u16(), wire::json(it.body())));
        let class = match code {
            0 => Some(Class::Connection),
            200..400 => None,
            _ => Some(class_of_reply(code, &replied)),
        };
        let replied_version = replied["metadata"]["resourceVersion"].as_str().map(Into::into);
        let (aim, body) = (Aim::of(request, namespace), wire::json(request.body()));
        Self {
            who,
            aim,
            path: path_of(request),
            body,
            code,
            class,
            replied_version,
            is_raced: false,
        }
    }

    pub(super) fn sent_version(&self) -> Option<&str> {
        let mut operations = self.body.as_array().into_iter().flatten();
        let in_patch = operations.find(|it| it["path"] == "/metadata/resourceVersion");
        let places = ["metadata", "preconditions"].map(|key| &self.body[key]["resourceVersion"]);
        places.into_iter().chain(in_patch.map(|it| &it["value"])).find_map(Value::as_str)
    }

    pub(super) fn is_calls_write(&self) -> bool {
        self.who == Who::Call && self.aim.is_write
    }
}

impl Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = match self.who {
            Who::Setup => "setup",
            Who::Call | Who::Lost => "call",
            Who::Rival => "rival",
        };
        write!(f, "{who:<5}  {}", self.aim)?;
        self.sent_version().iter().try_for_each(|it| write!(f, " with version {it}"))?;
        write!(f, " -> {}", self.code)?;
        self.class.iter().try_for_each(|it| write!(f, " {it}"))?;
        self.replied_version.iter().try_for_each(|it| write!(f, ", version {it}"))?;
        f.write_str(match self.who {
            Who::Lost => "  (reply lost)",
            _ if self.is_raced => "  (raced)",
            _ => "",
        })
    }
}
