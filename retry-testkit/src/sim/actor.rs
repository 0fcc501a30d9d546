//! One of the user's closures at work. Its requests come to the kit over a channel, so the kit's
//! own future drives everything, and no closure needs to be `Send` or `'static`.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};
use std::time::Duration;

use retry_runtime::__private::{Decision, with_own_keys};
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;

use super::client::{Asked, Clients, Polling};
use crate::clock;
use crate::trace::Outcome;
use crate::wire::{Local, Service};

/// How long a task that outlives its closure, and still has the client, may take to use it.
const LINGER: Duration = Duration::from_millis(50);

/// The same after a pass, on a clock that runs and on one that is paused.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSED_PATIENCE: Duration = Duration::from_secs(10 * 60);

/// One of the user's closures, with the type of its client hidden.
pub(crate) trait Program {
    /// Its client gets that service, and that default namespace.
    fn start(&mut self, service: Service, namespace: &str) -> Local<'_, Outcome>;
}

/// A program that is started many times by code that keeps its last start at hand.
pub(super) type Reusable<'a> = Mutex<Box<dyn Program + 'a>>;

/// A program, and its name in a list of requests.
pub(crate) struct Process<'a> {
    pub name: &'static str,
    pub program: Box<dyn Program + 'a>,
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

pub(crate) struct Actor<'a> {
    running: Local<'a, Outcome>,
    requests: mpsc::UnboundedReceiver<Asked>,
    polling: Polling,
    pub outcome: Option<Outcome>,
    /// What a retry in it last made of an error, if it has one outside a spawned task.
    pub decision: Option<Decision>,
    is_patient: bool,
    /// Whether its client was still there and idle in the end.
    pub is_abandoned: bool,
}

impl<'a> Actor<'a> {
    pub(super) fn new(program: &'a mut (dyn Program + '_), clients: &Clients) -> Self {
        let (service, requests, polling) = clients.connect();
        Self::of(program.start(service, &clients.namespace), requests, polling)
    }

    /// It starts once the last start of that program has been dropped.
    pub(super) fn again(
        program: &'a Reusable<'_>,
        (service, requests): (Service, mpsc::UnboundedReceiver<Asked>),
        namespace: String,
    ) -> Self {
        let running = async move { program.lock().await.start(service, &namespace).await };
        Self::of(Box::pin(running), requests, Polling::default())
    }

    fn of(
        running: Local<'a, Outcome>,
        requests: mpsc::UnboundedReceiver<Asked>,
        polling: Polling,
    ) -> Self {
        Self {
            running: isolated(running),
            requests,
            polling,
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

    /// Its next request, or how it ended. Unlike `next`, it waits for no task that outlives it.
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Asked, Outcome>> {
        if let Poll::Ready(Some(asked)) = self.requests.poll_recv(context) {
            return Poll::Ready(Ok(asked));
        }
        self.running.as_mut().poll(context).map(Err)
    }

    /// Runs it up to its next request. `None` once it has ended. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Option<Asked> {
        if self.outcome.is_none() {
            let running = poll_fn(|context| {
                // What another task left on this thread isn't this actor's.
                Decision::take();
                let polled = self.polling.during(|| self.running.as_mut().poll(context));
                self.decision = Decision::take().or(self.decision);
                polled
            });
            tokio::select! {
                biased;
                outcome = running => self.outcome = Some(outcome),
                Some(asked) = self.requests.recv() => return Some(asked),
            }
        }
        if !(self.is_patient && self.is_abandoned) {
            let patience = match self.is_patient {
                false => LINGER,
                true if clock::is_paused() => PAUSED_PATIENCE,
                true => PATIENCE,
            };
            if let Ok(asked) = timeout(patience, self.requests.recv()).await {
                return asked;
            }
        }
        self.is_abandoned = true;
        None
    }
}
