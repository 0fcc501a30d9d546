//! Lists over the whole cluster, without other runs' namespaces and what is in them.

use std::collections::BTreeSet;

use http::{Method, StatusCode};
use serde_json::Value;

use super::label::{DEFAULT_OF_RUN, KIT, MANAGED_BY, is_labelled};
use super::ledger::{is_namespace, metadata};
use super::query::Query;
use super::{NAMESPACE_PREFIX, Stop, Visit, object_in, with_body};
use crate::json::items;
use crate::path::Path;
use crate::wire::{self, Request, Response};

const TOKEN_PREFIX: &str = "retry-testkit-";

impl Visit<'_> {
    /// The kit cuts the pages itself. With the server's, their number would depend on other runs.
    pub(super) async fn list(
        &mut self,
        mut request: Request,
        path: &Path,
    ) -> Result<Response, Stop> {
        let query = Query::of(request.uri());
        let token = query.get("continue").and_then(|it| it.strip_prefix(TOKEN_PREFIX));
        if let Some(rest) = token.and_then(|it| self.later_pages.get(it.parse::<usize>().ok()?)) {
            let page = self.first_page(rest.clone(), &query);
            return Ok(wire::response(StatusCode::OK, &page));
        }
        let url = format!("{}?{}", request.uri().path(), query.without("limit"));
        *request.uri_mut() = url.parse().expect("the path is from a URI, and the query is encoded");
        let reply = self.remote.send(request).await?;
        if !reply.status().is_success() {
            return Ok(reply);
        }
        let mut list = wire::json(reply.body());
        if !list.is_object() {
            let why = format!("the kit can't hide other runs from GET {url}. Ask for JSON.");
            return Err(why.into());
        }
        if let Some(rows) = rows_of(&mut list) {
            self.hide_other_runs(rows, is_namespace(path)).await?;
        }
        Ok(with_body(reply, &self.first_page(list, &query)))
    }

    async fn hide_other_runs(
        &self,
        rows: &mut Vec<Value>,
        are_namespaces: bool,
    ) -> Result<(), String> {
        let is_ours = |name: &str| self.ledger.has_namespace(name);
        if are_namespaces {
            rows.retain(|row| {
                let name = metadata(object_of(row), "name");
                is_ours(name) || !(is_default_of_run(name) || is_labelled(object_of(row)))
            });
            for namespace in rows {
                self.hide_label(namespace);
            }
            return Ok(());
        }
        rows.retain(|row| is_ours(home_of(row)) || !is_default_of_run(home_of(row)));
        if rows.iter().map(home_of).any(|it| !it.is_empty() && !is_ours(it)) {
            let hidden = self.namespaces_that_runs_named().await?;
            rows.retain(|row| is_ours(home_of(row)) || !hidden.contains(home_of(row)));
        }
        Ok(())
    }

    /// None for a client that may not list namespaces, which a check otherwise doesn't need.
    async fn namespaces_that_runs_named(&self) -> Result<BTreeSet<String>, String> {
        let url =
            format!("/api/v1/namespaces?labelSelector={MANAGED_BY}%3D{KIT},!{DEFAULT_OF_RUN}");
        let reply = self.remote.send(wire::request(Method::GET, &url, &Value::Null)).await;
        if reply.as_ref().is_ok_and(|it| it.status() == StatusCode::FORBIDDEN) {
            return Ok(BTreeSet::new());
        }
        let list = object_in(reply, &Method::GET, &url)?.unwrap_or_default();
        Ok(items(&list["items"]).iter().map(|it| metadata(it, "name").to_owned()).collect())
    }

    /// Keeps the rest of the list for the request that continues it.
    fn first_page(&mut self, mut list: Value, query: &Query) -> Value {
        let limit = query.get("limit").and_then(|it| it.parse().ok()).filter(|it| *it > 0);
        let count = rows_of(&mut list).map_or(0, |it| it.len());
        let Some(limit) = limit.filter(|it| *it < count) else { return list };
        let mut rest = list.clone();
        if let (Some(first), Some(later)) = (rows_of(&mut list), rows_of(&mut rest)) {
            *later = first.split_off(limit);
        }
        list["metadata"]["continue"] = format!("{TOKEN_PREFIX}{}", self.later_pages.len()).into();
        if query.get("labelSelector").or(query.get("fieldSelector")).is_none() {
            list["metadata"]["remainingItemCount"] = (count - limit).into();
        }
        self.later_pages.push(rest);
        list
    }
}

fn is_default_of_run(namespace: &str) -> bool {
    let digits = namespace.strip_prefix(NAMESPACE_PREFIX);
    digits.is_some_and(|it| it.len() == 16 && it.chars().all(|c| c.is_ascii_hexdigit()))
}

/// A list's items, or a table's rows.
fn rows_of(list: &mut Value) -> Option<&mut Vec<Value>> {
    let key = if list["kind"] == "Table" { "rows" } else { "items" };
    list.get_mut(key)?.as_array_mut()
}

fn object_of(row: &Value) -> &Value {
    if row["metadata"].is_null() { &row["object"] } else { row }
}

fn home_of(row: &Value) -> &str {
    metadata(object_of(row), "namespace")
}
