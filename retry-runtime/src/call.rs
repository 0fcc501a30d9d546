//! The engine behind the attribute, `retry!` and the helpers: one call's way through its attempts.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use crate::classify::{Failure, Reading};
use crate::event::{EventKind, RetryEvent, operation_of};
use crate::inference::{no_observe, no_when};
use crate::policy::{FailedAttempt, Policy};
use crate::turn::{Key, Turn};
use crate::wait::Wait;

/// Lives in the user's future, so it stays two words until an attempt fails.
pub struct Call(State);

enum State {
    First(Option<Instant>),
    Tracked(Box<Progress>),
}

struct Progress {
    attempt: u32,
    /// `None` if the policy has no use for the time.
    clock: Option<Clock>,
    wait: Duration,
}

#[derive(Clone, Copy)]
struct Clock {
    call_started: Instant,
    attempt_started: Instant,
    /// The time in failed attempts, without the waits and the queueing between them.
    spent: Duration,
}

/// How an attempt failed, with the error's type erased.
struct Failed<'a> {
    reading: Option<Reading>,
    error: Option<&'a dyn Display>,
    retryable: bool,
}

impl Call {
    #[inline]
    pub fn new(policy: &Policy) -> Self {
        Self(State::First(policy.reads_clock().then(Instant::now)))
    }

    #[inline]
    pub fn attempt(&self) -> u32 {
        match &self.0 {
            State::First(_) => 1,
            State::Tracked(progress) => progress.attempt,
        }
    }

    /// Queues for the next attempt.
    pub async fn turn(&mut self, policy: &Policy, key: Key) -> Turn {
        let progress = self.progress();
        let deadline = (progress.clock.zip(policy.timeout))
            .and_then(|(clock, timeout)| clock.call_started.checked_add(timeout));
        let turn = Turn::take(key, deadline).await;
        progress.restart_attempt_clock();
        turn
    }

    /// Takes in how an attempt ended, and says whether its result is the call's.
    #[inline]
    pub fn ends<E>(
        &mut self,
        policy: &Policy,
        site: &'static str,
        failure: Option<Failure<'_, E>>,
    ) -> bool {
        self.ends_with_hooks(policy, site, failure, no_when, no_observe)
    }

    /// Apart from `ends`, since these bounds take the compiler time to prove at every call.
    #[inline]
    pub fn ends_with_hooks<E>(
        &mut self,
        policy: &Policy,
        site: &'static str,
        failure: Option<Failure<'_, E>>,
        when: impl FnOnce(&E) -> bool,
        mut observe: impl FnMut(&RetryEvent<'_>),
    ) -> bool {
        if failure.is_none() && matches!(self.0, State::First(_)) {
            return true;
        }
        let failed = failure.map(|Failure { error, reading, shown }| Failed {
            reading,
            error: shown,
            retryable: reading.is_some_and(|it| policy.on.contains(it.class)) || when(error),
        });
        self.decide(policy, site, failed.as_ref(), &mut observe)
    }

    #[cold]
    fn decide(
        &mut self,
        policy: &Policy,
        site: &'static str,
        failed: Option<&Failed<'_>>,
        observe: &mut dyn FnMut(&RetryEvent<'_>),
    ) -> bool {
        let attempt = self.attempt();
        let retryable = failed.filter(|failed| failed.retryable);
        if attempt == 1 && retryable.is_none() {
            return true;
        }
        let wait = retryable.and_then(|failed| self.progress().plan_wait(policy, failed));
        let event = RetryEvent {
            kind: match (failed, wait) {
                (None, _) => EventKind::Recovered,
                (Some(_), Some(_)) => EventKind::Retrying,
                (Some(_), None) => EventKind::GaveUp,
            },
            operation: operation_of(site),
            attempt,
            class: failed.and_then(|failed| Some(failed.reading?.class)),
            wait,
            error: failed.and_then(|failed| failed.error),
        };
        event.trace();
        if let Some(observer) = policy.observer {
            observer(&event);
        }
        observe(&event);
        wait.is_none()
    }

    /// The wait that `ends` chose.
    pub fn wait(&mut self) -> Wait {
        Wait::new(self.progress().wait)
    }

    pub fn next_attempt(&mut self) {
        let progress = self.progress();
        progress.attempt += 1;
        progress.restart_attempt_clock();
    }

    fn progress(&mut self) -> &mut Progress {
        if let State::First(started) = self.0 {
            let clock = started.map(|now| Clock {
                call_started: now,
                attempt_started: now,
                spent: Duration::ZERO,
            });
            self.0 = State::Tracked(Box::new(Progress { attempt: 1, clock, wait: Duration::ZERO }));
        }
        match &mut self.0 {
            State::Tracked(progress) => progress,
            State::First(_) => unreachable!("replaced above"),
        }
    }
}

impl Progress {
    fn plan_wait(&mut self, policy: &Policy, failed: &Failed<'_>) -> Option<Duration> {
        let (took, since_start) = self.clock.as_mut().map_or_else(Default::default, |clock| {
            clock.spent += clock.attempt_started.elapsed();
            (clock.spent / self.attempt, clock.call_started.elapsed())
        });
        let retry_after = failed.reading.map_or(Duration::ZERO, |reading| reading.retry_after);
        let failed = FailedAttempt { number: self.attempt, took, since_start, retry_after };
        self.wait = policy.next_wait(failed, fastrand::f64())?;
        Some(self.wait)
    }

    fn restart_attempt_clock(&mut self) {
        if let Some(clock) = &mut self.clock {
            clock.attempt_started = Instant::now();
        }
    }
}
