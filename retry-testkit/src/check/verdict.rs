//! `run`: plays a call under each disturbance, and holds what it leaves against what it must.

use super::baseline::{Baseline, CONFIRMING_RUNS, unexplained};
use super::change::lost;
use super::compare::{Difference, differences};
use super::diagnose::{self, Wrong};
use super::disturbance::{self, Disturbance, Part, Right};
use super::failure::Failure;
use super::log::Who;
use super::plan::{Action, Place, Plan};
use super::play::Player;
use super::played::Played;
use super::report::Report;
use super::script::{Cue, Script};
use super::state::State;

/// The sound plans of a disturbance.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Undisturbed,
    First,
    Last,
}

struct Judge<'a, C> {
    player: Player<'a, C>,
    report: Report,
    /// For each [`Order`]. The last two are those of the present disturbance.
    baselines: Vec<Baseline>,
}

/// The player's first role is the call, and the rest have these `parts`.
pub(super) async fn judge<C>(mut player: Player<'_, C>, parts: &[Part]) -> Result<Report, Failure> {
    let plan = Plan { call: 0, disturbance: None };
    let first = diagnose::undisturbed(player.sound(&plan).await?)?;
    let second = diagnose::undisturbed(player.sound(&plan).await?)?;
    let script = Script::of(&first, &second);
    if script.writes.is_empty() {
        return Err(diagnose::nothing_to_check(&first.log));
    }
    let all = disturbance::all(&script, parts, player.check.loses_replies, &player.check.ignored);
    let mut report = Report::new(&player.check.ignored);
    script.writes.iter().for_each(|write| report.add_write(write.to_string(), write));
    let baselines = vec![Baseline { plan, runs: vec![first.clone(), second] }];
    let mut judge = Judge { player, report, baselines };

    let mut has_raced = false;
    for disturbance in &all {
        judge.prepare(disturbance).await?;
        for cue in &disturbance.cues {
            has_raced |= judge.race(disturbance, cue).await?;
        }
        for baseline in judge.baselines.drain(1..) {
            judge.report.add_noise(&baseline.states(), &judge.player.check.ignored);
        }
    }
    judge.report.add_noise(&judge.baselines[0].states(), &judge.player.check.ignored);
    if has_raced { Ok(judge.report) } else { Err(diagnose::nothing_to_check(&first.log)) }
}

fn plan(place: Place, disturbance: &Disturbance<'_>) -> Plan {
    Plan { call: 0, disturbance: Some((place, disturbance.action.clone())) }
}

