//! One of the user's closures at work. Its requests come to the kit over a channel, so the kit's
//! own future drives everything, and no closure needs to be `Send` or `'static`.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use retry_runtime::__private::{Decision, with_own_keys};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::clock::Stopwatch;
use crate::trace::Outcome;
use crate::wire::{BoxError, Local, Request, Response, Service};

/// How long a task that outlives its closure, and still has the client, may take to use it.
const LINGER: Duration = Duration::from_millis(50);

/// The same after a pass, on a clock that runs and on one that is paused.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10 * 60)];

/// The error of a client whose closure has ended.
const ENDED: &str = "this client is from a run or a pass that has ended";

/// A task that retries with no wait would keep a paused clock still, so it gets only so many errors.
const MOST_ERRORS: usize = 1000;

/// One of the user's closures, with the type of its client hidden.
pub(crate) trait Program {
    /// Its client gets that service, and that default namespace.
    fn start(&mut self, service: Service, namespace: &str) -> Local<'_, Outcome>;
}

/// A program, and its name in a list of requests.
pub(crate) struct Process<'a> {
    pub name: &'static str,
    pub program: Box<dyn Program + 'a>,
}

/// Makes the clients of one run.
#[derive(Clone)]
pub(super) struct Clients {
    pub namespace: String,
    /// How many requests have come from clients whose closures had ended, in the whole check.
    pub late: Arc<AtomicUsize>,
}

impl Clients {
    pub(super) fn late_requests(&self) -> usize {
        self.late.load(Ordering::Relaxed)
    }
}

/// It gets keys of its own, and a panic ends only it.
fn isolated(mut running: Local<'_, Outcome>) -> Local<'_, Outcome> {
    Box::pin(with_own_keys(poll_fn(move |context| {
        let polled = catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(context)));
        polled.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            Poll::Ready(Outcome::Panicked(text.to_owned()))
        })
    })))
}

pub(super) struct Asked {
    pub request: Request,
    pub reply: oneshot::Sender<Result<Response, BoxError>>,
}

pub(crate) struct Actor<'a> {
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
    pub(super) fn new(program: &'a mut (dyn Program + '_), clients: &Clients) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let (errors, late) = (AtomicUsize::new(0), Arc::clone(&clients.late));
        let service = Service::new(move |request| {
            let (reply, replied) = oneshot::channel();
            let is_late = sender.send(Asked { request, reply }).is_err();
            late.fetch_add(is_late.into(), Ordering::Relaxed);
            let is_stuck = is_late && errors.fetch_add(1, Ordering::Relaxed) >= MOST_ERRORS;
            async move {
                if is_stuck {
                    pending::<()>().await;
                }
                replied.await.map_err(|_| ENDED)?
            }
        });
        Self {
            running: isolated(program.start(service, &clients.namespace)),
            requests,
            outcome: None,
            decision: None,
            is_patient: false,
            is_abandoned: false,
        }
    }

    /// One that ends only when its client is dropped, or has long been idle.
    pub(super) fn patient(program: &'a mut (dyn Program + '_), clients: &Clients) -> Self {
        Self { is_patient: true, ..Self::new(program, clients) }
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
        let (start, [running, paused]) = (Stopwatch::start(), PATIENCE);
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
