//! Takes a whole operator through its story: it starts it, lets it settle after each step, and restarts it
//! to see whether work was waiting.
//!
//! An hour of requeues is most of a run's cost. So the kit learns the states in which the operator rests, and
//! runs are *hurried*: they go on as soon as it is quiet in such a state. A sound run that learns one starts
//! over, since what follows a restart may be wrong, and would pass for chance.

mod echo;
mod exit;
mod pace;
mod relay;
mod resting;
mod tally;
mod world;

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::actor::Program;
use super::controller::Story;
use super::simulation::{Ready, Simulation};
use super::simulator::{Driver, Next};
use crate::clock;
use crate::compare::{Difference, Rules, details_of_status, progress};
use crate::trace::{Abort, Action, Ending, Exchange, Place, QUIET_HOUR, State, Trace, Who};
use exit::ExitNotice;
use pace::Pace;
use resting::{Past, Resting};
use tally::{LULL, Stop};
use world::{Cast, World};

/// How long a start, or the retry after a fault, may take to come. Five minutes is a common requeue.
const AFTERMATH: Duration = Duration::from_secs(6 * 60);

/// An operator that has tried the faulted request again, and has been idle for so long and so many
/// requests, needs no more of that.
const SHORT_AFTERMATH: (Duration, usize) = (Duration::from_secs(10), 30);

/// A value that changes with so many restarts in a row belongs to the process. A phase would run out, and a
/// count would only rise.
const RESTARTS: usize = 8;

/// The least time between the work of two steps, so that times in whole seconds keep their order.
const APART: Duration = Duration::from_secs(1);

/// How long a wait by the wall's clock may be, to be told from a stall.
const BY_WALL: Duration = Duration::from_secs(10);

pub(crate) struct Operator<'a> {
    cast: Cast<'a>,
    pace: Pace,
    lessons: Lessons,
    runs: u64,
}

/// What the runs so far have shown.
#[derive(Default)]
struct Lessons {
    resting: Resting,
    /// The paths of the values that each start makes up anew.
    of_process: BTreeSet<Vec<String>>,
    /// How long its first work takes.
    start_up: Duration,
    may_hurry: bool,
    manner: Manner,
    /// Whether the present run has learned a state, and so ends there.
    has_learned: bool,
    /// Why the present run repeats the last.
    replay: Option<Replay>,
}

/// How the sound runs go.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Manner {
    #[default]
    Plain,
    /// Each step goes on in a known state, for its hour or until its requests are routine.
    Patient,
    /// Objects that come together come in a random order.
    Shuffled,
}

#[derive(Clone, Copy, PartialEq)]
enum Replay {
    /// A `then` or `verify` failed. It may look at what no state shows, such as a fake that a timer calls.
    WithNoHurry,
    /// The operator stalled in that step, though it kept trying. It may wait by the wall's clock.
    WithWallsClock(usize),
}

impl<'a> Operator<'a> {
    pub(crate) fn new(operator: Box<dyn Program + 'a>, story: Story<'a>, rules: &'a Rules) -> Self {
        let [steps, clusters] =
            [story.steps, story.clusters].map(|it| it.into_iter().map(Into::into).collect());
        let cast = Cast { operator: operator.into(), steps, clusters, rules };
        Self {
            cast,
            pace: Pace::new(),
            lessons: Lessons { may_hurry: true, ..Lessons::default() },
            runs: 0,
        }
    }

    pub(crate) fn rules(&self) -> &'a Rules {
        self.cast.rules
    }

    pub(crate) fn set_manner(&mut self, manner: Manner) {
        self.lessons.manner = manner;
    }
}

impl Driver for Operator<'_> {
    fn name(&self) -> &'static str {
        "operator"
    }

    async fn play(
        &mut self,
        sim: &mut Simulation<'_>,
        fault: Option<(&Place, Ready<'_>)>,
    ) -> Result<Next, Abort> {
        // kube's backoff draws from this. Each run has other numbers, so that a random value still shows as one.
        self.runs += 1;
        let users_seed = fastrand::u64(..);
        fastrand::seed(self.runs);

        let _notice = ExitNotice::arm();
        let shuffles = self.lessons.manner == Manner::Shuffled && sim.usual_requests.is_none();
        let mut world = World::new(sim, &self.cast, &mut self.pace);
        world.shuffles = shuffles;
        let mut run = Run { world, lessons: &mut self.lessons, rules: self.cast.rules };
        let ended = run.play(fault, self.cast.steps.len()).await;
        drop(run);
        fastrand::seed(users_seed);
        match ended {
            Ok(next) => Ok(next),
            Err(Stop::Abort(abort)) => Err(abort),
            Err(Stop::End(ending)) => {
                sim.trace.ending = ending;
                Ok(Next::Nothing)
            }
        }
    }

    fn takes_back(&mut self, run: &Trace) -> bool {
        if std::mem::take(&mut self.lessons.has_learned) {
            return true;
        }
        let has_failed_alone =
            run.failed_step().is_some() && run.rival.is_none() && !run.life.has_met_step;
        let has_failed = has_failed_alone || run.failed_verify.is_some();
        let Lessons { replay, may_hurry, .. } = &mut self.lessons;
        match replay.take() {
            // If haste was the cause, no later run may hurry.
            Some(Replay::WithNoHurry) => *may_hurry = has_failed,
            None if has_failed && *may_hurry => {
                (*replay, *may_hurry) = (Some(Replay::WithNoHurry), false);
            }
            None if run.ending == Ending::Stalled && run.has_kept_trying() => {
                *replay = Some(Replay::WithWallsClock(run.step()));
            }
            Some(Replay::WithWallsClock(_)) | None => {}
        }
        replay.is_some()
    }
}