impl<C> Judge<'_, C> {
    /// The kit's own rivals have their serial orders played only when needed. A closure of the
    /// user's has them played now, to see that it works at all.
    async fn prepare(&mut self, disturbance: &Disturbance<'_>) -> Result<(), Failure> {
        let plans = [Place::First, Place::Last].map(|place| plan(place, disturbance));
        self.baselines.extend(plans.map(Baseline::new));
        let Action::Run(_) = disturbance.action else { return Ok(()) };
        for order in [Order::First, Order::First, Order::Last, Order::Last] {
            self.play_again(order, disturbance).await?;
        }
        // It may fail in one order, as a create does. In both, it is no rival at all.
        if self.serial_runs().any(|run| matches!(run.rival, Some(Ok(_)))) {
            return Ok(());
        }
        let run = &self.baseline(Order::First).runs[0];
        let why = match &run.rival {
            Some(Err(error)) => {
                format!("the rival fails both before and after the call:\n  {error}")
            }
            _ => "the rival never ended".to_owned(),
        };
        Err(Failure::undisturbed(why).with_requests(&run.log))
    }

    /// Returns whether a rival wrote at one of the call's writes.
    async fn race(
        &mut self,
        disturbance: &Disturbance<'_>,
        cue: &Cue<'_>,
    ) -> Result<bool, Failure> {
        let rivals = self.serial_runs().map(|run| run.requests(Who::Rival).count());
        let usual = self.baselines[0].runs[0].log.len() + rivals.max().unwrap_or_default();
        let plan = plan(Place::Before(cue.spot.clone()), disturbance);
        let raced = self.player.raced(&plan, usual).await?;

        if let Some(why) = self.examine(disturbance, cue, &raced).await? {
            self.report.add_unraced(&disturbance.name, &cue.to_string(), why);
            return Ok(false);
        }
        self.report.add_race(&cue.to_string(), &disturbance.name, &disturbance.action, &raced);
        self.report.add_excused(&disturbance.name, &self.excused(&raced));
        let mut rivals = raced.requests(Who::Rival).chain(raced.requests(Who::Lost));
        Ok(cue.spot.is_write && raced.raced().is_some() && rivals.any(|it| it.aim.is_write))
    }

    /// `Some` says why the race doesn't count.
    async fn examine(
        &mut self,
        disturbance: &Disturbance<'_>,
        cue: &Cue<'_>,
        raced: &Played,
    ) -> Result<Option<&'static str>, Failure> {
        const FAILS_ANYWAY: &str = "the call also fails when that comes first";
        let story = disturbance.told_at(cue, &raced.log);
        if let Some(object) = &raced.refused_edit {
            if disturbance.is_invented {
                return Ok(Some("the server refuses it"));
            }
            let why = format!("the server refused {} of {object} by the kit", disturbance.name);
            return Err(Failure::undisturbed(why).with_requests(&raced.log));
        }
        if !raced.has_succeeded() {
            let fails_anyway = self.fails_after(disturbance).await?;
            // Nothing can refuse a read, so the call has only met what the rival left.
            if fails_anyway && (disturbance.is_invented || !cue.spot.is_write) {
                return Ok(Some(FAILS_ANYWAY));
            }
            if disturbance.is_invented && diagnose::is_kubes_finalizer(raced) {
                return Ok(Some("kube's `finalizer()` leaves that race to the controller"));
            }
            return Err(diagnose::not_retried(&story, raced, fails_anyway));
        }
        if raced.raced().is_none() {
            return Ok(None);
        }
        let mut wrong = match self.erased(disturbance, raced) {
            erased if erased.is_empty() => {
                Wrong::of(raced, self.differences(disturbance, raced).await?, false)
            }
            erased => Wrong::of(raced, erased, true),
        };
        if wrong.verify.is_some() && self.upsets_verify(disturbance).await? {
            wrong.verify = None;
            self.report.add_unverified(&disturbance.name);
        }
        if wrong.is_empty() {
            Ok(None)
        } else if disturbance.is_invented && self.fails_after(disturbance).await? {
            Ok(Some(FAILS_ANYWAY))
        } else {
            Err(diagnose::wrong_state(&story, raced, &wrong))
        }
    }

    /// Whether the call fails when the disturbance comes before it.
    async fn fails_after(&mut self, disturbance: &Disturbance<'_>) -> Result<bool, Failure> {
        Ok(!self.at_least(1, Order::First, disturbance).await?[0].has_succeeded())
    }

    /// Whether `verify` takes the kit's own change for a fault, with no race.
    async fn upsets_verify(&mut self, disturbance: &Disturbance<'_>) -> Result<bool, Failure> {
        for order in [Order::First, Order::Last].into_iter().filter(|_| disturbance.is_invented) {
            if self.at_least(1, order, disturbance).await?[0].verify_fault.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What had to stay of the rival's changes, and didn't.
    fn erased(&self, disturbance: &Disturbance<'_>, run: &Played) -> Vec<Difference> {
        let lost = lost(&run.changes, &run.state, &self.player.check.ignored).into_iter();
        let erased = lost.filter(|it| disturbance.must_stay && !it.0.went_with_object(&run.state));
        erased.map(|it| it.1).collect()
    }

    /// The rival's changes of which nothing is left: the field ends as it does undisturbed.
    fn excused(&self, raced: &Played) -> Vec<Difference> {
        let ignored = &self.player.check.ignored;
        let mut lost: Vec<_> =
            lost(&raced.changes, &raced.state, ignored).into_iter().map(|it| it.1).collect();
        if !lost.is_empty() {
            let traces = differences(&self.baselines[0].states(), &raced.state, ignored);
            lost.retain(|it| !traces.iter().any(|trace| trace.overlaps(it)));
        }
        lost
    }

    /// Those from the right state that remain after the confirming runs.
    async fn differences(
        &mut self,
        disturbance: &Disturbance<'_>,
        raced: &Played,
    ) -> Result<Vec<Difference>, Failure> {
        let orders: &[_] = match disturbance.right {
            Right::Undisturbed => &[Order::Undisturbed],
            Right::EitherOrder => &[Order::First, Order::Last],
            Right::Any => return Ok(Vec::new()),
        };
        let played = self.at_least(1, orders[0], disturbance).await?.len();
        let rounds = CONFIRMING_RUNS + if played == 1 { 2 } else { 0 };
        let mut found = self.unexplained(disturbance, orders, raced);
        for &order in orders.iter().cycle().take(rounds * orders.len()) {
            if found.is_empty() {
                return Ok(found);
            }
            self.play_again(order, disturbance).await?;
            found = self.unexplained(disturbance, orders, raced);
        }

        // The call may mean to replace the annotations, or may read them.
        if disturbance.right == Right::Undisturbed && !raced.changes.is_empty() && !found.is_empty()
        {
            let first = &self.at_least(2, Order::First, disturbance).await?[0];
            if !first.changes.is_empty() && first.has_succeeded() {
                let states = self.baseline(Order::First).states();
                let also = differences(&states, &raced.state, &self.player.check.ignored);
                found.retain(|it| also.iter().any(|also| also.path == it.path));
            }
        }
        Ok(found)
    }

    fn unexplained(
        &self,
        disturbance: &Disturbance<'_>,
        orders: &[Order],
        raced: &Played,
    ) -> Vec<Difference> {
        let right = orders.iter().map(|&order| {
            let edited = |state: State| match (order, &disturbance.action, raced.changes.first()) {
                (Order::Undisturbed, Action::Edit(edit), Some(change)) => {
                    edit.made_last(state, change, &raced.state)
                }
                _ => state,
            };
            self.baseline(order).states().into_iter().map(edited).collect()
        });
        unexplained(right, &raced.state, &self.player.check.ignored)
    }

    fn baseline(&self, order: Order) -> &Baseline {
        &self.baselines[order as usize]
    }

    fn serial_runs(&self) -> impl Iterator<Item = &Played> {
        self.baselines[1..].iter().flat_map(|baseline| &baseline.runs)
    }

    async fn at_least(
        &mut self,
        runs: usize,
        order: Order,
        disturbance: &Disturbance<'_>,
    ) -> Result<&[Played], Failure> {
        while self.baseline(order).runs.len() < runs {
            self.play_again(order, disturbance).await?;
        }
        Ok(&self.baseline(order).runs)
    }

    /// A user's `verify` and bystander must be content with a serial order too.
    async fn play_again(
        &mut self,
        order: Order,
        disturbance: &Disturbance<'_>,
    ) -> Result<(), Failure> {
        let run = self.player.sound(&self.baselines[order as usize].plan).await?;
        if order == Order::Undisturbed {
            diagnose::verified_undisturbed(&run)?;
        } else if run.has_succeeded() && !disturbance.is_invented {
            let wrong = Wrong::of(&run, self.erased(disturbance, &run), true);
            if !wrong.is_empty() {
                let when = if order == Order::First { "before" } else { "after" };
                let story = format!("{} came {when} the call", disturbance.name);
                return Err(diagnose::wrong_state(&story, &run, &wrong));
            }
        }
        self.baselines[order as usize].runs.push(run);
        Ok(())
    }
}
