//! Runs a helper's attempts on the engine that the attribute uses.

use super::adapter::{Adapter, Fault};
use super::target::Target;
use crate::call::{Call, no_observe};
use crate::classify::Failure;
use crate::event::Site;
use crate::turn::Key;

/// Why an attempt failed.
pub(super) enum Stop<Error, E> {
    /// The policy decides whether to retry it.
    Server(Error),
    /// Someone else created, changed or deleted the object first. Retried whatever the policy's `on`.
    Race(Error),
    Own(Fault),
    /// Never retried, even if it holds a conflict.
    Closure(E),
}

impl<Error, E, F: Into<Fault>> From<F> for Stop<Error, E> {
    fn from(fault: F) -> Self {
        Self::Own(fault.into())
    }
}

/// A call's error: kube's, or the closure's.
pub(super) enum Ended<Error, E> {
    Kube(Error),
    Closure(E),
}

pub(super) struct Attempts<'a, Api, Kube> {
    target: &'a Target<'a, Api, Kube>,
    call: Call,
}

impl<'a, Api, Kube: Adapter<Api>> Attempts<'a, Api, Kube> {
    pub(super) fn new(target: &'a Target<'a, Api, Kube>) -> Self {
        Self { target, call: Call::new(&target.helper.policy) }
    }

    /// Runs one attempt. Returns the call's result, or waits and returns `None`.
    pub(super) async fn run<T, E>(
        &mut self,
        attempt: impl Future<Output = Result<T, Stop<Kube::Error, E>>>,
    ) -> Option<Result<T, Ended<Kube::Error, E>>> {
        let helper = self.target.helper;
        {
            let result = if helper.in_turn {
                let key = Key::of(&self.target.url());
                self.call.turn(&helper.policy, key).await.during(attempt).await
            } else {
                attempt.await
            };
            let is_race = matches!(result, Err(Stop::Race(_)));
            let result = result.map_err(|stop| match stop {
                Stop::Server(error) | Stop::Race(error) => Ended::Kube(error),
                Stop::Own(fault) => Ended::Kube(Kube::error(fault)),
                Stop::Closure(error) => Ended::Closure(error),
            });
            let failure = result.as_ref().err().map(|error| match error {
                Ended::Kube(error) => Target::<Api, Kube>::read(error),
                Ended::Closure(_) => Failure::default(),
            });
            let (name, object) = (self.target.operation, Some(self.target.name));
            let (policy, site) =
                (&helper.policy, Site { name, module_path: helper.module_path, object });
            let next =
                self.call.end_attempt_with(policy, site, failure, &result, |_| is_race, no_observe);
            if next.is_break() {
                return Some(result);
            }
        }
        self.call.wait().await;
        self.call.next_attempt();
        None
    }
}
