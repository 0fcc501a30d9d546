//! Lists, and their pages.

use std::sync::Arc;

use serde_json::{Value, json};

use super::kinds::Kind;
use super::options::Options;
use super::refusal::Refusal;
use super::selector::Selector;
use super::store::{Page, Store, in_version};
use crate::json::{copy, items, text};
use crate::path::ObjectId;

pub(super) struct Listed {
    pub objects: Vec<(ObjectId, Value)>,
    metadata: Value,
}

pub(super) fn list(
    store: &mut Store,
    collection: &ObjectId,
    kind: &Kind,
    options: &Options,
) -> Result<Listed, Refusal> {
    let selector = Selector::parse(&options.labels, &options.fields, kind)?;
    let page = match &options.page {
        None => first_page(store, collection, options)?,
        Some(token) => {
            let page = token.parse().ok().and_then(|index: usize| store.pages.get(index));
            let page = page.filter(|it| it.collection == *collection).cloned();
            page.ok_or_else(|| Refusal::BadRequest("continue key is not valid".to_owned()))?
        }
    };
    let (mut objects, mut start) = (Vec::new(), page.start);
    for (id, object) in &page.objects[page.start..] {
        if options.limit > 0 && objects.len() == options.limit {
            break;
        }
        let object = in_version(Value::clone(object), kind)?;
        objects.extend(selector.selects(&object).then(|| (id.clone(), object)));
        start += 1;
    }

    let (mut metadata, left) =
        (json!({"resourceVersion": page.version.to_string()}), page.objects.len() - start);
    if left > 0 {
        metadata["continue"] = store.pages.len().to_string().into();
        if selector.is_empty() {
            metadata["remainingItemCount"] = left.into();
        }
        store.pages.push(Page { start, ..page });
    }
    Ok(Listed { objects, metadata })
}

fn first_page(store: &Store, collection: &ObjectId, options: &Options) -> Result<Page, Refusal> {
    let is_exact = options.version_match.as_ref().map_or(options.limit > 0, |it| it == "Exact");
    if is_exact && options.version.is_some_and(|it| it != 0 && it != store.version) {
        return Err(Refusal::Unsupported(
            "a list as it was at an earlier resourceVersion".to_owned(),
        ));
    }
    Ok(Page {
        collection: collection.clone(),
        objects: in_order(store, collection).into(),
        version: store.version,
        start: 0,
    })
}

impl Listed {
    pub(super) fn into_body(self, kind: &Kind) -> Value {
        let items = self.objects.into_iter().map(|(_, mut object)| {
            if !kind.is_custom() {
                copy(&mut object, &Value::Null, &["apiVersion", "kind"]);
            }
            object
        });
        json!({
            "apiVersion": kind.api_version,
            "kind": format!("{}List", kind.name.as_deref().unwrap_or_default()),
            "metadata": self.metadata,
            "items": items.collect::<Value>(),
        })
    }
}

/// A collection's objects, as etcd sorts them.
pub(super) fn in_order(store: &Store, collection: &ObjectId) -> Vec<(ObjectId, Arc<Value>)> {
    let mut objects: Vec<_> =
        store.all(collection).map(|(id, it)| (id.clone(), Arc::clone(it))).collect();
    objects.sort_by_cached_key(|(id, _)| {
        format!("{}/{}", id.namespace.as_deref().unwrap_or_default(), id.name)
    });
    objects
}

/// Of an object or a list.
pub(super) fn only_metadata(body: &Value) -> Value {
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
