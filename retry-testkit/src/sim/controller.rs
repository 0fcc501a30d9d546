//! Stands for the controller: it runs `read` and the pass in turn, until they settle, and
//! again after each step of the story.

use super::actor::{Actor, Program};
use super::client::Asked;
use super::simulation::{Halt, Ready, Simulation};
use super::simulator::{Driver, Next};
use crate::clock;
use crate::compare::{Novelty, Rules, aged, novelty};
use crate::trace::{
    Abort, Address, Answer, Ending, IDLE_PASSES, MOST_PASSES, Outcome, Pass, Place, View, Who,
};
use crate::wire::Response;

/// So many passes in a row that change only what is ignored settle a run.
const IGNORED_PASSES: usize = 3;

const MOST_REQUESTS_IN_A_RUN: usize = 30_000;

pub(crate) struct Controller<'a> {
    pub read: Box<dyn Program + 'a>,
    pub pass: Box<dyn Program + 'a>,
    /// Whether the last `read` found an object, for the pass to get.
    pub has_object: &'a dyn Fn() -> bool,
    pub rules: &'a Rules,
    pub story: Story<'a>,
}

/// What the user has added for a subject that settles.
#[derive(Default)]
pub(crate) struct Story<'a> {
    pub steps: Vec<Box<dyn Program + 'a>>,
    pub clusters: Vec<Box<dyn Program + 'a>>,
    /// An error that holds one of these texts counts as `Ok`.
    pub steady_errors: Vec<String>,
}

/// A controller that goes on once it has settled, to see whether it stays so.
pub(crate) struct Idle<'c, 'a>(pub &'c mut Controller<'a>, pub Idling);

#[derive(Clone, Copy)]
pub(crate) enum Idling {
    AtOnce,
    InTheNextSecond,
}

/// A fault, until it has met its request.
type Race<'a> = Option<(&'a Address, Ready<'a>)>;

impl Driver for Controller<'_> {
    fn name(&self) -> &'static str {
        "pass"
    }

    async fn play(
        &mut self,
        sim: &mut Simulation<'_>,
        fault: Option<(&Place, Ready<'_>)>,
    ) -> Result<Next, Abort> {
        if !self.up_to_planned_step(sim).await? {
            return Ok(Next::Nothing);
        }
        self.settle_with(sim, fault).await?;
        sim.trace.state = sim.settled_state().await?;
        while sim.trace.step() < self.story.steps.len() {
            if sim.plan.is_cut_short || !sim.trace.has_succeeded() {
                return Ok(Next::Nothing);
            }
            sim.trace.keep_copy();
            if !self.next_step(sim).await? {
                // A rival may have deleted what the step needs, which the oracle will judge.
                if sim.trace.rival.is_none() {
                    return Ok(Next::Nothing);
                }
                sim.trace.keep_copy();
            }
            self.settle(sim, None).await?;
            sim.trace.state = sim.settled_state().await?;
        }
        Ok(Next::Verify)
    }
}

impl Driver for Idle<'_, '_> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    async fn play(
        &mut self,
        sim: &mut Simulation<'_>,
        _: Option<(&Place, Ready<'_>)>,
    ) -> Result<Next, Abort> {
        if self.0.up_to_planned_step(sim).await? {
            self.0.settle(sim, None).await?;
        }
        if sim.trace.ending == Ending::Settled {
            sim.trace.ending = match self.1 {
                Idling::AtOnce => self.0.idle(sim).await?,
                Idling::InTheNextSecond => self.0.tick(sim).await?,
            };
        }
        Ok(Next::Nothing)
    }
}

