//! Runs a helper's attempts on the engine that the attribute uses.
//!
//! An attempt reads, changes and writes. Within one, a write that meets a passing fault is sent again
//! with the same bytes. Those have the same resourceVersion or name, so at most one of them lands.

use serde_json::Value;

use super::adapter::{Adapter, Fault, Verb};
use super::once::Failed;
use super::target::Target;
use crate::call::{Call, Terms, no_observe};
use crate::class::Class;
use crate::classify::{Failure, class_of_reply};
use crate::policy::Policy;
use crate::turn::{Key, Turn};

/// Why an attempt failed.
pub(super) enum Stop<Error, E> {
    /// The policy decides whether to retry it.
    Server(Error),
    /// Someone else created, changed or deleted the object first. Retried whatever the policy's `on`.
    Race(Error),
    /// A write has given up, and so has the call.
    GaveUp(Error),
    Own(Fault),
    /// Never retried, even if it holds a conflict.
    Closure(E),
}

/// Why a write failed.
pub(super) enum Unwritten<Error> {
    /// It is no passing fault, and nothing that was sent before can have landed.
    Refused(Error),
    GaveUp(Error),
}

/// A call's error: kube's, or the closure's.
pub(super) enum Ended<Error, E> {
    Kube(Error),
    Closure(E),
}

/// Whether the server is to store a write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Run {
    /// Unless the caller asked for a dry run.
    Real,
    Dry,
}

pub(super) struct Attempts<'a, 'until, Api, Kube: Adapter<Api>> {
    pub target: Target<'a, 'until, Api, Kube>,
    call: Call,
    /// That of the next attempt.
    turn: Option<Turn>,
    /// What the call returns if `until` ends the wait.
    last_error: Option<Kube::Error>,
}

impl<'a, 'until, Api, Kube: Adapter<Api>> Attempts<'a, 'until, Api, Kube> {
    /// Waits until the first may start.
    pub(super) async fn start(target: Target<'a, 'until, Api, Kube>) -> Self {
        let (helper, mut turn) = (target.helper, None);
        let mut call = Call::new(&helper.policy);
        if helper.in_turn {
            let turn = turn.insert(Turn::join(Key::of(&target.url())));
            if !call.first_turn(&helper.policy, turn).await {
                call.late_turn(&helper.policy, turn, helper.until.ready()).await;
            }
        }
        Self { target, call, turn, last_error: None }
    }

    /// What to run the next attempt [`during`].
    pub(super) fn turn(&mut self) -> Option<Turn> {
        self.turn.take()
    }

    /// Records how an attempt ended. Returns the call's result, or `None` if a wait follows.
    pub(super) fn end<T, E>(
        &mut self,
        result: Result<T, Stop<Kube::Error, E>>,
    ) -> Option<Result<T, Ended<Kube::Error, E>>> {
        let terms = self.target.terms();
        let (error, is_race) = match result {
            Ok(done) => {
                _ = self.call.end_attempt(terms, None);
                return Some(Ok(done));
            }
            Err(Stop::Closure(error)) => {
                _ = self.call.end_attempt(terms, Some(Failure::default()));
                return Some(Err(Ended::Closure(error)));
            }
            Err(Stop::GaveUp(error)) => return Some(Err(Ended::Kube(error))),
            Err(Stop::Server(error)) => (error, false),
            Err(Stop::Race(error)) => (error, true),
            Err(Stop::Own(fault)) => (Kube::error(fault), false),
        };
        if self.goes_on(terms.policy, Target::<Api, Kube>::read(&error), is_race) {
            self.last_error = Some(error);
            return None;
        }
        Some(Err(Ended::Kube(error)))
    }

    /// Waits until the next attempt may start. An error is the call's.
    pub(super) async fn wait(&mut self) -> Result<(), Kube::Error> {
        let helper = self.target.helper;
        let (error, until) =
            (self.last_error.take().expect("`end` keeps it"), helper.until.ready());
        let is_stopped = if helper.in_turn {
            let key = Key::of(&self.target.url());
            self.turn = self.call.next_turn(&helper.policy, key, until).await;
            self.turn.is_none()
        } else {
            self.call.wait().until(until).await.is_break()
        };
        if is_stopped {
            self.stop(Target::<Api, Kube>::read(&error));
            return Err(error);
        }
        self.call.next_attempt();
        Ok(())
    }

