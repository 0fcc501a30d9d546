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
        Some(read(&status))
    }
}

/// The reader for `kube = none`.
pub fn no_kube(_: &(dyn Error + 'static)) -> Option<Failure<'static>> {
    None
}

fn read(status: &Value) -> Failure<'static> {
    let text = |field: &str| status[field].as_str().unwrap_or_default();
    let code = status["code"].as_u64().unwrap_or_default();
    let seconds = status["details"]["retryAfterSeconds"].as_u64().unwrap_or_default();
    Failure {
        class: Some(class(code, text("reason"), text("message"))),
        code: Some(code),
        retry_after: Duration::from_secs(seconds),
        shown: None,
    }
}

/// Goes by the message where the code is shared, since kube before 3 drops `details`. It matches
/// from the message's start, since the rest may quote the user's own data.
fn class(code: u64, reason: &str, message: &str) -> Class {
    if message.starts_with("admission webhook \"") && message.contains("\" denied the request") {
        return Class::Forbidden;
    }
    match if code == 0 { usual_code(reason) } else { code } {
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
