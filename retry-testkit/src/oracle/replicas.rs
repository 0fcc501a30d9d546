//! `run_replicas`: plays each replica with the other before each of its requests.

use super::Verdict;
use super::baseline::{Baseline, FINAL_RUNS, unexplained};
use super::coverage::Coverage;
use super::finding::{FailureKind, Finding};
use super::subject::{play, verified};
use crate::compare::{Rules, differences, masked};
use crate::explain::{self, Explanation, Wrong, shortened, side_by_side};
use crate::faults::Script;
use crate::sim::{Call, Simulator};
use crate::trace::{Action, Outcome, Place, Plan, Trace};
use crate::wire::Local;

pub(crate) const REPLICAS: [&str; 2] = ["replica 0", "replica 1"];

const LONGEST_VALUE: usize = 120;

/// What each replica returned, masked. `None` for an error.
type Values = [Option<String>; 2];

struct Pair<'a> {
    simulator: Simulator<'a>,
    replicas: [Call<'a>; 2],
    rules: &'a Rules,
    /// By the replica that goes first.
    orders: [Baseline; 2],
}

/// The simulator's rivals are the two replicas again. In each run, one is held and the other is its rival.
pub(crate) fn check_replicas<'a>(
    simulator: Simulator<'a>,
    replicas: [Call<'a>; 2],
    rules: &'a Rules,
) -> Local<'a, Verdict> {
    let orders = [0, 1].map(|first| Baseline::new(plan(first, Place::Last)));
    Box::pin(Pair { simulator, replicas, rules, orders }.check())
}

fn plan(held: usize, place: Place) -> Plan {
    Plan::new(place, &Action::Rival(1 - held))
}

/// By the replica's index. `None` for one that never ended.
fn outcomes(held: usize, run: &Trace) -> [Option<&Outcome>; 2] {
    let [call, rival] = [run.outcome(), run.rival.as_ref()];
    if held == 0 { [call, rival] } else { [rival, call] }
}

fn values(held: usize, run: &Trace) -> Values {
    outcomes(held, run).map(|outcome| {
        let Some(Outcome::Returned(value)) = outcome else { return None };
        Some(masked(value, &run.state.namespace))
    })
}

fn shown(value: Option<&str>) -> &str {
    value.unwrap_or("an error")
}

fn told(values: &Values) -> String {
    let [one, other] = values.each_ref().map(|it| shortened(shown(it.as_deref()), LONGEST_VALUE));
    format!("{one} and {other}")
}

/// An error gives way. A panic doesn't, and nor does a replica that never ends.
fn breakdown(held: usize, run: &Trace) -> Option<String> {
    let outcomes = outcomes(held, run);
    let panic = outcomes.iter().zip(REPLICAS).find_map(|(outcome, name)| {
        outcome.filter(|it| it.is_panic()).map(|panic| format!("{name} {panic}"))
    });
    // The run is stopped as a whole, so the requests must show which of the two it was.
    panic.or(outcomes.contains(&None).then(|| "a replica never ended.".to_owned()))
}

impl Pair<'_> {
    async fn check(mut self) -> Verdict {
        let mut coverage = Coverage::new(self.rules);
        for first in [0, 0, 1, 1] {
            self.play_again(first).await?;
        }
        let [one, other] = self.serial_values();
        if one == other {
            coverage.add_no_winner();
        }

        let (mut has_writes, mut has_raced) = (false, false);
        for (held, name) in REPLICAS.into_iter().enumerate() {
            let [run, twin] = [0, 1].map(|it| self.orders[held].runs[it].clone());
            let (script, other) = (Script::of(&run, &[&twin]), REPLICAS[1 - held]);
            for trigger in script.writes_then_reads() {
                let plan = plan(held, Place::At(trigger.address.clone()));
                let raced = self.play(held, &plan, Some(2 * run.log.len())).await?;
                let story = format!("{other} ran just before {name}'s {}", trigger.told_in(&raced));
                self.examine(&story, held, &raced).await?;
                let label = format!("{trigger} of {name}");
                if trigger.is_write() {
                    coverage.add_write(label.clone(), trigger);
                    has_writes = true;
                    has_raced |= raced.raced().is_some() && raced.got_in().next().is_some();
                }
                coverage.add_race(&label, other, &Action::Rival(1 - held), &raced);
            }
        }
        for order in &self.orders {
            coverage.add_noise(&order.states(0), self.rules);
        }
        if has_raced {
            return Ok(coverage);
        }
        let why =
            if has_writes { explain::call::replicas_wait } else { explain::call::nothing_to_check };
        Err(FailureKind::NothingToCheck.because(why(&self.orders[0].runs[0])))
    }

    async fn play(
        &mut self,
        held: usize,
        plan: &Plan,
        usual_requests: Option<usize>,
    ) -> Result<Trace, Finding> {
        let replica = &mut self.replicas[held];
        play(&mut self.simulator, (replica, Explanation::with_requests), plan, usual_requests).await
    }

    async fn play_again(&mut self, first: usize) -> Result<(), Finding> {
        let run = self.play(first, &plan(first, Place::Last), None).await?;
        let told = |why: String| {
            Explanation::new(format!("with {} first and no race, {why}", REPLICAS[first]))
                .with_requests(&run)
        };
        if let Some(why) = breakdown(first, &run) {
            return Err(FailureKind::Undisturbed.because(told(why)));
        }
        if let (Some(error), Some(Outcome::Failed(_))) = (run.error(), &run.rival) {
            return Err(
                FailureKind::Undisturbed.because(told(format!("both replicas failed:\n  {error}")))
            );
        }
        verified(&run, Explanation::with_requests)?;
        let now = values(first, &run);
        let before = self.orders[first].runs.first().map(|it| values(first, it));
        let mut pairs = before.iter().flat_map(|before| before.iter().zip(&now).zip(REPLICAS));
        if let Some(((before, now), name)) = pairs.find(|((before, now), _)| before != now) {
            let [before, now] =
                side_by_side([before, now].map(|it| shown(it.as_deref())), LONGEST_VALUE);
            let why = format!("{name} returned\n  {before}\nand in the next run\n  {now}");
            let cause = "a value that differs from run to run can't be compared. Return something \
                plainer, such as a `bool`.";
            return Err(FailureKind::NothingToCheck.because(told(why).with_cause(Some(cause))));
        }
        self.orders[first].runs.push(run);
        Ok(())
    }

    async fn examine(&mut self, story: &str, held: usize, raced: &Trace) -> Result<(), Finding> {
        if let Some(why) = breakdown(held, raced) {
            let explanation = Explanation::new(format!("{story}, and {why}")).with_requests(raced);
            return Err(FailureKind::NotRetried.because(explanation));
        }
        if raced.raced().is_none() {
            return Ok(());
        }
        let mut wrong = self.wrong(held, raced);
        for first in (0..2).cycle().take(2 * FINAL_RUNS) {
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
        Err(FailureKind::WrongState.because(explain::call::wrong_replicas(
            story,
            raced,
            &wrong,
            has_given_way,
        )))
    }

    /// By the replica that goes first.
    fn serial_values(&self) -> [Values; 2] {
        [0, 1].map(|it| values(it, &self.orders[it].runs[0]))
    }

    fn wrong(&self, held: usize, raced: &Trace) -> Wrong {
        let each =
            self.orders.iter().map(|it| differences(&it.states(0), &raced.state, self.rules));
        let mut wrong = Wrong::fields(raced, unexplained(each));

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
