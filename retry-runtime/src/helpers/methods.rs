//! The helpers, against the version of kube that the parent module names.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::kube::api::{Api, Patch, PatchParams, PostParams};
use super::kube::core::{Status, request};
use super::kube::{self, Error, Resource};
use crate::helpers::{ApiExt, Outcome, Retrying, Sealed, merge_patch};
use crate::{Class, classify, retry};

impl<K> Sealed for Api<K> {}

impl<K> ApiExt for Api<K> {}

impl<K: Resource + Clone + Debug + Serialize + DeserializeOwned> Retrying<'_, Api<K>> {
    /// Reads the object, lets `change` change it, and writes the difference, if there is one.
    ///
    /// Where the kind has a status subresource, the server ignores a change to `status` made here.
    ///
    /// # Errors
    ///
    /// The last attempt's, such as 404 if the object doesn't exist.
    pub async fn modify(
        &self,
        name: &str,
        mut change: impl FnMut(&mut K),
    ) -> Result<Outcome<K>, Error> {
        retry!(crate = crate, kube = kube, policy = self.policy, async {
            let live = self.api.get(name).await?;
            self.write(name, Part::Object, live, &mut change).await
        })
        .await
    }

    /// Like `modify`, through the status subresource, where the server ignores a change to `spec`.
    ///
    /// # Errors
    ///
    /// The last attempt's, such as 404 if the object doesn't exist or has no status subresource.
    pub async fn modify_status(
        &self,
        name: &str,
        mut change: impl FnMut(&mut K),
    ) -> Result<Outcome<K>, Error> {
        retry!(crate = crate, kube = kube, policy = self.policy, async {
            let live = self.api.get(name).await?;
            self.write(name, Part::Status, live, &mut change).await
        })
        .await
    }

    /// Modifies the object that `new` names. If it is absent, runs `change` on a clone of `new`
    /// and creates that.
    ///
    /// It retries when someone else creates, changes or deletes the object first, whatever the
    /// policy's `on`.
    ///
    /// # Errors
    ///
    /// The last attempt's, or `Error::BuildRequest` if `new` has no name.
    pub async fn upsert(
        &self,
        new: &K,
        mut change: impl FnMut(&mut K),
    ) -> Result<Outcome<K>, Error> {
        let name = name_of(new)?;
        let mut existed = false;
        retry!(
            crate = crate,
            kube = kube,
            policy = self.policy,
            when = |error| match class(error) {
                Class::Conflict | Class::AlreadyExists => true,
                // A 404 from the create is a missing namespace or kind, which is no race.
                Class::NotFound => existed,
                _ => false,
            },
            async {
                let live = self.api.get_opt(name).await?;
                existed = live.is_some();
                if let Some(live) = live {
                    return self.write(name, Part::Object, live, &mut change).await;
                }
                let mut object = new.clone();
                change(&mut object);
                keeps_name(&object, name)?;
                self.api.create(&PostParams::default(), &object).await.map(Outcome::Created)
            }
        )
        .await
    }

    /// Creates `new`, or returns the object of that name that is there, as it is. That holds also
    /// when the create is forbidden and the object exists.
    ///
    /// # Errors
    ///
    /// The last attempt's, or `Error::BuildRequest` if `new` has no name. An object that is being
    /// deleted is an `AlreadyExists` error, which is retried if the policy's `on` holds that.
    pub async fn ensure_created(&self, new: &K) -> Result<Outcome<K>, Error> {
        let name = name_of(new)?;
        let mut vanished = false;
        retry!(crate = crate, kube = kube, policy = self.policy, when = |_| vanished, async {
            vanished = false;
            let refusal = match self.api.create(&PostParams::default(), new).await {
                Ok(created) => return Ok(Outcome::Created(created)),
                Err(refusal) => refusal,
            };
            let refused_as = class(&refusal);
            if !matches!(refused_as, Class::AlreadyExists | Class::Forbidden) {
                return Err(refusal);
            }
            match self.api.get_opt(name).await {
                Ok(Some(live)) if live.meta().deletion_timestamp.is_some() => {
                    Err(being_deleted(name))
                }
                Ok(Some(live)) => Ok(Outcome::Unchanged(live)),
                Ok(None) => {
                    vanished = refused_as == Class::AlreadyExists;
                    Err(refusal)
                }
                Err(error)
                    if refused_as == Class::Forbidden && class(&error) == Class::Forbidden =>
                {
                    Err(refusal)
                }
                Err(error) => Err(error),
            }
        })
        .await
    }

    async fn write(
        &self,
        name: &str,
        part: Part,
        live: K,
        change: &mut impl FnMut(&mut K),
    ) -> Result<Outcome<K>, Error> {
        let Some(patch) = patch_for(name, &live, change)? else {
            return Ok(Outcome::Unchanged(live));
        };
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        let stored = match part {
            Part::Object => self.api.patch(name, &params, &patch).await?,
            Part::Status => self.api.patch_status(name, &params, &patch).await?,
        };
        Ok(if stored.meta().resource_version == live.meta().resource_version {
            Outcome::Unchanged(stored)
        } else {
            Outcome::Updated(stored)
        })
    }
}

enum Part {
    Object,
    Status,
}

/// What `change` does to `live`, as a patch that the server takes only while `live` is current.
fn patch_for<K: Resource + Clone + Serialize>(
    name: &str,
    live: &K,
    change: &mut impl FnMut(&mut K),
) -> Result<Option<Value>, Error> {
    let Some(version) = &live.meta().resource_version else {
        return Err(invalid(format!(
            "{name:?} has no resourceVersion, so a write could lose an update"
        )));
    };
    let mut changed = live.clone();
    change(&mut changed);
    keeps_name(&changed, name)?;
    changed.meta_mut().resource_version = Some(version.clone());

    let json = |object| serde_json::to_value(object).map_err(Error::SerdeError);
    Ok(merge_patch::between(&json(live)?, &json(&changed)?).map(|mut patch| {
        patch["metadata"]["resourceVersion"] = version.as_str().into();
        patch
    }))
}

fn class(error: &Error) -> Class {
    classify!(error, crate = crate, kube = kube)
}

fn name_of(object: &impl Resource) -> Result<&str, Error> {
    let name = object.meta().name.as_deref().filter(|name| !name.is_empty());
    name.ok_or_else(|| invalid("the object has no name: set metadata.name".to_owned()))
}

fn keeps_name(changed: &impl Resource, name: &str) -> Result<(), Error> {
    if changed.meta().name.as_deref() == Some(name) {
        return Ok(());
    }
    Err(invalid(format!("the closure changed metadata.name, which must stay {name:?}")))
}

fn invalid(message: String) -> Error {
    Error::BuildRequest(request::Error::Validation(message))
}

fn being_deleted(name: &str) -> Error {
    let message = format!("object is being deleted: {name:?} already exists");
    Error::Api(Status::failure(&message, "AlreadyExists").with_code(409).boxed())
}
