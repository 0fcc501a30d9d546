//! The engine behind the attribute, `retry!` and the helpers: one call's way through its attempts.

use std::ops::ControlFlow;
use std::time::Duration;

use tokio::time::Instant;

use crate::classify::{Failure, Fallible};
use crate::event::{self, EventKind, GiveUpReason, RetryEvent, Site};
use crate::observer;
use crate::policy::{NextWait, Policy, SoFar};
use crate::process::Decision;
use crate::rules::Rules;
use crate::turn::{Key, Turn};
use crate::wait::{Wait, unless};

/// Lives in the user's future, so it is two words. The rest is boxed once an attempt fails, or for
/// a `key`.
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
    /// The sum of the policy's own waits.
    waited: Duration,
    /// Whether the last error was one to retry, and no attempt follows it.
    is_cut_short: bool,
    /// Whether `until` was ready before the first attempt. It may not be ready, or even valid, twice.
    is_stopped: bool,
}

#[derive(Clone, Copy)]
struct Clock {
    call_started: Instant,
    attempt_started: Instant,
    /// The time in failed attempts, without the waits and the queueing between them.
    spent: Duration,
}

/// What decides and reports the end of an attempt. It is made anew for each, so that it takes no
/// room in the future.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub policy: &'a Policy,
    /// The crate's, where the compiler couldn't check the policy against them.
    pub rules: Option<&'static Rules>,
    pub site: Site<'a>,
}

/// Stands for `when` at a site that has only `observe`.
pub fn no_when<E>(_: &E) -> bool {
    false
}

