//! One attempt to change an object that exists.
//!
//! The closure is passed as `&mut`, so that a helper's future asks no `Sync` of it.

use retry_merge::json::{self, meta};
use retry_merge::{Patch, Views, cached};
use serde_json::Value;

use super::adapter::{Adapter, Fault, Verb};
use super::asked::asked;
use super::attempts::{Attempts, Run, Stop, Unwritten};
use super::cached::Snapshot;
use super::reply::Write;
use super::target::Target;
use super::{Outcome, Part};
use crate::class::Class;

/// An attempt's result, with what the closure returned.
pub(super) type Done<K, T, Error, E> = Result<(Outcome<K>, T), Stop<Error, E>>;

/// Where the object before a write came from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Copy,
    Read,
}

impl<Api, Kube: Adapter<Api>> Attempts<'_, '_, Api, Kube> {
    /// Writes from the cached copy. `None` if it takes a read to go on.
    pub(super) async fn update_copy<T, E>(
        &mut self,
        Snapshot { object, json: before }: Snapshot<Kube::Object>,
        part: Part,
        change: &mut impl Fn(&mut Kube::Object) -> Result<T, E>,
    ) -> Option<Done<Kube::Object, T, Kube::Error, E>> {
        let (after, returned) = self.edit(*object, &before, part, change).ok()?;
        if Write::unsent(&before, &after).reaches_outside(part) {
            return None;
        }
        let patch = cached::patch::<Kube::Object>(&before, &after, part)?;
        let outcome = match self.patch(part, patch, Run::Real).await {
            Err(Unwritten::Refused(error)) if Target::<Api, Kube>::is_refusal(&error) => {
                return None;
            }
            Err(unwritten) => Err(unwritten.into()),
            Ok(reply) => Self::outcome(&before, &after, &reply, Source::Copy),
        };
        // With no new version to go by, only the stored JSON can show that nothing would change.
        if self.target.helper.dry_run && matches!(outcome, Ok(Outcome::Unchanged(_))) {
            return None;
        }
        Some(outcome.map(|it| (it, returned)))
    }

    /// Writes from what a read gave. With `uid`, the object must be that one.
    pub(super) async fn update<T, E>(
        &mut self,
        live: &str,
        uid: Option<&str>,
        part: Part,
        change: &mut impl Fn(&mut Kube::Object) -> Result<T, E>,
    ) -> Done<Kube::Object, T, Kube::Error, E> {
        let (name, stored): (_, Value) = (self.target.name, serde_json::from_str(live)?);
        if let Some(uid) = uid.filter(|&uid| meta(&stored, "uid") != Some(uid)) {
            return Err(Fault::recreated(name, uid).into());
        }
        let error = match self.update_stored(live, &stored, part, change).await {
            Err(Stop::Server(error)) => error,
            done => return done,
        };
        // A kind with no such subresource gets the same 404 as an object that has just been deleted.
        if part == Part::Status && Target::<Api, Kube>::class(&error) == Class::NotFound {
            if let Some(again) = self.target.get_opt().await.map_err(Stop::Server)? {
                if meta(&json::head(&again)?, "uid") == meta(&stored, "uid") {
                    return Err(Fault::no_status_subresource(name).into());
                }
            }
        }
        Err(Stop::Server(error))
    }

    async fn update_stored<T, E>(
        &mut self,
        live: &str,
        stored: &Value,
        part: Part,
        change: &mut impl Fn(&mut Kube::Object) -> Result<T, E>,
    ) -> Done<Kube::Object, T, Kube::Error, E> {
        let version =
            meta(stored, "resourceVersion").ok_or_else(|| Fault::no_version(self.target.name))?;
        let object = serde_json::from_str(live)?;
        let before = json::of(&object)?;
        let (after, returned) = self.edit(object, &before, part, change)?;
        let views = Views { stored, before: &before, after: &after };
        let merged = self.merged(views, version, part).await?;
        drop((before, after));
        if merged == *stored {
            return Ok((Outcome::Unchanged(serde_json::from_str(live)?), returned));
        }

        self.check_heeded(stored, &merged, version, part).await?;
        let reply = self.patch(part, Patch::between(stored, &merged, version), Run::Real).await?;
        Ok((Self::outcome(stored, &merged, &reply, Source::Read)?, returned))
    }

    /// Runs the closure. Returns the object that it asks for, and what it returned.
    fn edit<T, E>(
        &self,
        mut object: Kube::Object,
        before: &Value,
        part: Part,
        change: &impl Fn(&mut Kube::Object) -> Result<T, E>,
    ) -> Result<(Value, T), Stop<Kube::Error, E>> {
        let returned = change(&mut object).map_err(Stop::Closure)?;
        let after = json::of(&object)?;
        self.target.check_changed(&after)?;
        Ok((asked::<Kube::Object>(self.target.name, before, after, part)?, returned))
    }

    pub(super) async fn patch(
        &mut self,
        part: Part,
        patch: Patch,
        run: Run,
    ) -> Result<String, Unwritten<Kube::Error>> {
        let verb = match part {
            Part::Object => Verb::Patch(patch.content_type()),
            Part::Status => Verb::PatchStatus(patch.content_type()),
        };
        self.write(verb, &patch.into_body(), run).await
    }

    fn outcome<E>(
        old: &Value,
        asked: &Value,
        reply: &str,
        source: Source,
    ) -> Result<Outcome<Kube::Object>, Stop<Kube::Error, E>> {
        let object = serde_json::from_str(reply)?;
        if (Write { old, asked, reply: &json::head(reply)? }).has_new_version() {
            return Ok(Outcome::Updated(object));
        }
        // A dry run keeps the version, and so does a write that ends a deletion.
        let write = Write { old, asked, reply: &serde_json::from_str(reply)? };
        let is_change = write.took() || (source == Source::Read && write.has_side_effect());
        Ok(if is_change { Outcome::Updated(object) } else { Outcome::Unchanged(object) })
    }
}
