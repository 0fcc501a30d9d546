//! A race on one object, in simulated milliseconds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

use crate::backoff::Backoff;

/// What requests cost, as means. Each is drawn from half to one and a half times its mean.
#[derive(Clone, Copy)]
pub struct Server {
    pub name: &'static str,
    /// How many requests it works on at once. The others queue.
    pub cores: usize,
    /// A core's time for one request.
    pub work: f64,
    /// From the check of the resourceVersion until the write is stored.
    pub commit: f64,
    pub one_way: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub attempts_per_update: f64,
    pub time: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Start,
    QueueRead,
    Read,
    QueueWrite,
    Check,
    Commit,
    Refused,
}

#[derive(Clone, Default)]
struct Writer {
    version: u32,
    started: f64,
    failed_attempts: Vec<f64>,
}

impl Server {
    /// The mean of seeded races, in which every writer starts at once and goes on until it lands.
    pub fn score(self, writers: u32, backoff: Backoff) -> Score {
        let races = (4096 / writers).max(1);
        let mut mean = Score::default();
        for seed in 0..races {
            let race = self.race(writers, backoff, &mut Rng::with_seed(seed.into()));
            mean.attempts_per_update += race.attempts_per_update / f64::from(races);
            mean.time += race.time / f64::from(races);
        }
        mean
    }

    fn race(self, count: u32, backoff: Backoff, rng: &mut Rng) -> Score {
        let mut writers = vec![Writer::default(); count as usize];
        // Times are never negative, so their bits sort as they do.
        let mut agenda: BinaryHeap<_> =
            (0..writers.len()).map(|index| Reverse((0, index, Step::Start))).collect();
        let mut cores_free_at = vec![0.0_f64; self.cores];
        let (mut version, mut attempts, mut end) = (0, 0, 0.0);

        while let Some(Reverse((now, index, step))) = agenda.pop() {
            let (now, writer) = (f64::from_bits(now), &mut writers[index]);
            let draw = rng.f64();
            let mut served = || {
                let core = cores_free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
                *core = core.max(now) + self.work * (0.5 + draw);
                *core
            };
            let (at, next) = match step {
                Step::Start => {
                    (writer.started, attempts) = (now, attempts + 1);
                    (now + self.one_way, Step::QueueRead)
                }
                Step::QueueRead => (served(), Step::Read),
                Step::Read => {
                    writer.version = version;
                    (now + 2.0 * self.one_way, Step::QueueWrite)
                }
                Step::QueueWrite => (served(), Step::Check),
                Step::Check | Step::Commit if writer.version != version => {
                    (now + self.one_way, Step::Refused)
                }
                Step::Check => (now + self.commit * (0.5 + draw), Step::Commit),
                Step::Commit => {
                    (version, end) = (version + 1, now + self.one_way);
                    continue;
                }
                Step::Refused => {
                    writer.failed_attempts.push(now - writer.started);
                    (now + backoff.wait(&writer.failed_attempts, draw).ceil(), Step::Start)
                }
            };
            agenda.push(Reverse((at.to_bits(), index, next)));
        }
        Score { attempts_per_update: f64::from(attempts) / f64::from(count), time: end }
    }
}
