//! One run from its start to its end: a server of its own, the setup, the plan, and the bounds.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Check;
use super::actor::{Actor, Outcome, Step};
use super::failure::{Failure, FailureKind};
use super::log::{Exchange, Who};
use super::plan::{Action, Plan};
use super::stage::{Halt, Record, Rival, Stage};
use super::state::{Mark, State};
use super::world::World;

/// How long a run may take by the wall's clock, and by tokio's, which may be paused.
const LONGEST: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(24 * 60 * 60));

const MOST_SOUND_REQUESTS: usize = 2000;

/// Plays the runs of one check.
pub(super) struct Player<'a, C> {
    pub check: Check<'a, C>,
    /// The closures that plans name by index.
    roles: Vec<Box<dyn Step<C> + 'a>>,
    /// Each sound run has a seed of its own, so that versions, UIDs and generated names differ.
    seed: u64,
}

pub(super) struct Played {
    pub log: Vec<Exchange>,
    /// `None` if it was stopped at a bound.
    pub call: Option<Outcome>,
    pub rival: Option<Outcome>,
    pub mark: Option<Mark>,
    pub state: State,
}

impl<'a, C> Player<'a, C> {
    pub(super) fn new(check: Check<'a, C>, roles: Vec<Box<dyn Step<C> + 'a>>) -> Self {
        Self { check, roles, seed: 0 }
    }

    /// A run with no race in it.
    pub(super) async fn sound(&mut self, plan: &Plan) -> Result<Played, Failure> {
        self.seed += 1;
        self.play(plan, self.seed, MOST_SOUND_REQUESTS).await
    }

    /// `usual` is how many requests all make when there is no race.
    pub(super) async fn raced(&mut self, plan: &Plan, usual: usize) -> Result<Played, Failure> {
        self.play(plan, 0, 200 + 10 * usual).await
    }

    async fn play(
        &mut self,
        plan: &Plan,
        seed: u64,
        most_requests: usize,
    ) -> Result<Played, Failure> {
        let Check { connect, setups, remote, without_status, .. } = &mut self.check;
        let broken = |why| Failure::new(FailureKind::Undisturbed, why);
        let is_in_memory = remote.is_none();
        let world = match remote {
            Some(remote) => World::remote(&**remote).await.map_err(broken)?,
            None => World::in_memory(seed, without_status),
        };
        let namespace = world.namespace.clone();
        let connect = |service| connect(service, namespace.clone());
        let mut stage = Stage { world, requests_left: most_requests, record: Record::default() };
        let mut roles: Vec<_> = self.roles.iter_mut().map(Some).collect();
        let mut cast = |role: usize| {
            Actor::new(&mut **roles[role].take().expect("a role runs once in a run"), connect)
        };

        let mut is_set_up = false;
        let ended = bounded(async {
            for setup in setups {
                let outcome = stage.alone(Who::Setup, Actor::new(&mut **setup, connect)).await?;
                outcome.map_err(|error| {
                    Halt::Failed(FailureKind::Undisturbed, format!("`setup` failed:\n  {error}"))
                })?;
            }
            is_set_up = true;
            let disturbance = plan.disturbance.as_ref().map(|(place, action)| match action {
                Action::Run(role) => (place, Rival::Actor(cast(*role))),
                Action::Edit(edit) => (place, Rival::Edit(edit)),
                Action::Resend => (place, Rival::Resend),
            });
            stage.act(cast(plan.call), disturbance).await
        })
        .await;

        let Record { log, call, rival, mark } = stage.record;
        let left = stage.world.close().await;
        match ended {
            Some(Err(Halt::Failed(kind @ FailureKind::Unsupported, why))) if is_in_memory => {
                let cause = "the call needs a real server. Give the check one with `.against`.";
                Err(Failure::new(kind, why).with_requests(&log).with_cause(cause))
            }
            Some(Err(Halt::Failed(kind, why))) => Err(Failure::new(kind, why).with_requests(&log)),
            _ if !is_set_up => Err(broken("`setup` never ended".to_owned()).with_requests(&log)),
            _ => Ok(Played { log, call, rival, mark, state: left.map_err(broken)? }),
        }
    }
}

/// `None` if it runs out of time. The wall's clock is read at each poll, since code that only
/// yields keeps a paused clock still.
async fn bounded<T>(run: impl Future<Output = T>) -> Option<T> {
    let (wall, tokios) = (std::time::Instant::now(), Instant::now());
    let (mut run, mut alarm) = (pin!(run), pin!(sleep(Duration::from_secs(1))));
    poll_fn(|context| {
        if let Poll::Ready(output) = run.as_mut().poll(context) {
            return Poll::Ready(Some(output));
        }
        while alarm.as_mut().poll(context).is_ready() {
            alarm.as_mut().reset(Instant::now() + tokios.elapsed() / 8);
        }
        if wall.elapsed() > LONGEST.0 || tokios.elapsed() > LONGEST.1 {
            Poll::Ready(None)
        } else {
            Poll::Pending
        }
    })
    .await
}
