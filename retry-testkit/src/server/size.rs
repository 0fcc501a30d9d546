//! How large a request and an object may be.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::kinds::Kind;
use super::refusal::Refusal;
use crate::json::{entries, text};
use crate::path::ObjectId;

const MOST_IN_REQUEST: usize = 3 << 20;
const MOST_IN_ETCD: usize = 3 << 19;
const MOST_DATA: usize = 1 << 20;
const MOST_ANNOTATIONS: usize = 256 << 10;

pub(super) fn check_request(body: &[u8]) -> Result<(), Refusal> {
    if body.len() > MOST_IN_REQUEST { Err(Refusal::TooLarge(MOST_IN_REQUEST)) } else { Ok(()) }
}

/// The limits that validation has.
pub(super) fn check_parts(id: &ObjectId, kind: &Kind, object: &Value) -> Result<(), Refusal> {
    let limit = |field: &str, size: usize, most: usize| {
        if size <= most {
            return Ok(());
        }
        Err(Refusal::Invalid(
            id.clone(),
            format!("{field}: Too long: may not be more than {most} bytes"),
        ))
    };
    let annotations = entries(&object["metadata"]["annotations"]);
    let size = annotations.map(|(key, value)| key.len() + text(value).len()).sum();
    limit("metadata.annotations", size, MOST_ANNOTATIONS)?;

    let plain = |key| entries(&object[key]).map(|it| text(it.1).len()).sum::<usize>();
    let decoded = |key| {
        let each = entries(&object[key]).flat_map(|it| BASE64_STANDARD.decode(text(it.1)));
        each.map(|bytes| bytes.len()).sum::<usize>()
    };
    match kind.built_in() {
        "configmaps" => limit("[]", plain("data") + decoded("binaryData"), MOST_DATA),
        "secrets" => limit("data", decoded("data"), MOST_DATA),
        _ => Ok(()),
    }
}

/// etcd's limit, which a dry run never meets. A real server drops the managers' records to get under it.
pub(super) fn check_stored(object: &Value) -> Result<(), Refusal> {
    let size = |value: &Value| serde_json::to_vec(value).map_or(0, |it| it.len());
    let whole = size(object);
    if whole > MOST_IN_ETCD && whole - size(&object["metadata"]["managedFields"]) > MOST_IN_ETCD {
        return Err(Refusal::Internal("etcdserver: request is too large".to_owned()));
    }
    Ok(())
}
