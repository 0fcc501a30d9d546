//! From a request to what serves it. What it doesn't understand, it refuses.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::delete::{Deleted, delete};
use super::kinds::{Kind, Origin};
use super::list::list;
use super::options::Options;
use super::patch::Format;
use super::propose::{Verb, Write};
use super::refusal::Refusal;
use super::schema::table::TABLE;
use super::store::Store;
use super::{scale, size, write};
use crate::json::{items, text};
use crate::path::{ObjectId, Path};
use crate::wire::{self, Request, Response};

/// One with the namespace `default`, and nothing else.
pub(crate) fn new_store(seed: u64) -> Store {
    let (mut store, namespace) = (Store::new(seed), json!({"metadata": {"name": "default"}}));
    let create = wire::request(Method::POST, "/api/v1/namespaces", &namespace);
    assert!(serve(&mut store, &create).status().is_success());
    store
}

pub(crate) fn serve(store: &mut Store, request: &Request) -> Response {
    store.catch_up();
    match route(store, request) {
        Ok((code, body)) if header(request, "accept").contains("as=PartialObjectMetadata") => {
            wire::parsed_response(code, only_metadata(&body))
        }
        Ok((code, body)) => wire::parsed_response(code, body),
        Err(refusal) => {
            let kind = Path::parse(request.uri().path()).and_then(|path| store.kind(&path).ok());
            refusal.into_response(kind.and_then(|it| it.name))
        }
    }
}

fn route(store: &mut Store, request: &Request) -> Result<(StatusCode, Value), Refusal> {
    let (method, url) = (request.method(), request.uri().path());
    if method == Method::GET && url.trim_end_matches('/') == "/version" {
        return Ok((StatusCode::OK, version()));
    }
    let unsupported = || Refusal::Unsupported(format!("{method} {url}"));
    let path = Path::parse(url).filter(|it| it.id.plural != "watch").ok_or_else(unsupported)?;
    let (id, kind, subresource) = (&path.id, &store.kind(&path)?, path.subresource.as_deref());
    check_scope(id, kind, method)?;
    let scale = match (subresource, &kind.origin) {
        (None, _) => None,
        (Some("status"), _) if kind.has_status => None,
        (Some("scale"), _) if kind.scale.is_some() => kind.scale.as_ref(),
        (Some("scale"), Origin::Undefined) => {
            return Err(Refusal::Unsupported(
                "the scale of a kind whose CRD it hasn't been given".into(),
            ));
        }
        (Some("status" | "scale"), _) => return Err(Refusal::NotFound(id.clone())),
        (Some(other), _) => return Err(Refusal::Unsupported(format!("the subresource {other}"))),
    };
    let options = &Options::of(request)?;

    let verb = match (method, id.name.is_empty()) {
        (&Method::GET, true) => {
            return Ok((StatusCode::OK, list(store, id, kind, options)?.into_body(kind)));
        }
        (&Method::GET, false) => {
            let object = store.get(id, kind)?;
            let scale = scale.map(|paths| scale::read(&object, kind, paths)).transpose()?;
            return Ok((StatusCode::OK, scale.unwrap_or(object)));
        }
        (&Method::DELETE, true) if kind.deletes_collections => {
            return delete_collection(store, id, kind, options);
        }
        (&Method::DELETE, false) if subresource.is_none() => {
            return delete_one(store, id, kind, options);
        }
        (&Method::POST, true) => Verb::Create,
        (&Method::PUT, false) => Verb::Replace,
        (&Method::PATCH, false) => {
            patch_verb(request, options, kind.is_custom() && scale.is_none())?
        }
        (&Method::POST | &Method::PUT | &Method::PATCH | &Method::DELETE, _) => {
            return Err(Refusal::NoSuchMethod);
        }
        _ => return Err(unsupported()),
    };
    size::check_request(request.body())?;
    let agent = header(request, "user-agent").split('/').next().filter(|it| !it.is_empty());
    let manager = options.manager.as_deref().or(agent).unwrap_or("unknown");
    let write = Write { id, kind, subresource, options, manager, verb, body: request.body() };
    match scale {
        Some(paths) => Ok((StatusCode::OK, scale::write(store, &write, paths)?)),
        None => write::write(store, &write),
    }
}

/// Only a list may leave out the namespace of a kind that has one.
fn check_scope(id: &ObjectId, kind: &Kind, method: &Method) -> Result<(), Refusal> {
    match (kind.is_namespaced, &id.namespace, id.name.is_empty()) {
        (Some(true), None, true) if method == Method::GET => Ok(()),
        (Some(true), None, true) if !kind.is_custom() => Err(Refusal::NoSuchMethod),
        (Some(true), None, _) | (Some(false), Some(_), _) => Err(Refusal::NoSuchPath),
        _ => Ok(()),
    }
}

fn patch_verb(request: &Request, options: &Options, is_custom: bool) -> Result<Verb, Refusal> {
    let verb = match header(request, "content-type").split(';').next().unwrap_or_default() {
        "application/apply-patch+yaml" => Verb::Apply,
        "application/json-patch+json" => Verb::Patch(Format::Json),
        "application/merge-patch+json" => Verb::Patch(Format::Merge),
        "application/strategic-merge-patch+json" if !is_custom => Verb::Patch(Format::Strategic),
        _ => return Err(Refusal::MediaType),
    };
    match (verb, &options.manager, options.force) {
        (Verb::Apply, None, _) => Err(Refusal::InvalidOptions(
            "fieldManager: Required value: is required for apply patch",
        )),
        (Verb::Patch(_), _, Some(_)) => Err(Refusal::InvalidOptions(
            "force: Forbidden: may not be specified for non-apply patch",
        )),
        _ => Ok(verb),
    }
}

fn delete_one(
    store: &mut Store,
    id: &ObjectId,
    kind: &Kind,
    options: &Options,
) -> Result<(StatusCode, Value), Refusal> {
    Ok(match delete(store, (id, kind), &options.deletion, options.dry_run)? {
        Deleted::Marked(object) if options.deletion.orphan_dependents == Some(false) => {
            (StatusCode::ACCEPTED, object)
        }
        Deleted::Marked(body) | Deleted::Gone(body) => (StatusCode::OK, body),
    })
}

fn delete_collection(
    store: &mut Store,
    id: &ObjectId,
    kind: &Kind,
    options: &Options,
) -> Result<(StatusCode, Value), Refusal> {
    let listed = list(store, id, kind, options)?;
    for (id, _) in &listed.objects {
        delete(store, (id, kind), &options.deletion, options.dry_run)?;
    }
    Ok((StatusCode::OK, listed.into_body(kind)))
}

fn version() -> Value {
    let number = |index| TABLE.version.trim_start_matches('v').split('.').nth(index);
    json!({
        "major": number(0), "minor": number(1), "gitVersion": TABLE.version, "gitCommit": "",
        "gitTreeState": "", "buildDate": "", "goVersion": "", "compiler": "", "platform": "",
    })
}

fn only_metadata(body: &Value) -> Value {
    let (version, metadata) = ("meta.k8s.io/v1", &body["metadata"]);
    if body["kind"] == "Status" && body["apiVersion"] == "v1" {
        body.clone()
    } else if text(&body["kind"]).ends_with("List") && metadata["name"].is_null() {
        json!({
            "apiVersion": version, "kind": "PartialObjectMetadataList", "metadata": metadata,
            "items": items(&body["items"]).iter().map(only_metadata).collect::<Value>(),
        })
    } else {
        json!({"apiVersion": version, "kind": "PartialObjectMetadata", "metadata": metadata})
    }
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
