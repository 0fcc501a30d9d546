//! One attempt to change an object that exists.

use retry_merge::json::{self, meta};
use retry_merge::{Patch, Views, cached, merge};
use serde_json::Value;

use super::adapter::{Adapter, Fault};
use super::attempts::Stop;
use super::cached::Cached;
use super::reply::Write;
use super::target::Target;
use super::{Outcome, Part};

/// An attempt's result, with what the closure returned.
pub(super) type Done<K, T, Error, E> = Result<(Outcome<K>, T), Stop<Error, E>>;

/// Where the object before a write came from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Copy,
    Read,
}

impl<Api, Kube: Adapter<Api>> Target<'_, Api, Kube> {
    /// Writes from the cached copy. `None` if it takes a read to go on.
    pub(super) async fn update_copy<T, E>(
        &self,
        copy: &Cached,
        part: Part,
        change: &mut impl FnMut(&mut Kube::Object) -> Result<T, E>,
    ) -> Option<Done<Kube::Object, T, Kube::Error, E>> {
        let (object, before) = cached::restore(&copy.text)?;
        let (after, returned) = self.edit(object, &before, change).ok()?;
        let patch = cached::patch::<Kube::Object>(&before, &after, part)?;
        let outcome = match self.patch(part, patch).await {
            Err(error) if Self::is_refusal(&error) => return None,
            Err(error) => Err(Stop::Server(error)),
            Ok(reply) => self.outcome(part, &before, &after, &reply, Source::Copy),
        };
        // With no new version to go by, only the stored JSON can show that nothing would change.
        if self.helper.dry_run && matches!(outcome, Ok(Outcome::Unchanged(_))) {
            return None;
        }
        Some(outcome.map(|it| (it, returned)))
    }

    /// Writes from what a read gave. With `uid`, the object must be that one.
    pub(super) async fn update<T, E>(
        &self,
        live: &str,
        uid: Option<&str>,
        part: Part,
        change: &mut impl FnMut(&mut Kube::Object) -> Result<T, E>,
    ) -> Done<Kube::Object, T, Kube::Error, E> {
        let stored: Value = serde_json::from_str(live)?;
        if let Some(uid) = uid.filter(|&uid| meta(&stored, "uid") != Some(uid)) {
            return Err(Fault::recreated(self.name, uid).into());
        }
        let version =
            meta(&stored, "resourceVersion").ok_or_else(|| Fault::no_version(self.name))?;
        let object = serde_json::from_str(live)?;
        let before = json::of(&object)?;
        let (after, returned) = self.edit(object, &before, change)?;
        let views = Views { stored: &stored, before: &before, after: &after };
        let merged = merge::<Kube::Object>(views, part)
            .map_err(|refusal| Fault::unmergeable(self.name, &refusal))?;
        drop((before, after));
        if merged == stored {
            return Ok((Outcome::Unchanged(serde_json::from_str(live)?), returned));
        }
        let patch = Patch::between(&stored, &merged, version);
        let reply = self.patch(part, patch).await.map_err(Stop::Server)?;
        Ok((self.outcome(part, &stored, &merged, &reply, Source::Read)?, returned))
    }

    /// Runs the closure. Returns the object as that left it, and what it returned.
    fn edit<T, E>(
        &self,
        mut object: Kube::Object,
        before: &Value,
        change: &mut impl FnMut(&mut Kube::Object) -> Result<T, E>,
    ) -> Result<(Value, T), Stop<Kube::Error, E>> {
        let returned = change(&mut object).map_err(Stop::Closure)?;
        let mut after = json::of(&object)?;
        self.check_changed(&after)?;
        if let Some(live) = meta(before, "resourceVersion") {
            if let Some(put) = meta(&after, "resourceVersion").filter(|&put| put != live) {
                return Err(Fault::stale_copy(self.name, put, live).into());
            }
            after["metadata"]["resourceVersion"] = live.into();
        }
        Ok((after, returned))
    }

    fn outcome<E>(
        &self,
        part: Part,
        old: &Value,
        asked: &Value,
        reply: &str,
        source: Source,
    ) -> Result<Outcome<Kube::Object>, Stop<Kube::Error, E>> {
        let object = serde_json::from_str(reply)?;
        if (Write { old, asked, reply: &json::head(reply)? }).is_plain_update(part) {
            return Ok(Outcome::Updated(object));
        }
        let write = Write { old, asked, reply: &serde_json::from_str(reply)? };
        write.warn_of_ignored(part, self.operation, self.name);
        let is_change = write.is_change() || (source == Source::Read && write.has_side_effect());
        Ok(if is_change { Outcome::Updated(object) } else { Outcome::Unchanged(object) })
    }
}
