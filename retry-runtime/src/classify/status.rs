//! Reads the API server's reply out of whichever type the user's kube keeps it in.

use std::error::Error;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::Failure;
use crate::class::Class;

/// Reads one link of an error's chain, if it is an API status.
pub type StatusReader = fn(&(dyn Error + 'static)) -> Option<Failure<'static>>;

/// Takes the constructor `kube::Error::Api`, only to learn the type of its payload.
///
/// The payload is the one link that no wrapper hides: `transparent`, `Box` and `Arc` skip the
/// `kube::Error` in the chain, but all pass on its source.
#[inline]
pub fn status_reader<Payload: Error + Serialize + 'static, E>(_: fn(Payload) -> E) -> StatusReader {
    |link| {
        let status = serde_json::to_value(link.downcast_ref::<Payload>()?).ok()?;
        Some(Status::from_json(&status).read())
    }
}

/// The class of a refusal with this HTTP code. `body` is its `Status`, if it has one.
pub fn class_of_reply(code: u16, body: &Value) -> Class {
    class(&Status { code: code.into(), ..Status::from_json(body) })
}

/// The reader for `kube = none`.
pub fn no_kube(_: &(dyn Error + 'static)) -> Option<Failure<'static>> {
    None
}

/// What the class depends on. A field that the reply lacks is zero or empty.
pub(super) struct Status {
    pub code: u64,
    pub reason: String,
    pub message: String,
    pub retry_after_seconds: u64,
}

impl Status {
    fn from_json(status: &Value) -> Self {
        let text = |field: &str| status[field].as_str().unwrap_or_default().to_owned();
        let number = |value: &Value| value.as_u64().unwrap_or_default();
        Self {
            code: number(&status["code"]),
            reason: text("reason"),
            message: text("message"),
            retry_after_seconds: number(&status["details"]["retryAfterSeconds"]),
        }
    }

    pub(super) fn read(&self) -> Failure<'static> {
        let failure = Failure::of(class(self));
        let retry_after = failure.retry_after.max(Duration::from_secs(self.retry_after_seconds));
        Failure { code: Some(self.code), retry_after, ..failure }
    }
}

/// Goes by the message where the code is shared, since kube before 3 drops `details`. It matches
/// from the message's start, since the rest may quote the user's own data.
fn class(Status { code, reason, message, .. }: &Status) -> Class {
    if message.starts_with("admission webhook \"") && message.contains("\" denied the request") {
        return Class::Forbidden;
    }
    if is_policy_denial(message) {
        return Class::Forbidden;
    }
    match if *code == 0 { usual_code(reason) } else { *code } {
        403 => Class::Forbidden,
        404 => Class::NotFound,
        409 if reason == "AlreadyExists" => Class::AlreadyExists,
        409 if message.starts_with("Apply failed with ") => Class::FieldManagerConflict,
        409 => Class::Conflict,
        422 if message
            .starts_with("the server rejected our request due to an error in our request") =>
        {
            Class::PatchRejected
        }
        429 => Class::Throttled,
        500 if message
            .trim_start_matches("Internal error occurred: ")
            .starts_with("failed calling webhook") =>
        {
            Class::WebhookUnavailable
        }
        503 | 504 => Class::Unavailable,
        500..=599 => Class::ServerError,
        _ => Class::Other,
    }
}

/// As in `pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: …`.
fn is_policy_denial(message: &str) -> bool {
    message.split_once(" is forbidden: ValidatingAdmissionPolicy '").is_some_and(
        |(object, rest)| object.split(' ').count() <= 2 && rest.contains("' denied request"),
    )
}

/// For a status with a reason and no code, which is what `Status::failure` builds.
fn usual_code(reason: &str) -> u64 {
    match reason {
        "Forbidden" => 403,
        "NotFound" => 404,
        "Conflict" | "AlreadyExists" => 409,
        "Invalid" => 422,
        "TooManyRequests" => 429,
        "InternalError" | "ServerTimeout" => 500,
        "ServiceUnavailable" => 503,
        "Timeout" => 504,
        _ => 0,
    }
}
