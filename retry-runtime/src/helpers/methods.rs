//! The helpers that users call.

use std::convert::Infallible;

use retry_merge::json::{self, meta};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::adapter::{Adapter, Fault};
use super::attempts::{Attempts, Ended, Stop, during};
use super::target::Target;
use super::{Outcome, Part, Retrying};
use crate::class::Class;

impl<Api, K, Error, Kube> Retrying<'_, '_, Api, K, Kube>
where
    Kube: Adapter<Api, Object = K, Error = Error>,
    K: Clone + Serialize + DeserializeOwned,
    Error: std::error::Error + 'static,
{
    /// Reads the object, lets `change` change it, and writes the difference, if there is one.
    ///
    /// # Errors
    ///
    /// Returns the error of the last attempt, such as a 404 if the object doesn't exist. After a 5xx
    /// or a lost connection, the change may be stored. One that can't be stored safely is an
    /// `Error::BuildRequest` that says why. So is a change to `status`, where the kind has a status
    /// subresource.
    pub async fn modify(&self, name: &str, change: impl Fn(&mut K)) -> Result<Outcome<K>, Error> {
        infallible(self.modify_part("modify", name, Part::Object, always_ok(change)).await)
    }

    /// Like [`modify`](Self::modify), through the status subresource. It stores the status as the
    /// type serialises it, defaults included.
    ///
    /// # Errors
    ///
    /// As for `modify`, and `Error::BuildRequest` for another change that the server would ignore
    /// here, such as one to the spec. A kind with no status subresource gives a 404.
    pub async fn modify_status(
        &self,
        name: &str,
        change: impl Fn(&mut K),
    ) -> Result<Outcome<K>, Error> {
        infallible(self.modify_part("modify_status", name, Part::Status, always_ok(change)).await)
    }

    /// Modifies the object that `new` names, even one that is being deleted. If it is absent, runs
    /// `change` on a clone of `new` and creates that.
    ///
    /// It retries when someone else creates, changes or deletes the object first, whatever the
    /// policy's `on`.
    ///
    /// # Errors
    ///
    /// As for [`modify`](Self::modify), and `Error::BuildRequest` if `new` has no name, or a
    /// namespace that isn't the `Api`'s.
    pub async fn upsert(&self, new: &K, change: impl Fn(&mut K)) -> Result<Outcome<K>, Error> {
        infallible(self.modify_or_create("upsert", new, always_ok(change)).await)
    }

    /// Like [`modify`](Self::modify), with a closure that can fail or return a value. The value is
    /// that of the attempt that landed.
    ///
    /// # Errors
    ///
    /// As for `modify`. If `change` fails, its error is returned, and nothing is written or retried.
    pub async fn try_modify<T, E: From<Error>>(
        &self,
        name: &str,
        change: impl Fn(&mut K) -> Result<T, E>,
    ) -> Result<(Outcome<K>, T), E> {
        self.modify_part("try_modify", name, Part::Object, change).await.map_err(either)
    }

    /// Like [`modify_status`](Self::modify_status), with a closure that can fail or return a value.
    ///
    /// # Errors
    ///
    /// As for [`try_modify`](Self::try_modify).
    pub async fn try_modify_status<T, E: From<Error>>(
        &self,
        name: &str,
        change: impl Fn(&mut K) -> Result<T, E>,
    ) -> Result<(Outcome<K>, T), E> {
        self.modify_part("try_modify_status", name, Part::Status, change).await.map_err(either)
    }

    /// Like [`upsert`](Self::upsert), with a closure that can fail or return a value.
    ///
    /// # Errors
    ///
    /// As for `upsert` and [`try_modify`](Self::try_modify).
    pub async fn try_upsert<T, E: From<Error>>(
        &self,
        new: &K,
        change: impl Fn(&mut K) -> Result<T, E>,
    ) -> Result<(Outcome<K>, T), E> {
        self.modify_or_create("try_upsert", new, change).await.map_err(either)
    }

    /// Returns the object that `new` names, as it is. It creates `new` only if that object is
    /// absent, or the read is forbidden.
    ///
    /// # Errors
    ///
    /// Returns the error of the last attempt, or `Error::BuildRequest` if `new` has no name, or a
    /// namespace that isn't the `Api`'s. An object that is being deleted is an `AlreadyExists`
    /// error, which is retried if the policy's `on` holds that.
    pub async fn ensure_created(&self, new: &K) -> Result<Outcome<K>, Error> {
        let name = &self.name_of(new).map_err(Kube::error)?;
        let target = Target::<_, Kube> { helper: self, operation: "ensure_created", name };
        target.cached().map_err(Kube::error)?;
        let mut attempts = Attempts::start(target).await;
        loop {
            let result = during(attempts.turn(), attempts.find_or_create(new)).await;
            if let Some(result) = attempts.end(result) {
                return infallible(result.map(|outcome| (outcome, ())));
            }
            attempts.wait().await?;
        }
    }

    async fn modify_part<T, E>(
        &self,
        operation: &'static str,
        name: &str,
        part: Part,
        mut change: impl Fn(&mut K) -> Result<T, E>,
    ) -> Result<(Outcome<K>, T), Ended<Error, E>> {
        let target = Target::<_, Kube> { helper: self, operation, name };
        let mut copy = target.cached().map_err(Self::ended)?;
        let uid = copy.as_ref().and_then(|copy| meta(&copy.json, "uid")).map(str::to_owned);
        let mut attempts = Attempts::start(target).await;
        loop {
            let turn = attempts.turn();
            let attempt = async {
                if let Some(copy) = copy.take() {
                    if let Some(done) = attempts.update_copy(copy, part, &mut change).await {
                        return done;
                    }
                }
                let live = attempts.target.get().await.map_err(Stop::Server)?;
                attempts.update(&live, uid.as_deref(), part, &mut change).await
            };
            let result = during(turn, attempt).await;
            if let Some(result) = attempts.end(result) {
                return result;
            }
            attempts.wait().await.map_err(Ended::Kube)?;
        }
    }

    async fn modify_or_create<T, E>(
        &self,
        operation: &'static str,
        new: &K,
        mut change: impl Fn(&mut K) -> Result<T, E>,
    ) -> Result<(Outcome<K>, T), Ended<Error, E>> {
        let name = &self.name_of(new).map_err(Self::ended)?;
        let target = Target::<_, Kube> { helper: self, operation, name };
        let mut copy = target.cached().map_err(Self::ended)?;
        let is_race = |error: &Error| {
            let class = Target::<Api, Kube>::class(error);
            matches!(class, Class::Conflict | Class::NotFound)
        };
        let mut attempts = Attempts::start(target).await;
        loop {
            let turn = attempts.turn();
            let attempt = async {
                if let Some(copy) = copy.take() {
                    if let Some(done) = attempts.update_copy(copy, Part::Object, &mut change).await
                    {
                        return done;
                    }
                }
                let Some(live) = attempts.target.get_opt().await.map_err(Stop::Server)? else {
                    return attempts.create_changed(new, &mut change).await;
                };
                match attempts.update(&live, None, Part::Object, &mut change).await {
                    Err(Stop::Server(error)) if is_race(&error) => Err(Stop::Race(error)),
                    done => done,
                }
            };
            let result = during(turn, attempt).await;
            if let Some(result) = attempts.end(result) {
                return result;
            }
            attempts.wait().await.map_err(Ended::Kube)?;
        }
    }

    /// The name of `new`, which must belong in the `Api`'s namespace.
    fn name_of(&self, new: &K) -> Result<String, Fault> {
        let new = json::of(new)?;
        let name = meta(&new, "name").ok_or_else(Fault::no_name)?;
        Target::<_, Kube> { helper: self, operation: "", name }
            .check_namespace(&format!("{name:?}"), &new)?;
        Ok(name.to_owned())
    }

    fn ended<E>(fault: Fault) -> Ended<Error, E> {
        Ended::Kube(Kube::error(fault))
    }
}

fn always_ok<K>(change: impl Fn(&mut K)) -> impl Fn(&mut K) -> Result<(), Infallible> {
    move |object| {
        change(object);
        Ok(())
    }
}

fn infallible<T, Error>(result: Result<(T, ()), Ended<Error, Infallible>>) -> Result<T, Error> {
    match result {
        Ok((outcome, ())) => Ok(outcome),
        Err(Ended::Kube(error)) => Err(error),
    }
}

fn either<Error, E: From<Error>>(ended: Ended<Error, E>) -> E {
    match ended {
        Ended::Kube(error) => error.into(),
        Ended::Closure(error) => error,
    }
}
