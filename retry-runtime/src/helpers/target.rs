//! The one object that a helper's call is about, and the requests for it.

use retry_merge::json::meta;
use serde_json::Value;

use super::Retrying;
use super::adapter::{Adapter, Fault, Request, Verb};
use super::cached::Snapshot;
use super::once::Failed;
use crate::call::Terms;
use crate::class::Class;
use crate::classify::{self, Failure};
use crate::event::Site;

pub(super) struct Target<'a, 'until, Api, Kube: Adapter<Api>> {
    pub helper: &'a Retrying<'a, 'until, Api, Kube::Object, Kube>,
    /// The helper's name.
    pub operation: &'static str,
    pub name: &'a str,
}

impl<'a, Api, Kube: Adapter<Api>> Target<'a, '_, Api, Kube> {
    pub(super) fn terms(&self) -> Terms<'a> {
        let resource = Kube::url(self.helper.api).rsplit('/').next();
        let site =
            Site { name: self.operation, object: Some(self.name), resource, ..self.helper.site };
        Terms { policy: &self.helper.policy, rules: self.helper.rules, site }
    }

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
    pub(super) fn cached(&self) -> Result<Option<Snapshot<Kube::Object>>, Fault> {
        let Some(cached) = &self.helper.cached else { return Ok(None) };
        let copy = cached.snapshot()?;
        match meta(&copy.json, "name").unwrap_or_default() {
            name if name == self.name => self.check_namespace("the cached copy", &copy.json)?,
            other => return Err(Fault::other_copy(self.name, other)),
        }
        // It came from the server, so its kind is namespaced.
        if let (Some(namespace), None) = (meta(&copy.json, "namespace"), self.namespace()) {
            return Err(Fault::needs_namespace(Some(namespace)));
        }
        Ok(Some(copy))
    }

    pub(super) async fn get(&self) -> Result<String, Kube::Error> {
        self.send(Verb::Get, Vec::new(), false).await.map_err(|failed| failed.error)
    }

    pub(super) async fn get_opt(&self) -> Result<Option<String>, Kube::Error> {
        match self.get().await {
            Err(error) if Self::class(&error) == Class::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    pub(super) async fn send(
        &self,
        verb: Verb,
        body: Vec<u8>,
        dry_run: bool,
    ) -> Result<String, Failed<Kube::Error>> {
        let (name, field_manager) = (self.name, self.helper.field_manager.clone());
        Kube::send(self.helper.api, Request { verb, name, body, field_manager, dry_run }).await
    }

    pub(super) fn read(error: &Kube::Error) -> Failure<'_> {
        Failure { shown: Some(error), ..classify::read_chain(error, Kube::status_reader()) }
    }

    pub(super) fn class(error: &Kube::Error) -> Class {
        Self::read(error).class.unwrap_or(Class::Other)
    }

    /// Whether the server turned the request down for what it held, and so stored nothing.
    /// A proxy's 408 or 499 only says that it stopped waiting.
    pub(super) fn is_refusal(error: &Kube::Error) -> bool {
        matches!(Self::read(error).code, Some(code @ 400..499) if code != 408)
    }
}
