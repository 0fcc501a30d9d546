//! What a request asks for in its query and its headers, and a delete in its body.

use std::str::FromStr;

use http::Method;
use serde::Deserialize;

use super::refusal::Refusal;
use crate::wire::{self, Request};

#[derive(Default)]
#[allow(clippy::struct_excessive_bools, reason = "each is a parameter of its own")]
pub(super) struct Options {
    pub dry_run: bool,
    pub manager: Option<String>,
    pub force: Option<bool>,
    /// Whether an unknown field is refused, and not dropped.
    pub is_strict: bool,
    pub labels: String,
    pub fields: String,
    /// 0 for none.
    pub limit: usize,
    pub page: Option<String>,
    pub version: Option<u64>,
    pub version_match: Option<String>,
    pub deletion: Deletion,
    pub is_metadata_only: bool,
    pub is_watch: bool,
    pub allows_bookmarks: bool,
    pub sends_initial_events: Option<bool>,
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Deletion {
    pub grace_period_seconds: Option<i64>,
    pub propagation_policy: Option<String>,
    pub orphan_dependents: Option<bool>,
    pub preconditions: Option<Preconditions>,
    dry_run: Option<Vec<String>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Preconditions {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

impl Options {
    /// It refuses each parameter that would not be honoured.
    pub(super) fn of(request: &Request) -> Result<Self, Refusal> {
        let is_metadata_only = header(request, "accept").contains("as=PartialObjectMetadata");
        let mut it = Self { is_metadata_only, ..Self::default() };
        let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        for (key, value) in query.filter(|it| !it.1.is_empty()) {
            let flag = value != "0" && !value.eq_ignore_ascii_case("false");
            match (&*key, &*value) {
                ("dryRun", "All") => it.dry_run = true,
                ("dryRun", _) => return Err(Refusal::InvalidOptions("dryRun: Unsupported value")),
                ("fieldManager", _) if value.len() > 128 => {
                    return Err(Refusal::InvalidOptions(
                        "fieldManager: Too long: may not be more than 128 bytes",
                    ));
                }
                ("fieldManager", _) => it.manager = Some(value.into()),
                ("force", _) => it.force = Some(flag),
                ("fieldValidation", "Strict" | "Warn" | "Ignore") => {
                    it.is_strict = value == "Strict";
                }
                ("fieldValidation", _) => {
                    return Err(Refusal::InvalidOptions("fieldValidation: Unsupported value"));
                }
                ("labelSelector", _) => it.labels = value.into(),
                ("fieldSelector", _) => it.fields = value.into(),
                ("limit", _) => it.limit = number(&key, &value)?,
                ("continue", _) => it.page = Some(value.into()),
                ("resourceVersion", _) => it.version = Some(number(&key, &value)?),
                ("resourceVersionMatch", "NotOlderThan" | "Exact") => {
                    it.version_match = Some(value.into());
                }
                ("gracePeriodSeconds", _) => {
                    it.deletion.grace_period_seconds = Some(number(&key, &value)?);
                }
                ("propagationPolicy", _) => it.deletion.propagation_policy = Some(value.into()),
                ("orphanDependents", _) => it.deletion.orphan_dependents = Some(flag),
                ("watch", _) => it.is_watch = flag,
                ("allowWatchBookmarks", _) => it.allows_bookmarks = flag,
                ("sendInitialEvents", _) => it.sends_initial_events = Some(flag),
                ("timeoutSeconds", _) => it.timeout_seconds = Some(number(&key, &value)?),
                ("timeout" | "pretty", _) => {}
                _ => return Err(Refusal::Unsupported(format!("the parameter {key}={value}"))),
            }
        }
        if request.method() == Method::DELETE && !wire::json(request.body()).is_null() {
            it.deletion = serde_json::from_slice(request.body())
                .map_err(|it| Refusal::BadRequest(it.to_string()))?;
            it.dry_run = it.deletion.dry_run.as_ref().is_some_and(|it| !it.is_empty());
        }
        match (it.deletion.propagation_policy.as_deref(), it.deletion.orphan_dependents) {
            (None, _) | (Some("Orphan" | "Background" | "Foreground"), None) => Ok(it),
            (Some(_), None) => Err(Refusal::InvalidOptions("propagationPolicy: Unsupported value")),
            (Some(_), Some(_)) => Err(Refusal::InvalidOptions(
                "propagationPolicy: Invalid value: orphanDependents and deletionPropagation cannot be both set",
            )),
        }
    }

    /// For a list or a watch, whose parameters must fit one another.
    pub(super) fn check_for_collection(&self) -> Result<(), Refusal> {
        let why = match (self.is_watch, self.sends_initial_events, self.version_match.as_deref()) {
            (false, Some(_), _) => {
                "sendInitialEvents: Forbidden: sendInitialEvents is forbidden for list"
            }
            (true, None, Some(_)) => {
                "resourceVersionMatch: Forbidden: resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided"
            }
            (true, Some(_), None | Some("Exact")) => {
                "resourceVersionMatch: Forbidden: sendInitialEvents requires setting resourceVersionMatch to NotOlderThan"
            }
            (true, ..) if self.page.is_some() => {
                "resourceVersionMatch: Forbidden: resourceVersionMatch is forbidden when continue is provided"
            }
            _ => return Ok(()),
        };
        Err(Refusal::InvalidOptions(why))
    }
}

pub(super) fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn number<T: FromStr>(key: &str, value: &str) -> Result<T, Refusal> {
    value
        .parse()
        .map_err(|_| Refusal::BadRequest(format!("{key} must be a number, and is {value:?}")))
}
