//! `operator`: an operator must settle with no work waiting, and in the same state after each fault.

use super::Verdict;
use super::coverage::Coverage;
use super::finding::{FailureKind, Finding};
use super::judge::Judge;
use super::subject::{Order, Subject, check_size, undisturbed};
use crate::clock;
use crate::compare::{Difference, Nature, regenerated};
use crate::explain::{self, Account, Explanation, Wrong};
use crate::faults::{self, Catalogue, Fault, Options, Script, Trigger};
use crate::sim::{Manner, Operator, Simulator};
use crate::trace::{Ending, Outcome, Trace, Who};
use crate::wire::Local;

const NEEDS_PAUSE: &str = "`operator` needs tokio's paused clock, since each run takes hours of it. Use \
    `#[tokio::test(start_paused = true)]`, with tokio's `test-util` feature.";

const NEEDS_MEMORY: &str = "`operator` needs the in-memory server, since a real one doesn't keep to the paused \
    clock. Leave out `.against`, or check the passes with `reconcile`.";

pub(crate) fn check_operator<'a>(
    mut simulator: Simulator<'a>,
    mut operator: Operator<'a>,
    options: &'a Options,
) -> Local<'a, Verdict> {
    Box::pin(async move {
        if simulator.servers.remote.is_some() {
            return Err(FailureKind::Unsupported.because(Explanation::new(NEEDS_MEMORY)));
        } else if !clock::is_paused() {
            return Err(FailureKind::Unsupported.because(Explanation::new(NEEDS_PAUSE)));
        }
        let rules = operator.rules();
        let hurried = undisturbed(&mut simulator, &mut operator).await?;
        // Faults are aimed at the requests of this one, since some come only with a timer.
        operator.set_manner(Manner::Patient);
        let patient = undisturbed(&mut simulator, &mut operator).await?;
        operator.set_manner(Manner::Shuffled);
        if !patient.has_done_work() && simulator.verifies.is_empty() {
            return Err(FailureKind::NothingToCheck.because(explain::operator::no_work(&patient)));
        }

        let steps = patient.steps().filter(|it| !it.is_idle_step());
        let scripts: Vec<_> = steps.map(|run| Script::of_operator(run, &hurried)).collect();
        let steps: Vec<_> =
            scripts.iter().map(|it| (it, Operator::FAULTS(it, options, rules))).collect();
        let runs = steps.iter().flat_map(|it| &it.1).map(|it| it.triggers.len()).sum();
        check_size(runs, hurried.requests(Who::Subject).count())?;

        let mut coverage = Coverage::new(rules);
        coverage.add_steps(&patient);
        for script in &scripts {
            coverage.add_left_out(script, rules);
        }
        let undisturbed = vec![patient.clone(), hurried];
        let mut judge = Judge::new(simulator, operator, rules, coverage, undisturbed);
        judge.try_all(steps).await?;
        Ok(judge.into_coverage())
    })
}

/// `story` tells the fault, if the run had one.
fn unsettled(operator: &Operator<'_>, story: Option<&str>, run: &Trace) -> Finding {
    let story = story.filter(|_| run.history.disturbed.is_some());
    let if_disturbed = |kind| if story.is_some() { kind } else { FailureKind::Undisturbed };
    let kind = match run.ending {
        Ending::Stalled => {
            return FailureKind::Stalled.because(explain::operator::stalled(
                story,
                run,
                operator.rules(),
            ));
        }
        Ending::Failed(Who::Then, _) => if_disturbed(FailureKind::WrongState),
        Ending::Failed(..) => FailureKind::Undisturbed,
        Ending::Exited | Ending::Stopped => if_disturbed(FailureKind::NeverSettles),
        _ => FailureKind::NeverSettles,
    };
    kind.because(explain::operator::unsettled(story, run, operator.rules()))
}

impl Subject for Operator<'_> {
    const ORDERS_THAT_SHOW_A_CHANGE: &'static [Order] = &[Order::First, Order::Last];
    const MOMENTS: [&'static str; 2] =
        ["before the operator's work", "once the operator had settled"];
    const ACCOUNT: Account = explain::operator::account;
    const FAULTS: Catalogue = faults::of_operator;

    fn judge_failure(
        &self,
        (fault, trigger): (&Fault<'_>, &Trigger<'_>),
        raced: &Trace,
        _: bool,
    ) -> Result<&'static str, Finding> {
        let has_given_up = raced.failed_step().is_some_and(|it| *it != Outcome::Stopped);
        if has_given_up && raced.life.has_met_step && raced.step() == fault.step() {
            return Ok("the `then` was still waiting for the operator, and failed");
        }
        Err(unsettled(self, Some(&fault.story(trigger, raced)), raced))
    }

    fn judge_sound_failure(&self, story: Option<&str>, run: &Trace) -> Result<(), Finding> {
        Err(unsettled(self, story, run))
    }

    fn hidden_differences(
        &self,
        fault: &Fault<'_>,
        sound: &[&Trace],
        raced: &Trace,
    ) -> Vec<Difference> {
        if fault.action.is_change() {
            return Vec::new();
        }
        // A hurried run may end before the next beat of a timer.
        let is_heartbeat = |difference: &Difference| {
            let mut idle = sound[0].idle_revisions().iter();
            idle.any(|it| it.label == difference.object() && it.alters(difference.keys()))
        };
        let mut found = regenerated(sound, raced, self.rules());
        found.retain(|it| it.nature != Nature::Kept || !is_heartbeat(it));
        found
    }

    fn explain_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation {
        explain::operator::wrong_state(story, run, wrong)
    }
}
