//! One of the user's closures at work. Its requests come to the kit over a channel, so the kit's
//! own future drives everything, and no closure needs to be `Send` or `'static`.

use std::fmt::Debug;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use retry_runtime::__private::with_own_keys;
use tokio::sync::{mpsc, oneshot};

use crate::wire::{BoxError, Request, Response, Service};

/// How long a task that outlives its closure, and still has the client, may take to use it.
const LINGER: Duration = Duration::from_millis(50);

/// How the text of a panic starts.
pub(super) const PANIC: &str = "it panicked: ";

pub(super) type Local<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// The error is the closure's, or its panic, as text.
pub(super) type Outcome = Result<(), String>;

pub(super) trait Step<C> {
    fn run(&mut self, client: C) -> Local<'_, Outcome>;
}

impl<C: 'static, T, E: Debug, F: AsyncFnMut(C) -> Result<T, E>> Step<C> for F {
    fn run(&mut self, client: C) -> Local<'_, Outcome> {
        Box::pin(with_own_keys(async move {
            let mut running =
                pin!(async { self(client).await.map(drop).map_err(|it| format!("{it:?}")) });
            poll_fn(|context| {
                catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(context))).unwrap_or_else(
                    |panic| {
                        let text = panic.downcast_ref::<String>().map(String::as_str);
                        let text =
                            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                        Poll::Ready(Err(format!("{PANIC}{text}")))
                    },
                )
            })
            .await
        }))
    }
}

pub(super) struct Asked {
    pub request: Request,
    pub reply: oneshot::Sender<Result<Response, BoxError>>,
}

pub(super) struct Actor<'a> {
    running: Local<'a, Outcome>,
    requests: mpsc::UnboundedReceiver<Asked>,
    pub outcome: Option<Outcome>,
}

impl<'a> Actor<'a> {
    pub(super) fn new<C>(
        step: &'a mut (dyn Step<C> + '_),
        connect: impl FnOnce(Service) -> C,
    ) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let service = Service::new(move |request| {
            let (reply, replied) = oneshot::channel();
            _ = sender.send(Asked { request, reply });
            async { replied.await.map_err(|_| "this client is from a run that has ended")? }
        });
        Self { running: step.run(connect(service)), requests, outcome: None }
    }

    /// Runs it up to its next request. `None` once it has ended. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Option<Asked> {
        if self.outcome.is_none() {
            tokio::select! {
                biased;
                outcome = &mut self.running => self.outcome = Some(outcome),
                Some(asked) = self.requests.recv() => return Some(asked),
            }
        }
        tokio::time::timeout(LINGER, self.requests.recv()).await.ok().flatten()
    }
}
