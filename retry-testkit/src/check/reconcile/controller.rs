//! Stands for the controller in one run: it runs `read` and the pass in turn, until they settle.

use std::time::{Duration, SystemTime};

use super::clock::aged;
use super::closures::GONE;
use super::history::{Ending, History, IDLE_PASSES, MOST_PASSES, Pass, View};
use super::journal::Journal;
use super::revision::Novelty;
use super::size;
use crate::check::actor::{Actor, Asked, Outcome, PANIC, Step};
use crate::check::bounds::within_bounds;
use crate::check::failure::Failure;
use crate::check::log::Who;
use crate::check::noise::Ignored;
use crate::check::plan::{Fault, Idling, Place, Spot};
use crate::check::stage::{Halt, Stage, Upset};
use crate::wire::{Response, Service};

/// So many passes in a row that change only what is ignored settle a run.
const IGNORED_PASSES: usize = 3;

/// The user's closures, and what makes their clients.
pub(in crate::check) struct Reconciler<'a, C> {
    pub read: &'a mut (dyn Step<C> + 'a),
    pub pass: &'a mut (dyn Step<C> + 'a),
    pub connect: &'a dyn Fn(Service) -> C,
}

pub(in crate::check) struct Controller<'a, 's, C> {
    stage: &'a mut Stage<'s>,
    reconciler: Reconciler<'a, C>,
    ignored: &'a Ignored,
    /// How many requests a pass may make.
    budget: usize,
    /// The disturbance, until it has met its request.
    race: Option<(&'a Spot, Upset<'a>)>,
    history: History,
}

impl<'a, 's, C> Controller<'a, 's, C> {
    pub(in crate::check) fn new(
        stage: &'a mut Stage<'s>,
        reconciler: Reconciler<'a, C>,
        ignored: &'a Ignored,
    ) -> Self {
        let history = History {
            passes: Vec::new(),
            journal: Journal::default(),
            ending: Ending::Stopped,
            fault: None,
            disturbed: None,
            settled: None,
            has_kept_client: false,
            has_returned: false,
        };
        Self { budget: stage.requests_left, stage, reconciler, ignored, race: None, history }
    }

    /// Leaves the run's history on the stage, even if it fails.
    pub(in crate::check) async fn act(
        mut self,
        disturbance: Option<(&'a Place, Upset<'a>)>,
        idling: Option<Idling>,
    ) -> Result<(), Failure> {
        let ending = self.play(disturbance, idling).await;
        let (mut history, played) = (self.history, &mut self.stage.played);
        history.journal = self.stage.journal.take().unwrap_or_default();
        history.ending = ending.clone().unwrap_or(Ending::Stopped);
        played.call = history.ending.is_settled().then(|| Ok(String::new()));
        played.history = Some(history);
        ending.map(drop)
    }

    async fn play(
        &mut self,
        disturbance: Option<(&'a Place, Upset<'a>)>,
        idling: Option<Idling>,
    ) -> Result<Ending, Failure> {
        let mut last = None;
        match disturbance {
            Some((Place::First, rival)) => self.between_passes(rival).await?,
            Some((Place::Before(spot), upset)) => self.race = Some((spot, upset)),
            Some((Place::Last, rival)) => last = Some(rival),
            None => {}
        }
        let mut ending = self.settle().await?;
        if let Some(rival) = last.filter(|_| ending.is_settled()) {
            self.between_passes(rival).await?;
            ending = self.settle().await?;
        }
        match idling.filter(|_| ending == Ending::Settled) {
            Some(Idling::AtOnce) => self.idle().await,
            Some(Idling::InTheNextSecond) => self.tick().await,
            None => Ok(ending),
        }
    }

    async fn between_passes(&mut self, rival: Upset<'_>) -> Result<(), Failure> {
        self.history.disturbed = Some(self.prepare());
        let ended = within_bounds(Box::pin(self.stage.rival_alone(rival))).await?;
        ended.ok_or_else(|| Failure::undisturbed("the rival never ended"))
    }

    async fn settle(&mut self) -> Result<Ending, Failure> {
        let (mut left, mut only_ignored, mut view) = (MOST_PASSES, 0, View::Fresh);
        while left > 0 {
            let was_waiting = self.race.is_some();
            if let Some(ending) = self.turn(view).await? {
                return Ok(ending);
            }
            let (number, is_raced) =
                (self.history.passes.len(), was_waiting && self.race.is_none());
            if is_raced || view == View::Stale {
                let lags = is_raced && self.history.fault == Some(Fault::Lag);
                view = if lags { View::Stale } else { View::Fresh };
                (left, only_ignored, self.history.disturbed) = (MOST_PASSES, 0, Some(number));
                continue;
            }
            let mut changes = self.journal().since(number).iter().filter(|it| it.who != Who::Rival);
            let is_quiet = changes.clone().next().is_none();
            let is_busy = changes.any(|it| it.heeded(self.ignored).next().is_some())
                || self.history.passes[number - 1].error().is_some();
            only_ignored = if is_busy { 0 } else { only_ignored + 1 };
            if !is_busy && (is_quiet || only_ignored == IGNORED_PASSES) {
                self.history.settled = Some(number);
                return Ok(Ending::Settled);
            }
            left -= 1;
        }
        Ok(Ending::Unsettled)
    }

