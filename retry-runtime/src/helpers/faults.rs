//! The errors that the helpers raise themselves.

use retry_merge::{Part, Refusal};
use serde_json::json;

use super::adapter::Fault;

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Serde(error)
    }
}

impl Fault {
    pub(super) fn no_name() -> Self {
        Self::Invalid("the object has no name: set metadata.name".to_owned())
    }

    pub(super) fn no_version(name: &str) -> Self {
        Self::Invalid(format!("{name:?} has no resourceVersion, so a write could lose an update"))
    }

    pub(super) fn renamed(name: &str) -> Self {
        Self::Invalid(format!("the closure changed metadata.name, which must stay {name:?}"))
    }

    pub(super) fn other_copy(name: &str, found: &str) -> Self {
        Self::Invalid(format!(
            "the cached copy has the name {found:?}, but the call is for {name:?}"
        ))
    }

    pub(super) fn other_namespace(what: &str, found: &str, expected: &str) -> Self {
        Self::Invalid(format!(
            "{what} is in the namespace {found:?}, but the Api is for the namespace {expected:?}"
        ))
    }

    pub(super) fn needs_namespace(namespace: Option<&str>) -> Self {
        let namespace = namespace.map_or_else(|| "namespace".to_owned(), |it| format!("{it:?}"));
        Self::Invalid(format!(
            "an Api for all namespaces can't write an object of a namespaced kind: use \
             Api::namespaced(client, {namespace})"
        ))
    }

    pub(super) fn erases(name: &str, what: &str) -> Self {
        Self::Invalid(format!(
            "the closure replaced {name:?} with an object that has no UID, which would erase {what}: \
             change the fields of the object that the closure is given"
        ))
    }

    pub(super) fn ignored(name: &str, field: &str, part: Part) -> Self {
        let method = match part {
            Part::Object => "modify_status",
            Part::Status => "modify",
        };
        Self::Invalid(format!(
            "nothing was written to {name:?}, since the server would ignore the change to {field}: \
             make it with `{method}`"
        ))
    }

    pub(super) fn no_status_subresource(name: &str) -> Self {
        let message = format!(
            "nothing was written to {name:?}, since its kind has no status subresource: make the \
             change with `modify`"
        );
        Self::status(404, "NotFound", &message)
    }

    pub(super) fn stale_copy(name: &str, put: &str, live: &str) -> Self {
        Self::Invalid(format!(
            "the closure replaced {name:?}, now at resourceVersion {live}, with a stale copy from \
             resourceVersion {put}, which would undo the writes in between: change the fields of the \
             object that the closure is given"
        ))
    }

    pub(super) fn unmergeable(name: &str, why: &Refusal) -> Self {
        Self::Invalid(format!("nothing was written to {name:?}, since {why}"))
    }

    pub(super) fn recreated(name: &str, uid: &str) -> Self {
        let message = format!(
            "{name:?} with the cached copy's UID {uid} not found: it was deleted and created again"
        );
        Self::status(404, "NotFound", &message)
    }

    pub(super) fn being_deleted(name: &str) -> Self {
        Self::status(
            409,
            "AlreadyExists",
            &format!("object is being deleted: {name:?} already exists"),
        )
    }

    pub(super) fn created_meanwhile(name: &str) -> Self {
        Self::status(409, "AlreadyExists", &format!("{name:?} already exists"))
    }

    fn status(code: u16, reason: &str, message: &str) -> Self {
        Self::Status(
            json!({"status": "Failure", "code": code, "reason": reason, "message": message}),
        )
    }
}
