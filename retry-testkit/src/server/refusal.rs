//! The server's error replies, worded as kube-apiserver words them.

use http::StatusCode;
use serde_json::json;

use crate::path::ObjectId;
use crate::wire::{self, Response};

/// Marks the reply to a request that the kit can't serve, and says why.
#[derive(Clone)]
pub(crate) struct Unsupported(pub String);

pub(super) enum Refusal {
    NotFound(ObjectId),
    AlreadyExists(ObjectId),
    Conflict(ObjectId, String),
    Invalid(ObjectId, &'static str),
    BadRequest(String),
    PatchRejected,
    VersionOnCreate,
    Unsupported(String),
}

impl Refusal {
    pub(super) fn stale(id: &ObjectId) -> Self {
        let why = "the object has been modified; please apply your changes to the latest version and try again";
        Self::Conflict(id.clone(), why.to_owned())
    }

    pub(super) fn into_response(self) -> Response {
        let about = |id: &ObjectId| format!("{} {:?}", id.resource(), id.name);
        let (code, reason, message, id) = match self {
            Self::NotFound(id) => (404, "NotFound", format!("{} not found", about(&id)), Some(id)),
            Self::AlreadyExists(id) => {
                (409, "AlreadyExists", format!("{} already exists", about(&id)), Some(id))
            }
            Self::Conflict(id, why) => {
                let message = format!("Operation cannot be fulfilled on {}: {why}", about(&id));
                (409, "Conflict", message, Some(id))
            }
            Self::Invalid(id, why) => {
                (422, "Invalid", format!("{} is invalid: {why}", about(&id)), Some(id))
            }
            Self::BadRequest(why) => (400, "BadRequest", why, None),
            Self::PatchRejected => {
                let message = "the server rejected our request due to an error in our request";
                (422, "Invalid", message.to_owned(), None)
            }
            Self::VersionOnCreate => {
                let message = "resourceVersion should not be set on objects to be created";
                (500, "", message.to_owned(), None)
            }
            Self::Unsupported(what) => {
                return unsupported(format!("the in-memory server doesn't support {what}"));
            }
        };
        failure(code, reason, &message, id.as_ref())
    }
}

pub(crate) fn unsupported(why: String) -> Response {
    let mut response = failure(405, "MethodNotAllowed", &why, None);
    response.extensions_mut().insert(Unsupported(why));
    response
}

fn failure(code: u16, reason: &str, message: &str, id: Option<&ObjectId>) -> Response {
    let mut status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    });
    if let Some(ObjectId { group, plural, name, .. }) = id {
        status["details"] = json!({"name": name, "group": group, "kind": plural});
    }
    wire::response(StatusCode::from_u16(code).expect("an HTTP code"), &status)
}