struct Run<'w, 's, 'c> {
    world: World<'w, 's, 'c>,
    lessons: &'w mut Lessons,
    rules: &'c Rules,
}

impl<'w> Run<'w, '_, '_> {
    async fn play(
        &mut self,
        mut fault: Option<(&'w Place, Ready<'w>)>,
        last_step: usize,
    ) -> Result<Next, Stop> {
        let plan = self.world.sim.plan;
        for step in 0..=last_step {
            let (mut first, mut last) = (None, None);
            match fault.take_if(|_| step == plan.step) {
                Some((Place::At(address), action)) => self.world.race = Some((address, action)),
                Some((Place::First, action)) => first = Some(action),
                Some((Place::Last, action)) => last = Some(action),
                None => {}
            }
            if step > 0 {
                self.next_step(step > plan.step).await?;
            }
            if let Some(action) = first {
                self.world.in_order(action).await?;
            }
            self.settle().await?;
            if let Some(action) = last {
                self.world.in_order(action).await?;
                self.settle().await?;
            }
            if plan.is_cut_short && step == plan.step && step < last_step {
                return Ok(Next::Nothing);
            }
        }
        Ok(Next::Verify)
    }

    async fn next_step(&mut self, is_judged: bool) -> Result<(), Stop> {
        if is_judged {
            self.world.sim.trace.keep_copy();
        }
        match self.world.next_step().await {
            // A rival may have deleted what the step needs, which the oracle will judge.
            Err(Stop::End(ending @ Ending::Failed(Who::Then, _)))
                if self.trace().rival.is_some() =>
            {
                self.world.sim.trace.ending = ending;
                self.world.sim.trace.keep_copy();
                Ok(())
            }
            ended => ended,
        }
    }

    /// Records the ending and the state.
    async fn settle(&mut self) -> Result<(), Stop> {
        let (plan, began) = (self.world.sim.plan, Instant::now());
        let is_disturbed = self.world.disturbed_at.is_some();
        // The kit's edit may be to an object that nothing watches, and that is no fault of the operator's.
        // So a restart only stands for the pass that would come some day.
        let is_edited = matches!(plan.fault, Some((_, Action::Edit(_))));
        let needs_a_pass = is_edited
            && is_disturbed
            && self.trace().step() == plan.step
            && !matches!(plan.fault, Some((Place::At(_), _)));

        let is_known = self.wait(QUIET_HOUR, self.lessons.may_hurry && !needs_a_pass).await?;
        self.world.race = None;
        let took = self.world.tally.counts.last_difference.saturating_duration_since(began);
        let (mut state, is_disturbed) =
            (self.world.sim.settled_state().await?, self.world.disturbed_at.is_some());
        let is_known = is_known || (!needs_a_pass && self.find(&state).is_some());
        if !is_known && is_edited && is_disturbed {
            state = self.restart().await?;
        } else if !is_known {
            if self.lessons.replay == Some(Replay::WithWallsClock(self.trace().step())) {
                self.let_walls_clock_move(&state).await?;
            }
            if self.trace().step() == 0 && !is_disturbed {
                self.lessons.start_up = self.lessons.start_up.max(took);
            }
            self.look_for_waiting_work(&state).await?;
            if let Some(past) =
                if is_disturbed { Past::after(plan) } else { Some(Past::Undisturbed) }
            {
                self.lessons.has_learned =
                    self.lessons.resting.learn(self.world.sim.trace.step(), past, &state, took);
            }
        }
        if self.lessons.has_learned {
            return Err(Stop::End(Ending::Stopped));
        }

        let trace = &mut self.world.sim.trace;
        trace.life.gone =
            trace.objects_of_story().iter().filter(|id| !state.objects.contains_key(id)).count();
        trace.ending = if trace.life.gone > 0 { Ending::Gone } else { Ending::Settled };
        trace.state = state;
        Ok(())
    }

