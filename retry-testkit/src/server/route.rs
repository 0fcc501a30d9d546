//! From a request to what serves it. What it doesn't understand, it refuses.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::delete::{Deleted, delete};
use super::kinds::{Kind, Origin};
use super::list::{list, only_metadata};
use super::options::{Options, header};
use super::patch::Format;
use super::propose::{Verb, Write};
use super::refusal::Refusal;
use super::shared::Shared;
use super::store::Store;
use super::watch::{Open, Watch};
use super::{discovery, scale, size, write};
use crate::path::{ObjectId, Path};
use crate::wire::{self, Request, Response};

/// One with the namespace `default`, and nothing else.
pub(crate) fn new_store(seed: u64) -> Shared {
    let (store, namespace) =
        (Shared::new(Store::new(seed)), json!({"metadata": {"name": "default"}}));
    let create = wire::request(Method::POST, "/api/v1/namespaces", &namespace);
    assert!(serve(&store, &create).status().is_success());
    store
}

enum Reply {
    Whole(StatusCode, Value),
    Watch(Box<Watch>),
}

pub(crate) fn serve(shared: &Shared, request: &Request) -> Response {
    shared.with(|store| {
        store.catch_up();
        match route(store, request) {
            Ok(Reply::Whole(code, body)) => wire::parsed_response(code, body),
            Ok(Reply::Watch(watch)) => wire::streaming(Open::new(*watch, shared.clone())),
            Err(refusal) => {
                let kind =
                    Path::parse(request.uri().path()).and_then(|path| store.kind(&path).ok());
                refusal.into_response(kind.and_then(|it| it.name))
            }
        }
    })
}

fn route(store: &mut Store, request: &Request) -> Result<Reply, Refusal> {
    let (method, url) = (request.method(), request.uri().path());
    if let Some(body) = discovery::serve(store, request)? {
        return Ok(Reply::Whole(StatusCode::OK, body));
    }
    let path = Path::parse(url)
        .filter(|it| it.id.plural != "watch")
        .ok_or_else(|| unsupported(request))?;
    let kind = store.kind(&path)?;
    check_scope(&path.id, &kind, method)?;
    let options = Options::of(request)?;
    if method == Method::GET && path.id.name.is_empty() {
        options.check_for_collection()?;
        if options.is_watch {
            return Ok(Reply::Watch(Watch::open(store, path, kind, &options)?.into()));
        }
    }
    let (code, body) = answer(store, request, (&path, &kind), &options)?;
    Ok(Reply::Whole(code, if options.is_metadata_only { only_metadata(&body) } else { body }))
}

fn answer(
    store: &mut Store,
    request: &Request,
    (path, kind): (&Path, &Kind),
    options: &Options,
) -> Result<(StatusCode, Value), Refusal> {
    let (method, id, subresource) = (request.method(), &path.id, path.subresource.as_deref());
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
        _ => return Err(unsupported(request)),
    };
    size::check_request(request.body())?;
    let agent = header(request, "user-agent").split('/').next().filter(|it| !it.is_empty());
    let manager = options.manager.as_deref().or(agent).unwrap_or("unknown");
    let write = Write {
        id,
        kind,
        subresource,
        options,
        manager,
        verb,
        body: request.body(),
        time: store.clock.now(),
    };
    match scale {
        Some(paths) => Ok((StatusCode::OK, scale::write(store, &write, paths)?)),
        None => write::write(store, &write),
    }
}

fn unsupported(request: &Request) -> Refusal {
    Refusal::Unsupported(format!("{} {}", request.method(), request.uri().path()))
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
