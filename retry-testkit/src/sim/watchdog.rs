//! Stops code that would never end, and keeps a paused clock from running away while code waits for
//! another system.
//!
//! A paused clock jumps to the next timer whenever all tasks wait, even if one waits for a socket. So
//! a reply from a fake HTTP service would lose against any timeout, the kit's own too. Nothing shows
//! what a task waits for. But tokio doesn't move the clock while a blocking task runs, so the watchdog
//! can *hold* it, and see whether the code is woken all the same:
//!
//! ```text
//! idle for 1 s of the clock -> hold for 0.5 s -> woken: it was I/O. Hold sooner from now on
//!                                             -> not woken: it sleeps. Hold for less next time
//! a day of the clock        -> hold for 5 s   -> not woken: it hangs
//! ```

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep_until, timeout};

use crate::clock::{self, DAY, Stopwatch};

/// How long a closure may take by the wall's clock.
pub(super) const LONGEST: Duration = Duration::from_secs(30);

const LAST_HOLD: Duration = Duration::from_secs(5);

/// What the runs of a check have shown so far.
#[derive(Default)]
pub(super) struct Watchdog {
    /// The longest wait for another system. `None` if there has been none.
    longest_io: Cell<Option<Duration>>,
    /// How many holds in a row have run out.
    sleeps: Cell<u32>,
}

impl Watchdog {
    /// `None` if it runs out of time.
    pub(super) async fn in_time<T>(&self, run: impl Future<Output = T>) -> Option<T> {
        if !clock::is_paused() {
            return timeout(LONGEST, run).await.ok();
        }
        let (wall, mut end) = (Stopwatch::start(), Instant::now() + DAY);
        let (mut run, mut alarm) = (pin!(run), pin!(sleep_until(end)));
        let (mut hold, mut bell) = (None::<Hold>, None::<Arc<Bell>>);
        poll_fn(|context| {
            if bell.as_ref().is_none_or(|it| it.has_rung.load(Ordering::Relaxed)) {
                if let Some(Hold { since, .. }) = hold.take() {
                    self.longest_io.set(self.longest_io.get().max(Some(since.elapsed())));
                    self.sleeps.set(0);
                    end = Instant::now() + DAY;
                }
                alarm.as_mut().reset(end.min(Instant::now() + self.before_hold()));
            }
            let waker = Waker::from(Arc::clone(bell.insert(Bell::new(context))));
            if let Poll::Ready(output) = run.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Poll::Ready(Some(output));
            }
            // This is read at each poll, since code that only yields keeps a paused clock still.
            while wall.elapsed() < LONGEST {
                let is_last = Instant::now() >= end;
                if let Some(Hold { over, .. }) = &mut hold {
                    _ = std::task::ready!(Pin::new(over).poll(context));
                    if is_last {
                        break;
                    }
                    self.sleeps.set(self.sleeps.get() + 1);
                } else {
                    std::task::ready!(alarm.as_mut().poll(context));
                    hold = Hold::new(if is_last { LAST_HOLD } else { self.length_of_hold() });
                    if hold.is_some() {
                        continue;
                    }
                }
                hold = None;
                alarm.as_mut().reset(end);
            }
            Poll::Ready(None)
        })
        .await
    }

    /// A shorter sleep costs nothing. They are odd, so that few of the code's timers end with them.
    fn before_hold(&self) -> Duration {
        Duration::from_millis(if self.longest_io.get().is_some() { 97 } else { 997 })
    }

    /// Each hold that runs out is lost time, so they get shorter.
    fn length_of_hold(&self) -> Duration {
        let (longest, halvings) = match self.longest_io.get() {
            Some(wait) => {
                ((wait * 8).clamp(Duration::from_millis(100), LAST_HOLD), self.sleeps.get() / 8)
            }
            None => (Duration::from_millis(500), self.sleeps.get() * 2),
        };
        longest / 2_u32.saturating_pow(halvings)
    }
}

/// Keeps a paused clock still, until it is dropped or over.
struct Hold {
    since: Stopwatch,
    over: JoinHandle<()>,
    _release: mpsc::Sender<()>,
}

impl Hold {
    /// `None` if it would be too short to show anything.
    fn new(length: Duration) -> Option<Self> {
        (length >= Duration::from_millis(1)).then(|| {
            let (release, released) = mpsc::channel();
            let over = spawn_blocking(move || _ = released.recv_timeout(length));
            Self { since: Stopwatch::start(), over, _release: release }
        })
    }
}

/// A waker that tells the code's wake-ups from the watchdog's own.
struct Bell {
    has_rung: AtomicBool,
    task: Waker,
}

impl Bell {
    fn new(context: &Context<'_>) -> Arc<Self> {
        Arc::new(Self { has_rung: AtomicBool::new(false), task: context.waker().clone() })
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Relaxed);
        self.task.wake_by_ref();
    }
}