    /// Runs until there has been no difference for `length`. If it may hurry, it ends in a known state
    /// too, and says so.
    async fn wait(&mut self, length: Duration, may_hurry: bool) -> Result<bool, Stop> {
        let began = Instant::now();
        // What `find` gave, and after how many differences.
        let mut found: Option<(usize, Option<Duration>)> = None;
        loop {
            let differences = self.trace().life.differences.len();
            found.take_if(|it| it.0 != differences);
            let is_quiet = self.world.is_quiet();
            if may_hurry && is_quiet && found.is_none() && self.world.race.is_none() {
                let state = self.world.sim.settled_state().await?;
                found = Some((differences, self.find(&state)));
            }
            let early = found
                .and_then(|it| it.1)
                .map(|took| self.end_of_aftermath().max(Some(began + took + APART)));
            let end = self.world.tally.counts.last_difference + length;
            let has_seen_enough =
                self.lessons.manner != Manner::Patient || self.world.tally.is_routine();
            let end =
                early.flatten().filter(|_| has_seen_enough).map_or(end, |early| early.min(end));
            if is_quiet && Instant::now() >= end {
                return Ok(early.is_some());
            }
            self.world.turn(Some(end), early.is_some()).await?;
        }
    }

    /// A write that got an error may have left the right state, which its retry then spoils.
    fn end_of_aftermath(&self) -> Option<Instant> {
        let has_retried = || {
            let Some(refused) = self.trace().raced().filter(|it| it.class.is_some()) else {
                return true;
            };
            let is_later_look = |it: &Exchange| {
                it.route.object == refused.route.object && it.time > refused.time + LULL
            };
            self.trace()
                .since_the_race()
                .skip(1)
                .any(|it| it.route == refused.route || is_later_look(it))
        };
        let is_short = self.world.tally.counts.idle >= SHORT_AFTERMATH.1 && has_retried();
        Some(self.world.disturbed_at? + if is_short { SHORT_AFTERMATH.0 } else { AFTERMATH })
    }

    fn find(&self, state: &State) -> Option<Duration> {
        self.lessons.resting.find(self.world.sim.plan, self.trace(), state, self.rules)
    }

    async fn restart(&mut self) -> Result<State, Stop> {
        self.world.restart();
        self.wait(self.lessons.start_up + AFTERMATH, false).await?;
        Ok(self.world.sim.settled_state().await?)
    }

    async fn let_walls_clock_move(&mut self, settled: &State) -> Result<(), Stop> {
        clock::wait(BY_WALL);
        self.world.tally.stir();
        self.wait(QUIET_HOUR, false).await?;
        let later = self.world.sim.settled_state().await?;
        if progress(settled, &later, self.rules).is_empty() {
            Ok(())
        } else {
            Err(Abort::WaitsByWall.into())
        }
    }

    /// A restart that makes no difference is left out of the record, so that no fault is aimed at it.
    async fn look_for_waiting_work(&mut self, settled: &State) -> Result<(), Stop> {
        let (before, has_missed_a_change) =
            (self.trace().log.len(), self.trace().has_missed_a_change());
        self.world.restart();
        let mut length = self.lessons.start_up;
        while length == self.lessons.start_up
            || (length < QUIET_HOUR && !self.world.tally.is_routine())
        {
            length += AFTERMATH;
            self.wait(length, false).await?;
        }
        let restarted = self.world.sim.settled_state().await?;
        let (after, mut found) =
            (self.trace().log.len(), progress(settled, &restarted, self.rules));
        // A second pass may well give another reason. But after a change that woke nothing, that is news.
        if found.is_empty() && has_missed_a_change {
            found = details_of_status(settled, &restarted, self.rules);
        }
        found.retain(|it| !self.lessons.of_process.contains(&it.path));
        if found.is_empty() || self.are_of_process(&found, restarted.clone()).await? {
            self.lessons.of_process.extend(found.into_iter().map(|it| it.path));
            self.world.sim.trace.rewind(before);
            return Ok(());
        }
        let trace = &mut self.world.sim.trace;
        trace.rewind(after);
        (trace.state, trace.life.restarted) = (settled.clone(), Some(restarted));
        Err(Stop::End(Ending::Stalled))
    }

    async fn are_of_process(
        &mut self,
        found: &[Difference],
        mut state: State,
    ) -> Result<bool, Stop> {
        if !found
            .iter()
            .all(|it| (it.found.is_string() || it.found.is_number()) && !it.is_in_secret())
        {
            return Ok(false);
        }
        let mut rising: Vec<_> =
            found.iter().filter(|it| it.found.is_number()).map(|it| &it.path).collect();
        for _ in 0..RESTARTS {
            let before = std::mem::replace(&mut state, self.restart().await?);
            let again = progress(&before, &state, self.rules);
            if !found.iter().all(|it| again.iter().any(|again| again.path == it.path)) {
                return Ok(false);
            }
            rising.retain(|path| {
                !again
                    .iter()
                    .any(|it| it.path == **path && it.found.as_f64() < it.expected.as_f64())
            });
        }
        Ok(rising.is_empty())
    }

    fn trace(&self) -> &Trace {
        &self.world.sim.trace
    }
}
