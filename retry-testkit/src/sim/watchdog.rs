//! Stops code that would never end, and keeps a paused clock from running away while code waits for
//! another system.
//!
//! A paused clock jumps to the next timer whenever all tasks wait, even if one waits for a socket. So
//! a reply from a fake HTTP service would lose against any timeout, the kit's own too. Nothing shows
//! what a task waits for. But tokio doesn't move the clock while a blocking task runs, so the watchdog
//! can *hold* it. Code that is woken during a hold has waited for another system.
//!
//! For such code, the start of each wait goes at the wall's pace: the clock is held for 6 ms and moves
//! 6 ms, is held for 12 ms and moves 12 ms, and so on. The rest of a long wait is skipped. So is the length
//! of a short sleep that the code is known to have, once a reply of the usual speed has had its time. To find
//! such code, the first runs are paced too, and so is a long wait in any run, up to a small budget.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{Instant, sleep_until, timeout};

use crate::clock::{self, DAY, Stopwatch};

/// How long a closure may take by the wall's clock.
pub(super) const LONGEST: Duration = Duration::from_secs(30);

/// How long the clock is held once a closure has used up its day.
pub(super) const LAST_HOLD: Duration = Duration::from_secs(5);

/// In one run, each reply may be there before the code waits for it.
const PACED_RUNS: usize = 2;

const SHORT_SLEEP: Duration = Duration::from_secs(5);
const SECOND: Duration = Duration::from_secs(1);
const MOMENT: Duration = Duration::from_millis(30);

/// How long code waits before the clock is first held, early or late. They are odd, so that few of
/// the code's own timers end with them.
pub(super) const TICK: Duration = Duration::from_millis(3);
const LATE: Duration = Duration::from_millis(997);

/// What the runs of a check have shown so far.
#[derive(Default)]
pub(super) struct Watchdog {
    runs: Cell<usize>,
    /// The longest wait for another system. `None` if there has been none.
    longest_io: Cell<Option<Duration>>,
    /// The longest wait that a timer has ended, of those that are shorter than most timeouts.
    longest_sleep: Cell<Duration>,
    /// The sum of the holds that have run out.
    wasted: Cell<Duration>,
}

impl Watchdog {
    pub(super) fn start_run(&self) {
        self.runs.set(self.runs.get() + 1);
    }

    /// `None` if it runs out of time.
    pub(super) async fn in_time<T>(&self, run: impl Future<Output = T>) -> Option<T> {
        if !clock::is_paused() {
            return timeout(LONGEST, run).await.ok();
        }
        let (wall, end, held_since) =
            (Stopwatch::start(), Cell::new(Instant::now() + DAY), Cell::new(None));
        let (mut run, mut wait) = (pin!(run), pin!(self.watch_wait(&end, &held_since)));
        let (mut bell, mut woken) = (None::<Arc<Bell>>, Instant::now());
        poll_fn(|context| {
            if bell.as_ref().is_some_and(|it| it.has_rung.load(Ordering::Relaxed)) {
                if self.learn(held_since.take(), woken.elapsed()) {
                    end.set(Instant::now() + DAY);
                }
                woken = Instant::now();
                wait.set(self.watch_wait(&end, &held_since));
            }
            let waker = Waker::from(Arc::clone(bell.insert(Bell::new(context))));
            match run.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => Poll::Ready(Some(output)),
                // This is read at each poll, since code that only yields keeps a paused clock still.
                Poll::Pending if wall.elapsed() > LONGEST => Poll::Ready(None),
                Poll::Pending => wait.as_mut().poll(context).map(|()| None),
            }
        })
        .await
    }

    /// Notes a wait that has ended, after `waited` of tokio's clock. Says whether it was for another system.
    fn learn(&self, held_since: Option<Stopwatch>, waited: Duration) -> bool {
        // A quick reply comes as the clock jumps to the watchdog's first timer, before any hold.
        let is_quick = self.runs.get() <= PACED_RUNS && waited.as_millis() == TICK.as_millis();
        let io = held_since.map(Stopwatch::elapsed).or(is_quick.then_some(Duration::ZERO));
        self.longest_io.set(self.longest_io.get().max(io));
        if io.is_none() && waited < SHORT_SLEEP {
            self.longest_sleep.set(self.longest_sleep.get().max(waited));
        }
        io.is_some()
    }

    /// Goes along with one wait of the code's, and ends if that is a hang. While it holds the clock,
    /// `held_since` has the start of the wait.
    async fn watch_wait(&self, end: &Cell<Instant>, held_since: &Cell<Option<Stopwatch>>) {
        let since = Stopwatch::start();
        let hold = async |length| {
            hold(length, || held_since.set(Some(since))).await;
            held_since.set(None);
            self.wasted.set(self.wasted.get() + length);
        };
        let start = Instant::now();
        for (skipped, mut left) in self.paces() {
            sleep_until(end.get().min(start + skipped)).await;
            let mut step = TICK;
            while !left.is_zero() && Instant::now() < end.get() {
                step = left.min(step * 2);
                left -= step;
                hold(step).await;
                sleep_until(Instant::now() + step).await;
            }
        }
        sleep_until(end.get()).await;
        hold(LAST_HOLD).await;
    }

    /// The parts of a wait that go at the wall's pace, each as its start and its length.
    fn paces(&self) -> Vec<(Duration, Duration)> {
        if let Some(longest) = self.longest_io.get() {
            let [usual, slow] = [MOMENT, SECOND].map(|least| (longest * 4).clamp(least, LAST_HOLD));
            return vec![(TICK, usual), (self.longest_sleep.get() + TICK, slow)];
        }
        let length = match self.wasted.get().as_millis() {
            0..1000 => SECOND,
            1000..1500 => MOMENT,
            _ => Duration::ZERO,
        };
        // A retry's wait must stay free, and the first runs have none.
        vec![(if self.runs.get() <= PACED_RUNS { TICK } else { LATE }, length)]
    }
}

/// Keeps a paused clock still for that long by the wall's, or until it is dropped.
pub(super) async fn hold(length: Duration, on_start: impl FnOnce()) {
    // What a timer has just woken in another task must not pass for I/O.
    for _ in 0..8 {
        yield_now().await;
    }
    on_start();
    let (_release, released) = mpsc::channel::<()>();
    _ = spawn_blocking(move || released.recv_timeout(length)).await;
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