    /// Goes on until many passes in a row have changed nothing, and ends with one that sees aged times.
    async fn idle(&mut self) -> Result<Ending, Failure> {
        let mut quiet = 0;
        for _ in 0..MOST_PASSES + IDLE_PASSES {
            if let Some(ending) = self.turn(View::Fresh).await? {
                return Ok(ending);
            }
            quiet = if self.novelties().is_empty() { quiet + 1 } else { 0 };
            if quiet == IDLE_PASSES {
                // What it is shown isn't true, so only what it sends matters.
                _ = self.turn(View::Aged).await;
                return Ok(Ending::Settled);
            }
        }
        Ok(Ending::Unsettled)
    }

    /// Kubernetes' times are whole seconds, so passes within one second write the same.
    async fn tick(&mut self) -> Result<Ending, Failure> {
        let past = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis();
        std::thread::sleep(Duration::from_millis((1001 - past).into()));
        let ending = self.turn(View::Fresh).await?;
        let novelties = self.novelties();
        let is_only_time = !novelties.is_empty() && novelties.iter().all(|it| *it == Novelty::Time);
        Ok(ending.unwrap_or(if is_only_time { Ending::FollowsClock } else { Ending::Settled }))
    }

    /// Of each field that the last pass changed.
    fn novelties(&self) -> Vec<Novelty> {
        let all = self.journal().since(self.history.passes.len()).iter();
        let own = all.filter(|it| it.who == Who::Call);
        own.flat_map(|it| it.heeded(self.ignored).map(|keys| it.novelty(keys))).collect()
    }

    /// One `read` and one pass. `Some` if the run can't go on.
    async fn turn(&mut self, view: View) -> Result<Option<Ending>, Failure> {
        size::check_run(self.stage.played.log.len())?;
        self.prepare();
        let ended = within_bounds(Box::pin(self.read_and_pass(view))).await?;
        Ok(ended.unwrap_or(Some(Ending::Stopped)))
    }

    /// Returns the number of the next pass.
    fn prepare(&mut self) -> usize {
        let number = self.history.passes.len() + 1;
        self.stage.journal.get_or_insert_default().pass = number;
        self.stage.requests_left = self.budget;
        self.history.has_returned = false;
        number
    }

    async fn read_and_pass(&mut self, view: View) -> Result<Option<Ending>, Halt> {
        self.collect_garbage().await?;
        if view != View::Stale {
            let mut read = Actor::patient(self.reconciler.read, self.reconciler.connect);
            let found = serve(self.stage, Who::Read, &mut read, view, &mut false).await?;
            drop(read);
            match found {
                Ok(value) if value == GONE => {
                    return self.collect_garbage().await.map(|()| Some(Ending::Gone));
                }
                Ok(_) => {}
                Err(error) => return Ok(Some(Ending::Unread(error))),
            }
        }

        self.history.passes.push(Pass { view, outcome: None });
        let mut pass = Actor::patient(self.reconciler.pass, self.reconciler.connect);
        let asked = match &self.race {
            Some((spot, _)) => self.stage.up_to(spot, &mut pass).await?,
            None => None,
        };
        let outcome = if let Some((asked, (_, upset))) =
            asked.and_then(|it| Some((it, self.race.take()?)))
        {
            self.history.disturbed = Some(self.history.passes.len());
            self.history.fault = if let Upset::Fault(fault) = upset { Some(fault) } else { None };
            self.stage.race(pass, asked, upset).await?;
            self.stage.played.call.take()
        } else {
            let has_returned = &mut self.history.has_returned;
            let outcome = serve(self.stage, Who::Call, &mut pass, view, has_returned).await?;
            self.history.has_kept_client |= pass.is_abandoned;
            Some(outcome)
        };
        let pass = self.history.passes.last_mut().expect("it was just added");
        pass.outcome = outcome;
        Ok(pass.error().is_some_and(|it| it.starts_with(PANIC)).then_some(Ending::Panicked))
    }

    async fn collect_garbage(&mut self) -> Result<(), Halt> {
        let Stage { journal, world, .. } = &mut *self.stage;
        let collected = journal.get_or_insert_default().collect_garbage(world).await;
        collected.map_err(|why| Halt::Failed(Failure::undisturbed(why)))
    }

    fn journal(&self) -> &Journal {
        self.stage.journal.as_ref().expect("a reconciler's stage has one")
    }
}

/// `has_returned` is kept up to date, since a bound may drop this future.
async fn serve(
    stage: &mut Stage<'_>,
    who: Who,
    actor: &mut Actor<'_>,
    view: View,
    has_returned: &mut bool,
) -> Result<Outcome, Halt> {
    let age = |it: Response| it.map(|it| aged(&String::from_utf8_lossy(&it)).into_owned().into());
    while let Some(Asked { request, reply }) = actor.next().await {
        *has_returned = actor.outcome.is_some();
        let replied = stage.send(who, request).await?;
        _ = reply.send(if view == View::Aged { replied.map(age) } else { replied });
    }
    Ok(actor.outcome.clone().expect("it has ended"))
}
