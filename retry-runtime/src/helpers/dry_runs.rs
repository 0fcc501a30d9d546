//! What only the server knows of a change, and is asked by dry runs before the write.

use retry_merge::{Part, Patch, Views, merge};
use serde_json::Value;

use super::adapter::{Adapter, Fault};
use super::attempts::{Attempts, Run, Stop, Unwritten};
use super::reply::Write;
use super::target::Target;
use crate::class::Class;

impl<Api, Kube: Adapter<Api>> Attempts<'_, '_, Api, Kube> {
    /// The object to store. It asks the server about the unknown fields that are in doubt.
    pub(super) async fn merged<E>(
        &mut self,
        views: Views<'_>,
        version: &str,
        part: Part,
    ) -> Result<Value, Stop<Kube::Error, E>> {
        let (name, meaning) = (self.target.name, &mut self.target.helper.items.into());
        let unmergeable = |refusal| Fault::unmergeable(name, &refusal);
        loop {
            let merged = merge::<Kube::Object>(views, part, meaning).map_err(unmergeable)?;
            let mut replies = Vec::new();
            while let Some(trial) = merged.next_trial(views.stored, &replies) {
                let reply =
                    self.try_out(Patch::between(views.stored, &trial, version), part).await?;
                replies.push(reply);
            }
            if let Some(object) =
                merged.confirmed(views.stored, &replies, meaning).map_err(unmergeable)?
            {
                return Ok(object);
            }
        }
    }

    /// Refuses a change that belongs to the other part, if the server would ignore it here. That
    /// depends on the kind, so dry runs find out.
    pub(super) async fn check_heeded<E>(
        &mut self,
        old: &Value,
        asked: &Value,
        version: &str,
        part: Part,
    ) -> Result<(), Stop<Kube::Error, E>> {
        if !Write::unsent(old, asked).reaches_outside(part) {
            return Ok(());
        }
        let patch = || Patch::between(old, asked, version);
        let reply = serde_json::from_str(&self.patch(part, patch(), Run::Dry).await?)?;
        let write = Write { old, asked, reply: &reply };
        if write.is_verbatim_outside(part) {
            return Ok(());
        }
        let other = match part {
            Part::Object => Part::Status,
            Part::Status => Part::Object,
        };
        let ignored = match self.patch(other, patch(), Run::Dry).await {
            Ok(reply) => write.ignored_beside(part, &serde_json::from_str(&reply)?),
            Err(Unwritten::Refused(error)) => match Target::<Api, Kube>::class(&error) {
                // The kind has no status subresource.
                Class::NotFound => None,
                Class::Conflict => return Err(Stop::Server(error)),
                _ => write.ignored(part),
            },
            Err(unwritten) => return Err(unwritten.into()),
        };
        ignored.map_or(Ok(()), |field| Err(Fault::ignored(self.target.name, &field, part).into()))
    }

    /// What the server would store. `Null` if it finds that invalid.
    async fn try_out<E>(
        &mut self,
        patch: Patch,
        part: Part,
    ) -> Result<Value, Stop<Kube::Error, E>> {
        let is_invalid = |error: &_| {
            let is_race =
                [Class::Conflict, Class::NotFound].contains(&Target::<Api, Kube>::class(error));
            Target::<Api, Kube>::is_refusal(error) && !is_race
        };
        match self.patch(part, patch, Run::Dry).await {
            Ok(reply) => Ok(serde_json::from_str(&reply)?),
            Err(Unwritten::Refused(error)) if is_invalid(&error) => Ok(Value::Null),
            Err(unwritten) => Err(unwritten.into()),
        }
    }
}