/// Stands for `observe` at a site that has only `when`.
pub fn no_observe(_: &RetryEvent<'_>) {}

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
        let turn = Turn::take(key, self.deadline(policy)).await;
        self.progress().restart_attempt_clock();
        turn
    }

    /// With `until`: queues briefly for the first attempt. Returns whether that may start.
    ///
    /// `until` is left alone so long, since awaiting it may use up the caller's signal.
    pub async fn first_turn(&mut self, policy: &Policy, turn: &mut Turn) -> bool {
        let may_start = turn.wait_briefly(self.deadline(policy)).await;
        self.progress().restart_attempt_clock();
        may_start
    }

    /// The rest of that wait. There is no error to return yet, so `stop` has the attempt go ahead,
    /// as the last.
    pub async fn late_turn(&mut self, policy: &Policy, turn: &mut Turn, stop: impl IntoFuture) {
        if unless(stop, turn.wait(self.deadline(policy))).await.is_none() {
            turn.go_ahead();
            self.progress().is_stopped = true;
        }
        self.progress().restart_attempt_clock();
    }

    /// With `until`: the wait, and then the queue. `None` if `stop` ended either.
    pub async fn next_turn(
        &mut self,
        policy: &Policy,
        key: Key,
        stop: impl IntoFuture,
    ) -> Option<Turn> {
        let turn = async {
            self.wait().await;
            self.turn(policy, key).await
        };
        unless(stop, turn).await
    }

    fn deadline(&mut self, policy: &Policy) -> Option<Instant> {
        self.progress().clock?.call_started.checked_add(policy.timeout?)
    }

    /// Records how an attempt ended. `Break` means that its result is the call's.
    #[inline]
    pub fn end_attempt(
        &mut self,
        terms: Terms<'_>,
        failure: Option<Failure<'_>>,
    ) -> ControlFlow<()> {
        if failure.is_none() && matches!(self.0, State::First(_)) {
            return ControlFlow::Break(());
        }
        self.decide(terms, failure, &mut || false, &mut no_observe)
    }

    /// Apart from `end_attempt`, since these bounds take the compiler time to prove at every call.
    #[inline]
    pub fn end_attempt_with<R: Fallible>(
        &mut self,
        terms: Terms<'_>,
        failure: Option<Failure<'_>>,
        result: &R,
        when: impl FnOnce(&R::Error) -> bool,
        mut observe: impl FnMut(&RetryEvent<'_>),
    ) -> ControlFlow<()> {
        if failure.is_none() && matches!(self.0, State::First(_)) {
            return ControlFlow::Break(());
        }
        let mut asked = result.error().map(|error| (when, error));
        let when = &mut || asked.take().is_some_and(|(when, error)| when(error));
        self.decide(terms, failure, when, &mut observe)
    }

    #[cold]
    fn decide(
        &mut self,
        terms: Terms<'_>,
        failure: Option<Failure<'_>>,
        when: &mut dyn FnMut() -> bool,
        observe: &mut dyn FnMut(&RetryEvent<'_>),
    ) -> ControlFlow<()> {
        let (Terms { policy, rules, site }, attempt) = (terms, self.attempt());
        let class = failure.and_then(|failure| failure.class);
        let listed = class.filter(|&class| policy.on.contains(class));
        let barred =
            rules.zip(listed).and_then(|(rules, class)| rules.check_class(policy, class).err());
        let retryable = failure.filter(|_| (listed.is_some() && barred.is_none()) || when());
        if let (Some(broken), None, true) = (barred, retryable, attempt < policy.steps) {
            broken.trace_cut_short(site, attempt);
        }
        if attempt == 1 && retryable.is_none() {
            if let Some(failure) = &failure {
                Decision { class, gave_up: Some(GiveUpReason::NotRetryable) }.record();
                event::trace_not_retried(site, failure);
            }
            return ControlFlow::Break(());
        }
        let next = failure.map(|_| match retryable {
            Some(failure) => self.progress().plan_wait(terms, failure.retry_after),
            None => Err(GiveUpReason::NotRetryable),
        });
        next.inspect(|next| Decision { class, gave_up: next.err() }.record());
        self.report(terms, failure, next, observe);
        if matches!(next, Some(Ok(_))) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    /// Records that `until` ended the wait after this failure.
    pub fn stop(
        &mut self,
        terms: Terms<'_>,
        failure: Option<Failure<'_>>,
        mut observe: impl FnMut(&RetryEvent<'_>),
    ) {
        self.progress().is_cut_short = true;
        self.report(terms, failure, Some(Err(GiveUpReason::Stopped)), &mut observe);
    }

    /// `next` is the wait that follows a failure, or why none does.
    fn report(
        &self,
        Terms { policy, site, .. }: Terms<'_>,
        failure: Option<Failure<'_>>,
        next: Option<Result<Duration, GiveUpReason>>,
        observe: &mut dyn FnMut(&RetryEvent<'_>),
    ) {
        let event = RetryEvent {
            kind: match next {
                None => EventKind::Recovered,
                Some(Ok(_)) => EventKind::Retrying,
                Some(Err(_)) => EventKind::GaveUp,
            },
            site,
            operation: site.operation(),
            attempt: self.attempt(),
            class: failure.and_then(|failure| failure.class),
            wait: next.and_then(Result::ok),
            error: failure.and_then(|failure| failure.shown),
            reason: next.and_then(Result::err),
        };
        event.trace();
        if let Some(observer) = policy.observer {
            observer(&event);
        }
        observe(&event);
        observer::notify(&event);
    }

    /// For `give_up`: the number of attempts, if the last error was one to retry.
    pub fn cut_short_after(self) -> Option<u32> {
        match self.0 {
            State::Tracked(progress) if progress.is_cut_short => Some(progress.attempt),
            State::Tracked(_) | State::First(_) => None,
        }
    }

    /// The wait that `end_attempt` chose.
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
            self.0 = State::Tracked(Box::new(Progress {
                attempt: 1,
                clock,
                wait: Duration::ZERO,
                waited: Duration::ZERO,
                is_cut_short: false,
                is_stopped: false,
            }));
        }
        match &mut self.0 {
            State::Tracked(progress) => progress,
            State::First(_) => unreachable!("replaced above"),
        }
    }
}

impl Progress {
    fn plan_wait(&mut self, terms: Terms<'_>, asked: Duration) -> Result<Duration, GiveUpReason> {
        let wait = self.next_wait(terms, asked);
        (self.wait, self.is_cut_short) = (wait.unwrap_or_default(), wait.is_err());
        wait
    }

    /// The policy decides first, so the rules never end a call whose policy keeps them.
    fn next_wait(
        &mut self,
        Terms { policy, rules, site }: Terms<'_>,
        asked: Duration,
    ) -> Result<Duration, GiveUpReason> {
        let (mean_attempt, elapsed) = self.clock.as_mut().map_or_else(Default::default, |clock| {
            clock.spent += clock.attempt_started.elapsed();
            (clock.spent / self.attempt, clock.call_started.elapsed())
        });
        let so_far = SoFar { attempts: self.attempt, mean_attempt, elapsed };
        let NextWait { length, own } = policy.next_wait(so_far, asked, fastrand::f64())?;
        if self.is_stopped {
            return Err(GiveUpReason::Stopped);
        }
        self.waited = self.waited.saturating_add(own);
        let kept = rules.map_or(Ok(()), |it| it.check_wait(policy, self.attempt, self.waited));
        kept.map(|()| length).map_err(|broken| {
            broken.trace_cut_short(site, self.attempt);
            broken.reason()
        })
    }

    fn restart_attempt_clock(&mut self) {
        if let Some(clock) = &mut self.clock {
            clock.attempt_started = Instant::now();
        }
    }
}
