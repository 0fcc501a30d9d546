//! The client's end of an actor's channel, which also tells when no reply can ever come.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::watchdog::LONGEST;
use crate::clock::Stopwatch;
use crate::wire::{BoxError, Request, Response, Service};

const ENDED: &str = "this client is from a run or a pass that has ended";
const BLOCKED: &str = "the code blocks the thread on which the kit would answer";

const KILLED: &str = "this client is from a start of the operator that has ended";

/// A task that retries with no wait would keep a paused clock still, so it gets only so many errors.
const MOST_ERRORS: usize = 1000;

/// How often a request that waits looks whether its own closure keeps the kit from answering.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub(super) struct Asked {
    pub request: Request,
    pub reply: oneshot::Sender<Result<Response, BoxError>>,
}

/// Makes the clients of one run.
pub(super) struct Clients {
    pub namespace: String,
    pub misuse: Arc<Misuse>,
}

/// What the clients of a whole check have noticed.
#[derive(Default)]
pub(super) struct Misuse {
    /// Those from clients whose closures had ended.
    late_requests: AtomicUsize,
    has_blocked: AtomicBool,
}

impl Misuse {
    pub(super) fn late_requests(&self) -> usize {
        self.late_requests.load(Ordering::Relaxed)
    }

    /// Whether a closure has waited for a reply without giving its thread back to the kit.
    pub(super) fn has_blocked(&self) -> bool {
        self.has_blocked.load(Ordering::Relaxed)
    }
}

/// Ends the task that calls it, and prints nothing.
///
/// The kit has no handle on the tasks that an operator spawns. If they only got errors once it was
/// stopped, they would back off and try again for the rest of the check, and so would those of
/// every later start.
pub(super) fn kill_task() -> ! {
    resume_unwind(Box::new(KILLED))
}

impl Clients {
    /// For a process. A task that uses its client once the receiver has gone is killed.
    pub(super) fn connect_process() -> (Service, mpsc::UnboundedReceiver<Asked>) {
        let (sender, requests) = mpsc::unbounded_channel();
        let service = Service::new(move |request| {
            let (reply, replied) = oneshot::channel();
            _ = sender.send(Asked { request, reply });
            async move { replied.await.unwrap_or_else(|_| kill_task()) }
        });
        (service, requests)
    }

    pub(super) fn connect(&self) -> (Service, mpsc::UnboundedReceiver<Asked>, Polling) {
        let ((sender, requests), polling) = (mpsc::unbounded_channel(), Polling::default());
        let (errors, shared) = (AtomicUsize::new(0), (Arc::clone(&self.misuse), polling.clone()));
        let service = Service::new(move |request| {
            let ((reply, mut replied), (misuse, polling)) = (oneshot::channel(), shared.clone());
            let is_late = sender.send(Asked { request, reply }).is_err();
            misuse.late_requests.fetch_add(is_late.into(), Ordering::Relaxed);
            let is_stuck = is_late && errors.fetch_add(1, Ordering::Relaxed) >= MOST_ERRORS;
            async move {
                if is_stuck {
                    pending::<()>().await;
                }
                // Only such a runtime lets code block, and its clock is never paused.
                let may_block = Handle::try_current()
                    .is_ok_and(|it| it.runtime_flavor() != RuntimeFlavor::CurrentThread);
                if !may_block {
                    return replied.await.map_err(|_| ENDED)?;
                }
                let waiting = Stopwatch::start();
                while !polling.blocks(waiting) {
                    if let Ok(reply) = timeout(LOOK_AGAIN, &mut replied).await {
                        return reply.map_err(|_| ENDED)?;
                    }
                }
                misuse.has_blocked.store(true, Ordering::Relaxed);
                Err(BLOCKED.into())
            }
        });
        (service, requests, polling)
    }
}

/// Where and since when the kit has been inside one poll of a closure. It answers nothing meanwhile.
#[derive(Clone, Default)]
pub(super) struct Polling(Arc<Mutex<Option<(ThreadId, Stopwatch)>>>);

impl Polling {
    pub(super) fn during<T>(&self, poll: impl FnOnce() -> T) -> T {
        let set = |now| *self.0.lock().unwrap_or_else(PoisonError::into_inner) = now;
        set(Some((thread::current().id(), Stopwatch::start())));
        let polled = poll();
        set(None);
        polled
    }

    /// Whether one poll has lasted for all of a request's wait. On its own thread, only an executor
    /// inside that poll can have woken the request. On another, the closure may just be busy.
    fn blocks(&self, waiting: Stopwatch) -> bool {
        let Some((thread, since)) = *self.0.lock().unwrap_or_else(PoisonError::into_inner) else {
            return false;
        };
        let enough = if thread == thread::current().id() { LOOK_AGAIN } else { LONGEST };
        since <= waiting && waiting.elapsed() >= enough
    }
}
