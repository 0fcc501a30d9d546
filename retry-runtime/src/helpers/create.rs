//! One attempt to create an object that is absent.

use std::convert::Infallible;

use retry_merge::json::{self, meta};
use serde_json::Value;

use super::adapter::{Adapter, Fault, Verb};
use super::attempts::{Attempts, Run, Stop, Unwritten};
use super::reply::Write;
use super::target::Target;
use super::update::Done;
use super::{Outcome, Part};
use crate::class::Class;

impl<Api, Kube: Adapter<Api>> Attempts<'_, '_, Api, Kube> {
    /// For `upsert`: creates what `change` makes of `new`.
    pub(super) async fn create_changed<T, E>(
        &mut self,
        new: &Kube::Object,
        change: &mut impl Fn(&mut Kube::Object) -> Result<T, E>,
    ) -> Done<Kube::Object, T, Kube::Error, E> {
        let (body, returned) = {
            let mut object = new.clone();
            let returned = change(&mut object).map_err(Stop::Closure)?;
            (serde_json::to_vec(&object)?, returned)
        };
        let (given, asked): (_, Value) = (json::of(new)?, serde_json::from_slice(&body)?);
        self.target.check_changed(&asked)?;

        if Write::unsent(&given, &asked).reaches_outside(Part::Object) {
            // The server may start a status off with values of its own, so it is asked both ways.
            let mut bare = asked.clone();
            bare["status"] = Value::Null;
            let old = self.create_or_race(&serde_json::to_vec(&bare)?, Run::Dry).await?;
            let reply = self.create_or_race(&body, Run::Dry).await?;
            let (old, reply) = (&serde_json::from_str(&old)?, &serde_json::from_str(&reply)?);
            if let Some(field) = (Write { old, asked: &asked, reply }).ignored(Part::Object) {
                return Err(Fault::ignored(self.target.name, &field, Part::Object).into());
            }
        }
        let reply = self.create_or_race(&body, Run::Real).await?;
        Ok((Outcome::Created(serde_json::from_str(&reply)?), returned))
    }

    async fn create_or_race<E>(
        &mut self,
        body: &[u8],
        run: Run,
    ) -> Result<String, Stop<Kube::Error, E>> {
        let refusal = match self.create(body, run).await {
            Err(Unwritten::Refused(refusal)) => refusal,
            written => return Ok(written?),
        };
        Err(match Target::<Api, Kube>::class(&refusal) {
            Class::AlreadyExists | Class::Conflict => Stop::Race(refusal),
            _ if Self::may_hide_a_namesake(&refusal) && self.target.get().await.is_ok() => {
                Stop::Race(Kube::error(Fault::created_meanwhile(self.target.name)))
            }
            _ => Stop::Server(refusal),
        })
    }

    /// For `ensure_created`. It reads first, since even a refused create is charged to a quota.
    pub(super) async fn find_or_create(
        &mut self,
        new: &Kube::Object,
    ) -> Result<Outcome<Kube::Object>, Stop<Kube::Error, Infallible>> {
        let unreadable = match self.target.get_opt().await {
            Ok(Some(live)) => return self.found(&live),
            Ok(None) => None,
            Err(error) if Target::<Api, Kube>::class(&error) == Class::Forbidden => Some(error),
            Err(error) => return Err(Stop::Server(error)),
        };
        let refusal = match self.create(&serde_json::to_vec(new)?, Run::Real).await {
            Err(Unwritten::Refused(refusal)) => refusal,
            written => return Ok(Outcome::Created(serde_json::from_str(&written?)?)),
        };
        let existed = Target::<Api, Kube>::class(&refusal) == Class::AlreadyExists;
        match unreadable {
            Some(error) if existed => Err(Stop::Server(error)),
            None if Self::may_hide_a_namesake(&refusal) => {
                match self.target.get_opt().await.map_err(Stop::Server)? {
                    Some(live) => self.found(&live),
                    None if existed => Err(Stop::Race(refusal)),
                    None => Err(Stop::Server(refusal)),
                }
            }
            _ => Err(Stop::Server(refusal)),
        }
    }

    /// Only the server knows whether a kind is namespaced. If it is, it has no such path without one.
    async fn create(&mut self, body: &[u8], run: Run) -> Result<String, Unwritten<Kube::Error>> {
        let written = self.write(Verb::Create, body, run).await;
        let Err(Unwritten::Refused(error)) = &written else { return written };
        let code = Target::<Api, Kube>::read(error).code;
        if !matches!(code, Some(404 | 405)) || self.target.namespace().is_some() {
            return written;
        }
        let object = serde_json::from_slice(body).unwrap_or_default();
        match (code, meta(&object, "namespace")) {
            (Some(404), None) => written,
            (_, namespace) => {
                Err(Unwritten::Refused(Kube::error(Fault::needs_namespace(namespace))))
            }
        }
    }

    fn found(&self, live: &str) -> Result<Outcome<Kube::Object>, Stop<Kube::Error, Infallible>> {
        if meta(&serde_json::from_str(live)?, "deletionTimestamp").is_some() {
            return Err(Fault::being_deleted(self.target.name).into());
        }
        Ok(Outcome::Unchanged(serde_json::from_str(live)?))
    }

    /// A quota, a webhook or a taken `nodePort` refuses a create before its name is looked at.
    /// A 404 is a missing namespace or kind, which is no race.
    fn may_hide_a_namesake(error: &Kube::Error) -> bool {
        Target::<Api, Kube>::is_refusal(error)
            && Target::<Api, Kube>::class(error) != Class::NotFound
    }
}
