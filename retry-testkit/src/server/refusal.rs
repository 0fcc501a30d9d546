//! The server's error replies, worded as kube-apiserver words them.

use std::fmt::Write;

use http::StatusCode;
use serde_json::{Value, json};

use crate::path::ObjectId;
use crate::wire::{self, Response};

/// Marks the reply to a request that the kit can't serve, and says why.
#[derive(Clone)]
pub(crate) enum Unsupported {
    InMemory(String),
    OnRealServer(String),
}

pub(super) enum Refusal {
    NotFound(ObjectId),
    NoSuchPath,
    NoSuchMethod,
    AlreadyExists(ObjectId),
    BeingDeleted(ObjectId),
    Conflict(ObjectId, String),
    /// Each manager that owns a field that an apply would change, with that field.
    Owned(Vec<(String, String)>),
    Forbidden(ObjectId, &'static str),
    NamespaceTerminating(ObjectId),
    /// The text starts with the field, as in "spec.replicas: Invalid value".
    Invalid(ObjectId, String),
    InvalidOptions(&'static str),
    BadRequest(String),
    PatchRejected,
    /// A watch starts from a version whose changes are no longer kept.
    Expired {
        asked: u64,
        oldest: u64,
    },
    FutureVersion {
        asked: u64,
        current: u64,
    },
    MediaType,
    /// The request has more bytes than this.
    TooLarge(usize),
    /// A 500 with no reason.
    Internal(String),
    /// A 500 whose reason is `InternalError`.
    Failed(String),
    Unsupported(String),
}

impl Refusal {
    pub(super) fn stale(id: &ObjectId) -> Self {
        let why = "the object has been modified; please apply your changes to the latest version and try again";
        Self::Conflict(id.clone(), why.to_owned())
    }

    /// `kind` is as `ConfigMap`, which the server uses for the plural in a 422.
    pub(super) fn into_response(mut self, kind: Option<String>) -> Response {
        if let (Self::Invalid(id, _), Some(kind)) = (&mut self, kind) {
            id.plural = kind;
        }
        let about = |id: &ObjectId| format!("{} {:?}", id.resource(), id.name);
        let (code, reason, message) = match &self {
            Self::NotFound(id) => (404, "NotFound", format!("{} not found", about(id))),
            Self::NoSuchPath => {
                (404, "NotFound", "the server could not find the requested resource".into())
            }
            Self::NoSuchMethod => (
                405,
                "MethodNotAllowed",
                "the server does not allow this method on the requested resource".into(),
            ),
            Self::AlreadyExists(id) => {
                (409, "AlreadyExists", format!("{} already exists", about(id)))
            }
            Self::BeingDeleted(id) => (
                409,
                "AlreadyExists",
                format!("object is being deleted: {} already exists", about(id)),
            ),
            Self::Conflict(id, why) => {
                (409, "Conflict", format!("Operation cannot be fulfilled on {}: {why}", about(id)))
            }
            Self::Owned(fields) => (409, "Conflict", apply_failed(fields)),
            Self::Forbidden(id, why) => {
                (403, "Forbidden", format!("{} is forbidden: {why}", about(id)))
            }
            Self::NamespaceTerminating(id) => {
                let (object, namespace) = (about(id), id.namespace.as_deref().unwrap_or_default());
                let why = format!(
                    "unable to create new content in namespace {namespace} because it is being terminated"
                );
                (403, "Forbidden", format!("{object} is forbidden: {why}"))
            }
            Self::Invalid(id, why) => (422, "Invalid", format!("{} is invalid: {why}", about(id))),
            Self::InvalidOptions(why) => {
                (422, "Invalid", format!("the request's options are invalid: {why}"))
            }
            Self::BadRequest(why) => (400, "BadRequest", why.clone()),
            Self::PatchRejected => (
                422,
                "Invalid",
                "the server rejected our request due to an error in our request".into(),
            ),
            Self::Expired { asked, oldest } => {
                (410, "Expired", format!("too old resource version: {asked} ({oldest})"))
            }
            Self::FutureVersion { asked, current } => (
                504,
                "Timeout",
                format!("Timeout: Too large resource version: {asked}, current: {current}"),
            ),
            Self::MediaType => (
                415,
                "UnsupportedMediaType",
                "the body of the request was in an unknown format".into(),
            ),
            Self::TooLarge(most) => {
                (413, "RequestEntityTooLarge", format!("Request entity too large: limit is {most}"))
            }
            Self::Internal(why) => (500, "", why.clone()),
            Self::Failed(why) => (500, "InternalError", format!("Internal error occurred: {why}")),
            Self::Unsupported(what) => {
                let why = format!("the in-memory server doesn't support {what}");
                return unsupported(Unsupported::InMemory(why));
            }
        };
        failure(code, reason, &message, self.details())
    }

    fn details(&self) -> Option<Value> {
        let about = |id: &ObjectId| json!({"name": id.name, "group": id.group, "kind": id.plural});
        let cause = |reason: &str, field: &str, message: &str| json!({"reason": reason, "field": field, "message": message});
        let invalid = |why: &str| {
            let (field, message) = why.split_once(": ").unwrap_or(("", why));
            let reason = match message.split([':', ' ']).next() {
                Some("Forbidden") => "FieldValueForbidden",
                Some("Required") => "FieldValueRequired",
                Some("Too") => "FieldValueTooLong",
                Some("Duplicate") => "FieldValueDuplicate",
                _ => "FieldValueInvalid",
            };
            json!([cause(reason, field, message)])
        };
        let (mut details, causes) = match self {
            Self::NotFound(id)
            | Self::AlreadyExists(id)
            | Self::BeingDeleted(id)
            | Self::Conflict(id, _)
            | Self::Forbidden(id, _) => return Some(about(id)),
            Self::Invalid(id, why) => (about(id), invalid(why)),
            Self::Failed(why) => (json!({}), json!([{"message": why}])),
            Self::InvalidOptions(why) => (json!({}), invalid(why)),
            Self::NamespaceTerminating(id) => (
                about(id),
                json!([cause(
                    "NamespaceTerminating",
                    "metadata.namespace",
                    "the namespace is being terminated"
                )]),
            ),
            Self::Owned(fields) => {
                let each = fields.iter().map(|(owner, field)| {
                    cause("FieldManagerConflict", field, &format!("conflict with {owner}"))
                });
                (json!({}), each.collect())
            }
            Self::NoSuchPath
            | Self::NoSuchMethod
            | Self::BadRequest(_)
            | Self::PatchRejected
            | Self::Expired { .. }
            | Self::FutureVersion { .. }
            | Self::MediaType
            | Self::TooLarge(_)
            | Self::Internal(_)
            | Self::Unsupported(_) => return None,
        };
        details["causes"] = causes;
        Some(details)
    }
}

fn apply_failed(fields: &[(String, String)]) -> String {
    if let [(owner, field)] = fields {
        return format!("Apply failed with 1 conflict: conflict with {owner}: {field}");
    }
    let owners = fields.chunk_by(|one, other| one.0 == other.0).map(|owned| {
        owned.iter().fold(format!("conflicts with {}:", owned[0].0), |mut text, (_, field)| {
            _ = write!(text, "\n- {field}");
            text
        })
    });
    format!(
        "Apply failed with {} conflicts: {}",
        fields.len(),
        owners.collect::<Vec<_>>().join("\n")
    )
}

pub(crate) fn unsupported(mark: Unsupported) -> Response {
    let (Unsupported::InMemory(why) | Unsupported::OnRealServer(why)) = &mark;
    let mut response = failure(405, "MethodNotAllowed", why, None);
    response.extensions_mut().insert(mark);
    response
}

fn failure(code: u16, reason: &str, message: &str, details: Option<Value>) -> Response {
    let mut status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    });
    if let Some(details) = details {
        status["details"] = details;
    }
    wire::response(StatusCode::from_u16(code).expect("an HTTP code"), &status)
}

pub(crate) fn internal_error(why: &str) -> Response {
    Refusal::Failed(why.to_owned()).into_response(None)
}
