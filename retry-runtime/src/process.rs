//! For the test kit, which plays several processes in one, and explains why a call failed.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Class, GiveUpReason};

tokio::task_local! {
    static PROCESS: u64;
}

thread_local! {
    /// The process of this thread's other tasks, since a spawned task inherits no task-local.
    static SPAWNED: Cell<Option<u64>> = const { Cell::new(None) };
    static LAST: Cell<Option<Decision>> = const { Cell::new(None) };
}

/// What a retry made of an error.
#[derive(Clone, Copy)]
pub struct Decision {
    pub class: Option<Class>,
    /// `None` if it tried again.
    pub gave_up: Option<GiveUpReason>,
}

impl Decision {
    pub(crate) fn record(self) {
        LAST.set(Some(self));
    }

    /// The last on this thread, since this was last called.
    pub fn take() -> Option<Self> {
        LAST.take()
    }
}

/// `None` outside the kit.
pub(crate) fn id() -> Option<u64> {
    PROCESS.try_with(|process| *process).ok().or_else(|| SPAWNED.get())
}

/// Runs `future` as if in a process of its own, whose keys equal no other's.
pub fn with_own_keys<F: Future>(future: F) -> impl Future<Output = F::Output> {
    PROCESS.scope(new_id(), future)
}

/// While `future` runs, this thread's spawned tasks make keys that equal none from before.
pub async fn with_new_keys_in_tasks<F: Future>(future: F) -> F::Output {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            SPAWNED.set(None);
        }
    }
    SPAWNED.set(Some(new_id()));
    let _reset = Reset;
    future.await
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