impl Controller<'_> {
    /// Plays the story up to the first pass of the plan's step. `false` if it doesn't get there.
    async fn up_to_planned_step(&mut self, sim: &mut Simulation<'_>) -> Result<bool, Abort> {
        while sim.trace.step() < sim.plan.step {
            self.settle(sim, None).await?;
            if !sim.trace.has_succeeded() || !self.next_step(sim).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the next `then`, and says whether that worked.
    async fn next_step(&mut self, sim: &mut Simulation<'_>) -> Result<bool, Abort> {
        let step = sim.trace.step();
        sim.cluster.collect_garbage(&mut sim.trace.journal).await?;
        start_next_pass(sim);
        sim.trace.history.steps.push(sim.pass);
        let failure = sim.first_failure(Who::Then, &mut self.story.steps[step..=step]).await?;
        let Some(outcome) = failure else { return Ok(true) };
        sim.trace.ending = Ending::Failed(Who::Then, outcome);
        Ok(false)
    }

    async fn settle_with(
        &mut self,
        sim: &mut Simulation<'_>,
        fault: Option<(&Place, Ready<'_>)>,
    ) -> Result<(), Abort> {
        match fault {
            None => {}
            Some((Place::At(address), action)) => {
                return self.settle(sim, Some((address, action))).await;
            }
            Some((Place::First, action)) => between_passes(sim, action).await?,
            Some((Place::Last, action)) => {
                self.settle(sim, None).await?;
                if !sim.trace.has_succeeded() {
                    return Ok(());
                }
                between_passes(sim, action).await?;
            }
        }
        self.settle(sim, None).await
    }

    async fn settle(&mut self, sim: &mut Simulation<'_>, race: Race<'_>) -> Result<(), Abort> {
        sim.trace.ending = Ending::Stopped;
        sim.trace.ending = self.until_quiet(sim, race).await?;
        Ok(())
    }

    async fn until_quiet(
        &mut self,
        sim: &mut Simulation<'_>,
        mut race: Race<'_>,
    ) -> Result<Ending, Abort> {
        let (mut left, mut only_ignored, mut view) = (MOST_PASSES, 0, View::Fresh);
        while left > 0 {
            let was_waiting = race.is_some();
            if let Some(ending) = self.turn(sim, view, &mut race).await? {
                return Ok(ending);
            }
            let (number, is_raced) = (sim.pass, was_waiting && race.is_none());
            // At least one clean pass follows a fault.
            if is_raced || view == View::Stale {
                let lags = is_raced && sim.trace.answer() == Some(Answer::Lag);
                view = if lags { View::Stale } else { View::Fresh };
                (left, only_ignored, sim.trace.history.disturbed) = (MOST_PASSES, 0, Some(number));
                continue;
            }
            let mut changes = sim
                .trace
                .journal
                .since(number)
                .iter()
                .filter(|it| ![Who::Rival, Who::Then].contains(&it.who));
            let is_quiet = changes.clone().next().is_none();
            let is_busy = changes.any(|it| self.rules.heeded(it).next().is_some())
                || sim.trace.history.passes[number - 1].has_failed();
            only_ignored = if is_busy { 0 } else { only_ignored + 1 };
            if !is_busy && (is_quiet || only_ignored == IGNORED_PASSES) {
                sim.trace.history.settled = Some(number);
                return Ok(Ending::Settled);
            }
            left -= 1;
        }
        Ok(Ending::Unsettled)
    }

    /// Goes on until many passes in a row have changed nothing, and ends with one that sees aged times.
    async fn idle(&mut self, sim: &mut Simulation<'_>) -> Result<Ending, Abort> {
        let mut quiet = 0;
        for _ in 0..MOST_PASSES + IDLE_PASSES {
            if let Some(ending) = self.turn(sim, View::Fresh, &mut None).await? {
                return Ok(ending);
            }
            quiet = if self.novelties(sim).is_empty() { quiet + 1 } else { 0 };
            if quiet == IDLE_PASSES {
                // What it is shown isn't true, so only what it sends matters.
                _ = self.turn(sim, View::Aged, &mut None).await;
                return Ok(Ending::Settled);
            }
        }
        Ok(Ending::Unsettled)
    }

    /// Kubernetes' times are whole seconds, so passes within one second write the same.
    async fn tick(&mut self, sim: &mut Simulation<'_>) -> Result<Ending, Abort> {
        clock::wait_for_next_second();
        let ending = self.turn(sim, View::Fresh, &mut None).await?;
        let novelties = self.novelties(sim);
        let is_only_time = !novelties.is_empty() && novelties.iter().all(|it| *it == Novelty::Time);
        Ok(ending.unwrap_or(if is_only_time { Ending::FollowsClock } else { Ending::Settled }))
    }

    /// Of each field that the last pass changed.
    fn novelties(&self, sim: &Simulation<'_>) -> Vec<Novelty> {
        let own = sim.trace.journal.since(sim.pass).iter().filter(|it| it.who == Who::Subject);
        own.flat_map(|it| self.rules.heeded(it).map(|keys| novelty(it, keys))).collect()
    }

    /// One `read` and one pass. `Some` if the run can't go on.
    async fn turn(
        &mut self,
        sim: &mut Simulation<'_>,
        view: View,
        race: &mut Race<'_>,
    ) -> Result<Option<Ending>, Abort> {
        if sim.trace.log.len() > MOST_REQUESTS_IN_A_RUN {
            return Err(Abort::TooLong(MOST_REQUESTS_IN_A_RUN));
        }
        start_next_pass(sim);
        let ended = sim.bounded(async |sim| match self.refresh_cache(sim, view).await? {
            Some(ending) => Ok(Some(ending)),
            None => self.run_pass(sim, view, race).await,
        });
        Ok(ended.await?.unwrap_or(Some(Ending::Stopped)))
    }

    async fn refresh_cache(
        &mut self,
        sim: &mut Simulation<'_>,
        view: View,
    ) -> Result<Option<Ending>, Halt> {
        sim.cluster.collect_garbage(&mut sim.trace.journal).await?;
        if view == View::Stale {
            return Ok(None);
        }
        for program in &mut self.story.clusters {
            let outcome =
                sim.alone(Who::Cluster, &mut Actor::new(&mut **program, &sim.clients)).await?;
            if !outcome.is_ok() {
                return Ok(Some(Ending::Failed(Who::Cluster, outcome)));
            }
        }
        let mut read = Actor::patient(&mut *self.read, &sim.clients);
        match serve(sim, Who::Read, &mut read, view).await? {
            Outcome::Returned(_) if (self.has_object)() => Ok(None),
            Outcome::Returned(_) => {
                sim.cluster.collect_garbage(&mut sim.trace.journal).await?;
                Ok(Some(Ending::Gone))
            }
            failure => Ok(Some(Ending::Failed(Who::Read, failure))),
        }
    }

    async fn run_pass(
        &mut self,
        sim: &mut Simulation<'_>,
        view: View,
        race: &mut Race<'_>,
    ) -> Result<Option<Ending>, Halt> {
        sim.trace.history.passes.push(Pass { view, outcome: Outcome::Stopped, is_excused: false });
        let late = sim.clients.misuse.late_requests();
        let mut pass = Actor::patient(&mut *self.pass, &sim.clients);
        let asked = match race {
            Some((address, _)) => sim.up_to(address, &mut pass).await?,
            None => None,
        };
        let outcome =
            if let Some((asked, (_, action))) = asked.and_then(|it| Some((it, race.take()?))) {
                sim.trace.history.disturbed = Some(sim.pass);
                sim.race(pass, asked, action).await?
            } else {
                let outcome = serve(sim, Who::Subject, &mut pass, view).await?;
                sim.trace.has_kept_client |= pass.is_abandoned;
                outcome
            };
        let history = &mut sim.trace.history;
        history.has_used_old_client = sim.clients.misuse.late_requests() > late;
        let is_excused = self.story.steady_errors.iter().any(|text| outcome.is_error_with(text));
        history.passes[sim.pass - 1] = Pass { view, outcome: outcome.clone(), is_excused };
        if let Outcome::Panicked(text) = outcome {
            return Ok(Some(Ending::Panicked(text)));
        }
        Ok(sim.trace.runaway_write().and(Some(Ending::Outgrown)))
    }
}

fn start_next_pass(sim: &mut Simulation<'_>) {
    sim.pass = sim.trace.history.passes.len() + 1;
    sim.trace.history.has_returned = false;
}

async fn between_passes(sim: &mut Simulation<'_>, action: Ready<'_>) -> Result<(), Abort> {
    start_next_pass(sim);
    sim.trace.history.disturbed = Some(sim.pass);
    sim.bounded(async |sim| sim.in_order(action).await).await?.ok_or(Abort::RivalHangs)
}

async fn serve(
    sim: &mut Simulation<'_>,
    who: Who,
    actor: &mut Actor<'_>,
    view: View,
) -> Result<Outcome, Halt> {
    let age = |it: Response| it.map(|it| aged(&String::from_utf8_lossy(&it)).into_owned().into());
    while let Some(Asked { request, reply }) = actor.next().await {
        // This is noted as it goes, since a bound may drop this future.
        sim.trace.history.has_returned = who == Who::Subject && actor.outcome.is_some();
        let replied = sim.send(who, request).await?;
        _ = reply.send(if view == View::Aged { replied.map(age) } else { replied });
    }
    Ok(actor.outcome.clone().expect("it has ended"))
}
