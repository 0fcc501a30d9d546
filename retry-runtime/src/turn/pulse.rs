//! Detects a future that was woken but not polled, which tells it from one that is only slow.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

/// A waker that passes each wake on to the task, and remembers it until the next poll.
#[derive(Default)]
pub(super) struct Pulse(Mutex<State>);

#[derive(Default)]
struct State {
    task: Option<Waker>,
    polls: u64,
    is_woken: bool,
}

impl Pulse {
    pub(super) fn note_poll(&self, task: &Waker) {
        let task = task.clone();
        let mut state = self.state();
        (state.polls, state.is_woken) = (state.polls + 1, false);
        let old = state.task.replace(task);
        drop((state, old));
    }

    /// The number of polls so far, if one more is due. It stays the same while nobody polls.
    pub(super) fn overdue(&self) -> Option<u64> {
        let state = self.state();
        state.is_woken.then_some(state.polls)
    }

    /// Returns the task to wake, which must be done with no lock held.
    pub(super) fn note_wake(&self) -> Option<Waker> {
        let mut state = self.state();
        state.is_woken = true;
        state.task.take()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wake for Pulse {
    fn wake(self: Arc<Self>) {
        self.note_wake().into_iter().for_each(Waker::wake);
    }
}

pin_project_lite::pin_project! {
    /// A future whose wakes go through a pulse.
    pub(super) struct Watched<F> {
        pub pulse: Option<Arc<Pulse>>,
        #[pin]
        pub future: F,
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(pulse) = this.pulse else { return this.future.poll(context) };
        pulse.note_poll(context.waker());
        this.future.poll(&mut Context::from_waker(&Arc::clone(pulse).into()))
    }
}
