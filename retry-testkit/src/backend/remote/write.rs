//! What a write of the check's clients asks for.

use std::collections::BTreeSet;

use http::Method;
use serde_json::Value;

use super::query::Query;
use crate::json::items;
use crate::path::Path;
use crate::wire::{self, Request};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Create,
    Replace,
    Apply,
    JsonPatch,
    /// A strategic one too.
    MergePatch,
    Delete,
    DeleteCollection,
    /// Any other, as to `/scale` or `/eviction`. Its body and reply need not be the object.
    Action,
}

pub(super) struct Write {
    pub request: Request,
    /// For a create it has the name in the body, if there is one.
    pub path: Path,
    pub verb: Verb,
    /// `Null` if it isn't JSON.
    pub body: Value,
}

impl Write {
    pub(super) fn new(request: Request, mut path: Path) -> Self {
        let (verb, body) = (verb_of(&request, &path), wire::json(request.body()));
        if verb == Verb::Create {
            // The server refuses a name with a slash, and in a URL it would name a subresource.
            let name = body["metadata"]["name"].as_str().filter(|it| !it.contains('/'));
            path.id.name = name.unwrap_or_default().into();
        }
        Self { request, path, verb, body }
    }

    /// Whether it stores the object, and has that as its reply.
    pub(super) fn stores_object(&self) -> bool {
        !matches!(self.verb, Verb::Delete | Verb::DeleteCollection | Verb::Action)
            && Query::of(self.request.uri()).get("dryRun").is_none()
    }

    pub(super) fn named_finalizers(&self) -> BTreeSet<String> {
        if self.verb == Verb::Apply && self.body.is_null() {
            return finalizers_in_yaml(&String::from_utf8_lossy(self.request.body()));
        }
        let sets = items(&self.body).iter().filter(|it| it["op"] == "add" || it["op"] == "replace");
        let in_operations = sets.flat_map(|it| match (it["path"].as_str(), &it["value"]) {
            (Some(""), object) => items(&object["metadata"]["finalizers"]),
            (Some("/metadata"), metadata) => items(&metadata["finalizers"]),
            (Some("/metadata/finalizers"), list) => items(list),
            (Some(path), item) if path.starts_with("/metadata/finalizers/") => {
                std::slice::from_ref(item)
            }
            _ => &[],
        });
        let named = items(&self.body["metadata"]["finalizers"]).iter().chain(in_operations);
        named.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// Whether it asks for a node port or an address, which only one Service of a cluster can have.
    pub(super) fn claims_address(&self) -> bool {
        let spec = &self.body["spec"];
        self.path.id.resource() == "services"
            && (items(&spec["ports"]).iter().any(|it| it["nodePort"].as_u64() > Some(0))
                || spec["clusterIP"].as_str().is_some_and(|it| !["", "None"].contains(&it)))
    }

    pub(super) fn edit_body(&mut self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.body);
        *self.request.body_mut() = self.body.to_string().into();
        self.request.headers_mut().remove("content-length");
    }
}

fn verb_of(request: &Request, path: &Path) -> Verb {
    let content_type = request.headers().get("content-type").and_then(|it| it.to_str().ok());
    let has_type = |name| content_type.is_some_and(|it| it.to_ascii_lowercase().contains(name));
    // A binding is created like an object, and changes a Pod.
    if path.subresource.as_ref().is_some_and(|it| it != "status")
        || path.id.resource() == "bindings"
    {
        return Verb::Action;
    }
    match (request.method(), path.id.name.is_empty()) {
        (&Method::POST, true) => Verb::Create,
        (&Method::PUT, false) => Verb::Replace,
        (&Method::PATCH, false) if has_type("apply-patch") => Verb::Apply,
        (&Method::PATCH, false) if has_type("json-patch") => Verb::JsonPatch,
        (&Method::PATCH, false) => Verb::MergePatch,
        (&Method::DELETE, false) => Verb::Delete,
        (&Method::DELETE, true) => Verb::DeleteCollection,
        _ => Verb::Action,
    }
}

/// The words after the key. One too many does no harm, unless the object also gains it as a finalizer.
fn finalizers_in_yaml(text: &str) -> BTreeSet<String> {
    let rest = text.split_once("finalizers:").unwrap_or_default().1;
    let words = rest.split(|c: char| c.is_whitespace() || "[]{},\"'".contains(c));
    words.take_while(|it| !it.ends_with(':')).map(str::to_owned).collect()
}
