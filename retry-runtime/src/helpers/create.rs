//! One attempt to create an object that is absent.

use std::convert::Infallible;

use retry_merge::json;
use serde_json::{Value, json};

use super::adapter::{Adapter, Fault, Verb};
use super::attempts::Stop;
use super::reply::Write;
use super::target::Target;
use super::update::Done;
use super::{Outcome, Part};
use crate::class::Class;

impl<Api, Kube: Adapter<Api>> Target<'_, Api, Kube> {
    /// For `upsert`: creates what `change` makes of `new`.
    pub(super) async fn create_changed<T, E>(
        &self,
        new: &Kube::Object,
        change: &mut impl FnMut(&mut Kube::Object) -> Result<T, E>,
    ) -> Done<Kube::Object, T, Kube::Error, E> {
        let (body, returned) = {
            let mut object = new.clone();
            let returned = change(&mut object).map_err(Stop::Closure)?;
            (serde_json::to_vec(&object)?, returned)
        };
        let asked: Value = serde_json::from_slice(&body)?;
        self.check_changed(&asked)?;

        let refusal = match self.send(Verb::Create, body).await {
            Ok(reply) => {
                if json::of(new)?["status"] != asked["status"] {
                    self.warn_of_dropped_status(&asked, &serde_json::from_str(&reply)?);
                }
                return Ok((Outcome::Created(serde_json::from_str(&reply)?), returned));
            }
            Err(refusal) => refusal,
        };
        Err(match Self::class(&refusal) {
            Class::AlreadyExists | Class::Conflict => Stop::Race(refusal),
            _ if Self::may_hide_a_namesake(&refusal) && self.get().await.is_ok() => {
                Stop::Race(Kube::error(Fault::created_meanwhile(self.name)))
            }
            _ => Stop::Server(refusal),
        })
    }

    /// For `ensure_created`. It reads first, since even a refused create is charged to a quota.
    pub(super) async fn find_or_create(
        &self,
        new: &Kube::Object,
    ) -> Result<Outcome<Kube::Object>, Stop<Kube::Error, Infallible>> {
        let unreadable = match self.get_opt().await {
            Ok(Some(live)) => return self.found(&live),
            Ok(None) => None,
            Err(error) if Self::class(&error) == Class::Forbidden => Some(error),
            Err(error) => return Err(Stop::Server(error)),
        };
        let refusal = match self.send(Verb::Create, serde_json::to_vec(new)?).await {
            Ok(reply) => return Ok(Outcome::Created(serde_json::from_str(&reply)?)),
            Err(refusal) => refusal,
        };
        let existed = Self::class(&refusal) == Class::AlreadyExists;
        match unreadable {
            Some(error) if existed => Err(Stop::Server(error)),
            None if Self::may_hide_a_namesake(&refusal) => {
                match self.get_opt().await.map_err(Stop::Server)? {
                    Some(live) => self.found(&live),
                    None if existed => Err(Stop::Race(refusal)),
                    None => Err(Stop::Server(refusal)),
                }
            }
            _ => Err(Stop::Server(refusal)),
        }
    }

    fn found(&self, live: &str) -> Result<Outcome<Kube::Object>, Stop<Kube::Error, Infallible>> {
        if json::meta(&serde_json::from_str(live)?, "deletionTimestamp").is_some() {
            return Err(Fault::being_deleted(self.name).into());
        }
        Ok(Outcome::Unchanged(serde_json::from_str(live)?))
    }

    /// A quota, a webhook or a taken `nodePort` refuses a create before its name is looked at.
    /// A 404 is a missing namespace or kind, which is no race.
    fn may_hide_a_namesake(error: &Kube::Error) -> bool {
        Self::is_refusal(error) && Self::class(error) != Class::NotFound
    }

    /// The server may start the status off with values of its own, so those are no sign that it took.
    fn warn_of_dropped_status(&self, asked: &Value, reply: &Value) {
        let mut fields = asked["status"].as_object().into_iter().flatten();
        if fields.all(|(key, value)| value.is_null() || reply["status"][key] != *value) {
            let write = Write { old: &json!({}), asked, reply: &json!({}) };
            write.warn_of_ignored(Part::Object, self.operation, self.name);
        }
    }
}
