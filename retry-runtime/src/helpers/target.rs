//! The one object that a helper's call is about, and the requests for it.

use retry_merge::Patch;
use retry_merge::json::meta;
use serde_json::Value;

use super::adapter::{Adapter, Fault, Request, Verb};
use super::cached::Cached;
use super::{Part, Retrying};
use crate::class::Class;
use crate::classify::{self, Failure};

pub(super) struct Target<'a, Api, Kube> {
    pub helper: &'a Retrying<'a, Api, Kube>,
    /// The helper's name.
    pub operation: &'static str,
    pub name: &'a str,
}

impl<'a, Api, Kube: Adapter<Api>> Target<'a, Api, Kube> {
    pub(super) fn url(&self) -> String {
        format!("{}/{}", Kube::url(self.helper.api), self.name)
    }

    /// `None` for a cluster-wide `Api`, where the server ignores an object's namespace.
    pub(super) fn namespace(&self) -> Option<&'a str> {
        let mut parts = Kube::url(self.helper.api).rsplit('/').skip(1);
        parts.next().filter(|_| parts.next() == Some("namespaces"))
    }

    pub(super) fn check_namespace(&self, what: &str, object: &Value) -> Result<(), Fault> {
        match (meta(object, "namespace"), self.namespace()) {
            (Some(found), Some(own)) if found != own => {
                Err(Fault::other_namespace(what, found, own))
            }
            _ => Ok(()),
        }
    }

    /// Checks that what the closure made is still this object.
    pub(super) fn check_changed(&self, changed: &Value) -> Result<(), Fault> {
        if meta(changed, "name") != Some(self.name) {
            return Err(Fault::renamed(self.name));
        }
        self.check_namespace("the object that the closure made", changed)
    }

    /// The cached copy, if there is one, which must be of this object.
    pub(super) fn cached(&self) -> Result<Option<&'a Cached>, Fault> {
        let Some(cached) = &self.helper.cached else { return Ok(None) };
        let copy = cached.as_ref().map_err(<serde_json::Error as serde::ser::Error>::custom)?;
        match meta(&copy.head, "name").unwrap_or_default() {
            name if name == self.name => self.check_namespace("the cached copy", &copy.head)?,
            other => return Err(Fault::other_copy(self.name, other)),
        }
        Ok(Some(copy))
    }

    pub(super) async fn get(&self) -> Result<String, Kube::Error> {
        self.send(Verb::Get, Vec::new()).await
    }

    pub(super) async fn get_opt(&self) -> Result<Option<String>, Kube::Error> {
        match self.get().await {
            Err(error) if Self::class(&error) == Class::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    pub(super) async fn patch(&self, part: Part, patch: Patch) -> Result<String, Kube::Error> {
        let verb = match part {
            Part::Object => Verb::Patch(patch.content_type()),
            Part::Status => Verb::PatchStatus(patch.content_type()),
        };
        self.send(verb, patch.into_body()).await
    }

    pub(super) async fn send(&self, verb: Verb, body: Vec<u8>) -> Result<String, Kube::Error> {
        let Retrying { api, field_manager, dry_run, .. } = self.helper;
        let (name, field_manager, dry_run) = (self.name, field_manager.clone(), *dry_run);
        Kube::send(api, Request { verb, name, body, field_manager, dry_run }).await
    }

    pub(super) fn read(error: &Kube::Error) -> Failure<'_> {
        Failure { shown: Some(error), ..classify::read_chain(error, Kube::status_reader()) }
    }

    pub(super) fn class(error: &Kube::Error) -> Class {
        Self::read(error).class.unwrap_or(Class::Other)
    }

    /// Whether the server turned the request down for what it held, and so stored nothing.
    /// After a 5xx or a lost connection, the write may have landed.
    pub(super) fn is_refusal(error: &Kube::Error) -> bool {
        let Failure { class, code, .. } = Self::read(error);
        class != Some(Class::Throttled) && matches!(code, Some(400..500))
    }
}
