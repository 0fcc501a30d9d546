//! `reconcile`: a reconciler must settle, stay settled, and settle in the same state after each fault.

use super::Verdict;
use super::coverage::Coverage;
use super::finding::{FailureKind, Finding};
use super::judge::Judge;
use super::subject::{Order, Subject, check_size, play, undisturbed};
use crate::compare::{Difference, has_new_time, regenerated};
use crate::explain::{self, Account, Explanation, Wrong};
use crate::faults::{self, Catalogue, Fault, Options, Script, Trigger};
use crate::sim::{Controller, Idle, Idling, Simulator};
use crate::trace::{Ending, Exchange, Pass, Plan, Trace, Who};
use crate::wire::Local;

pub(crate) fn check_reconciler<'a>(
    mut simulator: Simulator<'a>,
    mut controller: Controller<'a>,
    options: &'a Options,
) -> Local<'a, Verdict> {
    Box::pin(async move {
        let rules = controller.rules;
        let first = undisturbed(&mut simulator, &mut controller).await?;
        let requests = first.requests(Who::Subject).count();
        if requests == 0 {
            return Err(
                FailureKind::NothingToCheck.because(explain::reconciler::no_request(&first))
            );
        }
        let second = undisturbed(&mut simulator, &mut controller).await?;
        check_size(requests, requests)?;

        let steps = first.steps().zip(second.steps()).filter(|it| !it.0.is_repeat_of_last_step());
        let scripts: Vec<_> = steps.map(|(run, twin)| Script::of(run, &[twin])).collect();
        let steps: Vec<_> =
            scripts.iter().map(|it| (it, Controller::FAULTS(it, options, rules))).collect();
        check_size(steps.iter().flat_map(|it| &it.1).map(|it| it.triggers.len()).sum(), requests)?;

        let mut coverage = Coverage::new(rules);
        coverage.add_passes(&first);
        for script in &scripts {
            coverage.add_left_out(script, rules);
            if script.run.ending == Ending::Settled {
                stays_settled(&mut simulator, &mut controller, script.run.step(), &mut coverage)
                    .await?;
            }
        }
        let undisturbed = vec![first.clone(), second];
        let mut judge = Judge::new(simulator, controller, rules, coverage, undisturbed);
        judge.try_all(steps).await?;
        judge.try_other_orders(options).await?;
        Ok(judge.into_coverage())
    })
}

/// One pass that changes nothing may be luck, with an order or with the clock.
async fn stays_settled(
    simulator: &mut Simulator<'_>,
    controller: &mut Controller<'_>,
    step: usize,
    coverage: &mut Coverage,
) -> Result<(), Finding> {
    let run = idle(simulator, controller, step, Idling::AtOnce).await?;
    let aged = run.history.passes.len();
    let mut later = run.journal.since(run.history.settled.unwrap_or_default() + 1).iter();
    if let Some(late) =
        later.find(|it| it.pass < aged && controller.rules.heeded(it).next().is_some())
    {
        coverage.add_late_change(&late.label);
    }
    // Waiting for the clock is slow, so that is only for a pass that sent a time it hadn't read.
    let sends_now = |it: &Exchange| it.is_subjects_write() && !it.is_of_event() && has_new_time(it);
    if run.log.iter().filter(|it| it.pass == aged).any(sends_now) {
        idle(simulator, controller, step, Idling::InTheNextSecond).await?;
    }
    Ok(())
}

async fn idle(
    simulator: &mut Simulator<'_>,
    controller: &mut Controller<'_>,
    step: usize,
    idling: Idling,
) -> Result<Trace, Finding> {
    let driver = &mut Idle(controller, idling);
    let run =
        play(simulator, (driver, Controller::ACCOUNT), &Plan { step, ..Plan::default() }, None)
            .await?;
    if run.has_succeeded() { Ok(run) } else { Err(unsettled(controller, None, &run)) }
}

/// `story` tells the fault, if there was one.
fn unsettled(controller: &Controller<'_>, story: Option<&str>, run: &Trace) -> Finding {
    let if_disturbed = |kind| if story.is_some() { kind } else { FailureKind::Undisturbed };
    let passes = run.history.passes_of_step();
    let fails_on_own_write = !passes.iter().all(Pass::has_failed)
        && run.last_refused_write().is_some_and(|refused| run.has_landed_on(&refused.route));
    let kind = match run.ending {
        Ending::Failed(Who::Then, _) => if_disturbed(FailureKind::WrongState),
        Ending::Failed(..) => FailureKind::Undisturbed,
        Ending::Panicked(_) => if_disturbed(FailureKind::NotRetried),
        Ending::Outgrown => FailureKind::NeverSettles,
        Ending::Stopped => if_disturbed(FailureKind::NeverSettles),
        _ if passes.last().is_some_and(Pass::has_failed) && !fails_on_own_write => {
            if_disturbed(FailureKind::NeverSettles)
        }
        _ => FailureKind::NeverSettles,
    };
    kind.because(explain::reconciler::unsettled(story, run, controller.rules))
}

impl Subject for Controller<'_> {
    /// It runs again after a rival that comes last.
    const ORDERS_THAT_SHOW_A_CHANGE: &'static [Order] = &[Order::First, Order::Last];
    const MOMENTS: [&'static str; 2] = ["before the first pass", "once the reconciler had settled"];
    const ACCOUNT: Account = explain::reconciler::account;
    const FAULTS: Catalogue = faults::of_reconciler;

    fn judge_failure(
        &self,
        (fault, trigger): (&Fault<'_>, &Trigger<'_>),
        raced: &Trace,
        _: bool,
    ) -> Result<&'static str, Finding> {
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
        // A rival's change may rightly bring new values.
        if fault.action.is_change() { Vec::new() } else { regenerated(sound, raced, self.rules) }
    }

    fn explain_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation {
        explain::reconciler::wrong_state(story, run, wrong)
    }
}
