//! One run from its start to its end: a server of its own, the setup, the plan, and `verify`.

use super::actor::{Actor, Step};
use super::bounds::{MOST_SOUND_REQUESTS, within_bounds};
use super::failure::{Failure, FailureKind};
use super::log::Who;
use super::plan::{Action, Plan};
use super::played::Played;
use super::reconcile::{Controller, Journal, Reconciler};
use super::stage::{Stage, Upset};
use super::world::World;
use super::{Check, diagnose};
use crate::server::new_store;
use crate::wire::Service;

/// Plays the runs of one check.
pub(super) struct Player<'a, C> {
    pub check: Check<'a, C>,
    /// The closures that plans name by index.
    roles: Vec<Role<'a, C>>,
    /// A reconciler's `read`. The first role is then its pass.
    read: Option<Box<dyn Step<C> + 'a>>,
    /// Each sound run has a seed of its own, so that versions, UIDs and generated names differ.
    seed: u64,
}

pub(super) struct Role<'a, C> {
    /// As the list of requests has it.
    pub name: &'static str,
    pub step: Box<dyn Step<C> + 'a>,
}

impl<'a, C> Player<'a, C> {
    pub(super) fn new(check: Check<'a, C>, roles: Vec<Role<'a, C>>) -> Self {
        Self { check, roles, read: None, seed: 0 }
    }

    pub(super) fn with_read(mut self, read: Box<dyn Step<C> + 'a>) -> Self {
        self.check.ignored.is_of_reconciler = true;
        Self { read: Some(read), ..self }
    }

    /// A run with no race in it.
    pub(super) async fn sound(&mut self, plan: &Plan) -> Result<Played, Failure> {
        self.seed += 1;
        Box::pin(self.play(plan, self.seed, None)).await
    }

    /// `usual` is how many requests all make when there is no race.
    pub(super) async fn raced(&mut self, plan: &Plan, usual: usize) -> Result<Played, Failure> {
        Box::pin(self.play(plan, 0, Some(usual))).await
    }

    async fn play(
        &mut self,
        plan: &Plan,
        seed: u64,
        usual: Option<usize>,
    ) -> Result<Played, Failure> {
        let Check { connect, setups, verifies, remote, reach, without_status, ignored, .. } =
            &mut self.check;
        let world = match &*remote {
            Some(remote) => World::remote(&**remote, *reach),
            None => {
                let mut store = new_store(seed);
                for plural in without_status {
                    store.without_status(plural);
                }
                World::in_memory(store)
            }
        };
        let namespace = world.namespace.clone();
        let connect = |service| connect(service, namespace.clone());
        let rival = match plan.disturbance {
            Some((_, Action::Run(role))) => self.roles[role].name,
            _ => "rival",
        };
        let mut stage = Stage {
            world,
            names: [self.roles[plan.call].name, rival],
            requests_left: usual.map_or(MOST_SOUND_REQUESTS, |usual| 200 + 10 * usual),
            head_start: usual.unwrap_or_default() + 5,
            seen: 0,
            played: Played::default(),
            journal: self.read.is_some().then(Journal::default),
        };
        let mut roles: Vec<_> = self.roles.iter_mut().map(Some).collect();
        let mut cast =
            |role: usize| &mut *roles[role].take().expect("a role runs once in a run").step;

        let ended = async {
            stage.world.open().await.map_err(Failure::undisturbed)?;
            if let Some(fault) = first_fault(&mut stage, Who::Setup, setups, connect).await? {
                return Err(Failure::undisturbed(format!("`setup` {fault}")));
            }
            let disturbance = plan.disturbance.as_ref().map(|(place, action)| match action {
                Action::Run(role) => (place, Upset::Actor(Actor::new(cast(*role), connect))),
                Action::Edit(edit) => (place, Upset::Edit(edit)),
                Action::Resend => (place, Upset::Resend),
                Action::Fault(fault) => (place, Upset::Fault(*fault)),
            });
            if let Some(read) = self.read.as_deref_mut() {
                let reconciler = Reconciler { read, pass: cast(plan.call), connect: &connect };
                let controller = Controller::new(&mut stage, reconciler, ignored);
                Box::pin(controller.act(disturbance, plan.idling)).await?;
            } else {
                let call = Actor::new(cast(plan.call), connect);
                within_bounds(Box::pin(stage.act(call, disturbance))).await?;
            }
            if plan.idling.is_some() {
                return Ok(());
            }
            stage.played.state = stage.world.state().await.map_err(Failure::undisturbed)?;
            if let Some(history) = &stage.played.history {
                stage.played.state.objects.retain(|_, it| !history.journal.is_ownerless(it));
            }

            let logged = stage.played.log.len();
            stage.requests_left = MOST_SOUND_REQUESTS;
            stage.played.verify_fault =
                first_fault(&mut stage, Who::Verify, verifies, connect).await?;
            stage.played.log.truncate(logged);
            Ok(())
        }
        .await;

        let left = stage.world.close().await;
        let failure = match ended {
            Ok(()) if left.is_empty() => return Ok(stage.played),
            Ok(()) => Failure::undisturbed("the kit couldn't remove all that a run had made"),
            Err(failure) => failure,
        };
        let cause = stage.played.log.last().filter(|_| failure.kind() == FailureKind::Unsupported);
        let cause = cause.filter(|_| remote.is_none()).and_then(diagnose::unserved);
        Err(diagnose::with_account(failure, &stage.played, &[])
            .with_list("Left on the server", &left, 0)
            .with_cause(cause))
    }
}

/// Runs each of `steps` alone until one fails, and says how that ended.
async fn first_fault<C>(
    stage: &mut Stage<'_>,
    who: Who,
    steps: &mut [Box<dyn Step<C> + '_>],
    connect: impl Fn(Service) -> C,
) -> Result<Option<String>, Failure> {
    for step in steps {
        match within_bounds(stage.alone(who, &mut Actor::new(&mut **step, &connect))).await? {
            Some(Ok(_)) => {}
            Some(Err(error)) => return Ok(Some(format!("failed:\n  {error}"))),
            None => return Ok(Some("never ended".to_owned())),
        }
    }
    Ok(None)
}