    /// Sends a write, and again as long as the policy allows. It keeps its turn meanwhile.
    pub(super) async fn write(
        &mut self,
        verb: Verb,
        body: &[u8],
        run: Run,
    ) -> Result<String, Unwritten<Kube::Error>> {
        let helper = self.target.helper;
        let is_dry_run = helper.dry_run || run == Run::Dry;
        // The first error after which the write may have landed.
        let mut doubt = None;
        loop {
            let failed = match self.target.send(verb, body.to_vec(), is_dry_run).await {
                Ok(reply) => return Ok(reply),
                Err(failed) => failed,
            };
            let (is_always_resent, may_have_landed) = match Self::read(&failed).class {
                Some(Class::Throttled) => (true, false),
                Some(Class::Unavailable) => (true, true),
                Some(Class::ServerError | Class::Connection) => (false, true),
                // Admission comes before storage.
                Some(Class::WebhookUnavailable) => (false, false),
                _ => {
                    // The object may have changed, gone or come to exist through this very write.
                    let Some(first) = doubt else { return Err(Unwritten::Refused(failed.error)) };
                    self.goes_on(&helper.policy.on(&[]), Self::read(&first), false);
                    return Err(Unwritten::GaveUp(first.error));
                }
            };
            let mut goes_on = self.goes_on(&helper.policy, Self::read(&failed), is_always_resent);
            if goes_on && self.call.wait().until(helper.until.ready()).await.is_break() {
                self.stop(Self::read(&failed));
                goes_on = false;
            }
            if !goes_on {
                return Err(Unwritten::GaveUp(doubt.unwrap_or(failed).error));
            }
            self.call.next_attempt();
            doubt = doubt.or((may_have_landed && !is_dry_run).then_some(failed));
        }
    }

    /// With `is_forced`, the failure is one to retry whatever the policy's `on`.
    fn goes_on(&mut self, policy: &Policy, failure: Failure<'_>, is_forced: bool) -> bool {
        let terms = Terms { policy, ..self.target.terms() };
        let (failure, result) = (Some(failure), &Err::<(), _>(()));
        let when = |(): &()| is_forced;
        self.call.end_attempt_with(terms, failure, result, when, no_observe).is_continue()
    }

    fn stop(&mut self, failure: Failure<'_>) {
        self.call.stop(self.target.terms(), Some(failure), no_observe);
    }

    /// kube's error has no code if a proxy answered with JSON of its own.
    fn read(Failed { error, head }: &Failed<Kube::Error>) -> Failure<'_> {
        let failure = Target::<Api, Kube>::read(error);
        let class = failure.class.filter(|&class| class != Class::Other);
        Failure {
            class: class.or_else(|| Some(class_of_reply(head.status.as_u16(), &Value::Null))),
            retry_after: failure.retry_after.max(head.retry_after),
            ..failure
        }
    }
}

/// Runs an attempt, and passes its turn on.
pub(super) async fn during<F: Future>(turn: Option<Turn>, attempt: F) -> F::Output {
    match turn {
        Some(turn) => turn.during(attempt).await,
        None => attempt.await,
    }
}

impl<Error, E> From<Fault> for Stop<Error, E> {
    fn from(fault: Fault) -> Self {
        Self::Own(fault)
    }
}

impl<Error, E> From<serde_json::Error> for Stop<Error, E> {
    fn from(error: serde_json::Error) -> Self {
        Self::Own(error.into())
    }
}

impl<Error, E> From<Unwritten<Error>> for Stop<Error, E> {
    fn from(unwritten: Unwritten<Error>) -> Self {
        match unwritten {
            Unwritten::Refused(error) => Self::Server(error),
            Unwritten::GaveUp(error) => Self::GaveUp(error),
        }
    }
}
