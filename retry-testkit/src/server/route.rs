//! From a request to the store's method. What it doesn't understand, it refuses.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::patch;
use super::refusal::Refusal;
use super::store::{Store, Write};
use crate::path::Path;
use crate::wire::{self, Request, Response};

pub(crate) fn serve(store: &mut Store, request: &Request) -> Response {
    match route(store, request) {
        Ok(object) => {
            let is_create = request.method() == Method::POST;
            let wants_metadata = header(request, "accept").contains("as=PartialObjectMetadata");
            let object = if wants_metadata { only_metadata(&object) } else { object };
            wire::response(if is_create { StatusCode::CREATED } else { StatusCode::OK }, &object)
        }
        Err(refusal) => refusal.into_response(),
    }
}

fn route(store: &mut Store, request: &Request) -> Result<Value, Refusal> {
    let (method, url) = (request.method(), request.uri().path());
    let unsupported = || Refusal::Unsupported(format!("{method} {url}"));
    let path = Path::parse(url).ok_or_else(unsupported)?;
    let id = &path.id;
    let to_status = match path.subresource.as_deref() {
        None => false,
        Some("status") if store.kind(id).has_status => true,
        Some("status") => return Err(Refusal::NotFound(id.clone())),
        Some(other) => return Err(Refusal::Unsupported(format!("the subresource {other}"))),
    };
    if header(request, "content-type").starts_with("application/apply-patch") {
        return Err(Refusal::Unsupported("server-side apply".to_owned()));
    }
    let write = Write { id, to_status, dry_run: is_dry_run(request)? };
    let body = wire::json(request.body());

    match (method, id.name.is_empty(), to_status) {
        (&Method::GET, true, _) => Ok(store.list(id)),
        (&Method::GET, false, _) => store.get(id),
        (&Method::POST, true, _) => store.create(write, object(body)?),
        (&Method::PUT, false, _) => store.replace(write, object(body)?),
        (&Method::PATCH, false, _) => {
            // A type of patch that is unsupported must show as that, even if the object is absent.
            let stored = store.get(id);
            let old = stored.as_ref().ok().cloned().unwrap_or_default();
            match (patch::apply(header(request, "content-type"), old, body), stored) {
                (Err(refusal @ Refusal::Unsupported(_)), _) | (_, Err(refusal)) => Err(refusal),
                (patched, Ok(_)) => store.update(write, object(patched?)?),
            }
        }
        (&Method::DELETE, false, false) => delete(store, write, &body),
        _ => Err(unsupported()),
    }
}

fn delete(store: &mut Store, mut write: Write<'_>, options: &Value) -> Result<Value, Refusal> {
    for (key, value) in options.as_object().into_iter().flatten() {
        match key.as_str() {
            "dryRun" => write.dry_run |= value[0] == "All",
            "preconditions" | "apiVersion" | "kind" => {}
            "propagationPolicy" if value == "Background" => {}
            "gracePeriodSeconds" if value == 0 => {}
            _ => return Err(Refusal::Unsupported(format!("the delete option {key}: {value}"))),
        }
    }
    store.delete(write, &options["preconditions"])
}

/// Also refuses each parameter that would not be honoured.
fn is_dry_run(request: &Request) -> Result<bool, Refusal> {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    parameters.try_fold(false, |dry_run, parameter| match parameter {
        "dryRun=All" => Ok(true),
        "" | "resourceVersion=0" | "resourceVersionMatch=NotOlderThan" => Ok(dry_run),
        _ if parameter.starts_with("fieldManager=") => Ok(dry_run),
        _ => Err(Refusal::Unsupported(format!("the parameter {parameter}"))),
    })
}

fn object(mut body: Value) -> Result<Value, Refusal> {
    if !body.is_object() || !(body["metadata"].is_object() || body["metadata"].is_null()) {
        return Err(Refusal::BadRequest("the body must be a JSON object with metadata".to_owned()));
    }
    if body["metadata"].is_null() {
        body["metadata"] = json!({});
    }
    Ok(body)
}

fn only_metadata(object: &Value) -> Value {
    let (version, metadata) = ("meta.k8s.io/v1", &object["metadata"]);
    match object["items"].as_array().filter(|_| object["kind"] == "List") {
        Some(items) => json!({
            "apiVersion": version, "kind": "PartialObjectMetadataList", "metadata": metadata,
            "items": items.iter().map(only_metadata).collect::<Value>(),
        }),
        None => {
            json!({"apiVersion": version, "kind": "PartialObjectMetadata", "metadata": metadata})
        }
    }
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
