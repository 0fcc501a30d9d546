//! `run_replicas`: plays each replica with the other before each of its requests.

use super::actor::{Outcome, PANIC};
use super::baseline::{Baseline, CONFIRMING_RUNS, unexplained};
use super::compare::differences;
use super::diagnose::{self, Wrong};
use super::failure::{Failure, FailureKind, shortened, side_by_side};
use super::noise::masked;
use super::plan::{Action, Place, Plan};
use super::play::Player;
use super::played::Played;
use super::report::Report;
use super::script::Script;

pub(super) const NAMES: [&str; 2] = ["replica 0", "replica 1"];

const LONGEST_VALUE: usize = 120;

/// What each replica returned, masked. `None` for an error.
type Values = [Option<String>; 2];

struct Judge<'a, C> {
    player: Player<'a, C>,
    /// By the replica that goes first.
    orders: [Baseline; 2],
}

/// The player's roles are the two replicas.
pub(super) async fn judge<C>(player: Player<'_, C>, has_unused: bool) -> Result<Report, Failure> {
    let mut report = Report::new(&player.check.ignored);
    if has_unused {
        report.add_unused();
    }
    let mut judge = Judge { player, orders: [0, 1].map(|it| Baseline::new(plan(it, Place::Last))) };
    for first in [0, 0, 1, 1] {
        judge.play_again(first).await?;
    }

    let [one, other] = judge.serial_values();
    if one == other {
        report.add_no_winner();
    }

    let (mut has_writes, mut has_raced) = (false, false);
    for held in 0..2 {
        let [run, twin] = [0, 1].map(|it| judge.orders[held].runs[it].clone());
        let (script, other) = (Script::of(&run, &twin), NAMES[1 - held]);
        has_writes |= !script.writes.is_empty();
        for cue in script.writes.iter().chain(&script.reads) {
            let (label, plan) =
                (format!("{cue} of {}", NAMES[held]), plan(held, Place::Before(cue.spot.clone())));
            let raced = judge.player.raced(&plan, 2 * run.log.len()).await?;
            let story =
                format!("{other} ran just before {}'s {}", NAMES[held], cue.told_in(&raced.log));
            judge.examine(&story, held, &raced).await?;
            if cue.spot.is_write {
                report.add_write(label.clone(), cue);
                has_raced |= raced.raced().is_some() && raced.got_in().next().is_some();
            }
            report.add_race(&label, other, &Action::Run(1 - held), &raced);
        }
    }
    for order in &judge.orders {
        report.add_noise(&order.states(), &judge.player.check.ignored);
    }
    let log = &judge.orders[0].runs[0].log;
    match (has_writes, has_raced) {
        (_, true) => Ok(report),
        (false, _) => Err(diagnose::nothing_to_check(log)),
        (true, false) => Err(diagnose::replicas_wait(log)),
    }
}

fn plan(held: usize, place: Place) -> Plan {
    Plan::new(held, Some((place, Action::Run(1 - held))))
}

/// By the replica's index, for a run in which `held` was the call.
fn outcomes(held: usize, run: &Played) -> [Option<&Outcome>; 2] {
    let [call, rival] = [&run.call, &run.rival].map(Option::as_ref);
    if held == 0 { [call, rival] } else { [rival, call] }
}

fn values(held: usize, run: &Played) -> Values {
    outcomes(held, run).map(|it| Some(masked(it?.as_ref().ok()?, &run.state.namespace)))
}

fn shown(value: Option<&str>) -> &str {
    value.unwrap_or("an error")
}

fn told(values: &Values) -> String {
    let [one, other] = values.each_ref().map(|it| shortened(shown(it.as_deref()), LONGEST_VALUE));
    format!("{one} and {other}")
}

