//! One of the user's closures at work. Its requests come to the kit over a channel, so the kit's
//! own future drives everything, and no closure needs to be `Send` or `'static`.

use std::fmt::Debug;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use retry_runtime::__private::{Decision, with_own_keys};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::wire::{BoxError, Request, Response, Service};

/// How long a task that outlives its closure, and still has the client, may take to use it.
const LINGER: Duration = Duration::from_millis(50);

/// The same after a pass, on a clock that runs and on one that is paused.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10 * 60)];

/// The error of a client whose closure has ended.
pub(super) const ENDED: &str = "this client is from a run or a pass that has ended";

/// A task that retries with no wait would keep a paused clock still, so it gets only so many errors.
const MOST_ERRORS: usize = 1000;

/// How the text of a panic starts.
pub(super) const PANIC: &str = "it panicked: ";

pub(super) type Local<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// A replica's value, and the closure's error or panic, as text.
pub(super) type Outcome = Result<String, String>;

pub(super) trait Step<C> {
    fn run(&mut self, client: C) -> Local<'_, Outcome>;
}

impl<C: 'static, T, E: Debug, F: AsyncFnMut(C) -> Result<T, E>> Step<C> for F {
    fn run(&mut self, client: C) -> Local<'_, Outcome> {
        as_process(async move { self(client).await.map(|_| String::new()) })
    }
}

/// The closure of `run_replicas`, and the index that it gets.
pub(super) struct Replica<'a, F>(pub &'a F, pub usize);

impl<C: 'static, T: Debug, E: Debug, F> Step<C> for Replica<'_, F>
where
    F: AsyncFn(C, usize) -> Result<T, E>,
{
    fn run(&mut self, client: C) -> Local<'_, Outcome> {
        as_process(async move { self.0(client, self.1).await.map(|value| format!("{value:?}")) })
    }
}

/// It gets keys of its own, and a panic ends only it.
pub(super) fn as_process<'a, E: Debug>(
    run: impl Future<Output = Result<String, E>> + 'a,
) -> Local<'a, Outcome> {
    isolated(Box::pin(async { run.await.map_err(|it| format!("{it:?}")) }))
}

/// Not generic, so that a user's tests don't compile it again for each closure.
fn isolated(mut running: Local<'_, Outcome>) -> Local<'_, Outcome> {
    Box::pin(with_own_keys(async move {
        poll_fn(|context| {
            let polled = catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(context)));
            polled.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                Poll::Ready(Err(format!("{PANIC}{text}")))
            })
        })
        .await
    }))
}

pub(super) struct Asked {
    pub request: Request,
    pub reply: oneshot::Sender<Result<Response, BoxError>>,
}

pub(super) struct Actor<'a> {
    running: Local<'a, Outcome>,
    requests: mpsc::UnboundedReceiver<Asked>,
    pub outcome: Option<Outcome>,
    /// What a retry in it last made of an error, if it has one outside a spawned task.
    pub decision: Option<Decision>,
    is_patient: bool,
    /// Whether it was patient, and its client was still there and idle in the end.
    pub is_abandoned: bool,
}

impl<'a> Actor<'a> {
    pub(super) fn new<C>(
        step: &'a mut (dyn Step<C> + '_),
        connect: impl FnOnce(Service) -> C,
    ) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let errors = AtomicUsize::new(0);
        let service = Service::new(move |request| {
            let (reply, replied) = oneshot::channel();
            let is_late = sender.send(Asked { request, reply }).is_err();
            let is_stuck = is_late && errors.fetch_add(1, Ordering::Relaxed) >= MOST_ERRORS;
            async move {
                if is_stuck {
                    pending::<()>().await;
                }
                replied.await.map_err(|_| ENDED)?
            }
        });
        let running = step.run(connect(service));
        Self {
            running,
            requests,
            outcome: None,
            decision: None,
            is_patient: false,
            is_abandoned: false,
        }
    }

    /// One that ends only when its client is dropped, or has long been idle.
    pub(super) fn patient<C>(
        step: &'a mut (dyn Step<C> + '_),
        connect: impl FnOnce(Service) -> C,
    ) -> Self {
        Self { is_patient: true, ..Self::new(step, connect) }
    }

    /// Runs it up to its next request. `None` once it has ended. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Option<Asked> {
        if self.outcome.is_none() {
            let running = poll_fn(|context| {
                // What another task left on this thread isn't this actor's.
                Decision::take();
                let polled = self.running.as_mut().poll(context);
                self.decision = Decision::take().or(self.decision);
                polled
            });
            tokio::select! {
                biased;
                outcome = running => self.outcome = Some(outcome),
                Some(asked) = self.requests.recv() => return Some(asked),
            }
        }
        if !self.is_patient {
            return timeout(LINGER, self.requests.recv()).await.ok().flatten();
        }
        let (start, [running, paused]) = (Instant::now(), PATIENCE);
        for wait in [running, paused.saturating_sub(running)] {
            if !self.is_abandoned && start.elapsed() < running {
                if let Ok(asked) = timeout(wait, self.requests.recv()).await {
                    return asked;
                }
            }
        }
        self.is_abandoned = true;
        None
    }
}