/// An error gives way. A panic doesn't, and nor does a replica that never ends.
fn breakdown(held: usize, run: &Played) -> Option<String> {
    let outcomes = outcomes(held, run).into_iter().zip(NAMES);
    let mut ended =
        outcomes.clone().filter_map(|(outcome, name)| Some((outcome?.as_ref().err()?, name)));
    let panic = ended.find(|(error, _)| error.starts_with(PANIC));
    // The run is stopped as a whole, so the requests must show which of the two it was.
    let is_stopped = outcomes.clone().any(|it| it.0.is_none());
    let stopped = is_stopped.then(|| "a replica never ended.".to_owned());
    panic.map(|(error, name)| format!("{name} failed:\n  {error}")).or(stopped)
}

impl<C> Judge<'_, C> {
    async fn play_again(&mut self, first: usize) -> Result<(), Failure> {
        let run = self.player.sound(&self.orders[first].plan).await?;
        let fails = |kind, why: String| {
            let summary = format!("with {} first and no race, {why}", NAMES[first]);
            Failure::new(kind, summary).with_requests(&run.log)
        };
        if let Some(why) = breakdown(first, &run) {
            return Err(fails(FailureKind::Undisturbed, why));
        }
        if let (Some(Err(error)), Some(Err(_))) = (&run.call, &run.rival) {
            return Err(fails(
                FailureKind::Undisturbed,
                format!("both replicas failed:\n  {error}"),
            ));
        }
        diagnose::verified_undisturbed(&run)?;
        let now = values(first, &run);
        let before = self.orders[first].runs.first().map(|it| values(first, it));
        let mut pairs = before.iter().flat_map(|before| before.iter().zip(&now).zip(NAMES));
        if let Some(((before, now), name)) = pairs.find(|((before, now), _)| before != now) {
            let [before, now] =
                side_by_side([before, now].map(|it| shown(it.as_deref())), LONGEST_VALUE);
            let why = format!("{name} returned\n  {before}\nand in the next run\n  {now}");
            let cause = "a value that differs from run to run can't be compared. Return something \
                plainer, such as a `bool`.";
            return Err(fails(FailureKind::NothingToCheck, why).with_cause(Some(cause)));
        }
        self.orders[first].runs.push(run);
        Ok(())
    }

    async fn examine(&mut self, story: &str, held: usize, raced: &Played) -> Result<(), Failure> {
        if let Some(why) = breakdown(held, raced) {
            let failure = Failure::new(FailureKind::NotRetried, format!("{story}, and {why}"));
            return Err(failure.with_requests(&raced.log));
        }
        if raced.raced().is_none() {
            return Ok(());
        }
        let mut wrong = self.wrong(held, raced);
        for first in (0..2).cycle().take(2 * CONFIRMING_RUNS) {
            if wrong.is_empty() {
                break;
            }
            self.play_again(first).await?;
            wrong = self.wrong(held, raced);
        }

        if wrong.is_empty() {
            return Ok(());
        }
        let has_given_way = values(held, raced)[held] != self.serial_values()[held][held];
        Err(diagnose::wrong_replicas(story, raced, &wrong, has_given_way))
    }

    /// By the replica that goes first.
    fn serial_values(&self) -> [Values; 2] {
        [0, 1].map(|it| values(it, &self.orders[it].runs[0]))
    }

    fn wrong(&self, held: usize, raced: &Played) -> Wrong {
        let ignored = &self.player.check.ignored;
        let each = self.orders.iter().map(|it| differences(&it.states(), &raced.state, ignored));
        let mut wrong = Wrong::of(raced, unexplained(each), false);

        let (got, serial) = (values(held, raced), self.serial_values());
        let fits = |order: &Values, replica: usize| match (&got[replica], &order[replica]) {
            (None, _) => true,
            (Some(got), Some(wanted)) => got == wanted,
            // It has another way of giving way, as long as that isn't how it wins.
            (Some(_), None) => {
                got[replica] != serial[replica][replica] && serial[replica][replica].is_some()
            }
        };
        if !serial.iter().any(|order| fits(order, 0) && fits(order, 1)) {
            let [one, other] = serial.each_ref().map(told);
            let wanted = if one == other { one } else { format!("{one}, or {other}") };
            wrong.values =
                Some(format!("the replicas' values: expected {wanted}, found {}", told(&got)));
        }
        wrong
    }
}
