//! `run`: a call must return `Ok` and leave the right state, whatever gets in before its requests.

use super::Verdict;
use super::coverage::Coverage;
use super::finding::{FailureKind, Finding};
use super::judge::Judge;
use super::subject::{Order, Subject, play, verified};
use crate::compare::{Difference, Rules};
use crate::explain::{self, Account, Explanation, Wrong};
use crate::faults::{self, Catalogue, Expected, Fault, Options, Script, Trigger};
use crate::sim::{Call, Simulator};
use crate::trace::{Plan, Trace};
use crate::wire::Local;

pub(crate) fn check_call<'a>(
    mut simulator: Simulator<'a>,
    mut call: Call<'a>,
    options: &'a Options,
    rules: &'a Rules,
) -> Local<'a, Verdict> {
    Box::pin(async move {
        let first = undisturbed(&mut simulator, &mut call).await?;
        let second = undisturbed(&mut simulator, &mut call).await?;
        let script = Script::of(&first, &[&second]);
        let nothing_to_check =
            || FailureKind::NothingToCheck.because(explain::call::nothing_to_check(&first));
        if script.writes().next().is_none() {
            return Err(nothing_to_check());
        }
        let mut coverage = Coverage::new(rules);
        coverage.add_call(&first);
        for write in script.writes() {
            coverage.add_write(write.to_string(), write);
            for (rival, why) in faults::left_out(&script, write, rules) {
                coverage.add_unraced(rival, &write.to_string(), why);
            }
        }
        let mut judge = Judge::new(simulator, call, rules, coverage, vec![first.clone(), second]);
        judge.try_all(vec![(&script, Call::FAULTS(&script, options, rules))]).await?;
        judge.try_other_orders(options).await?;
        if judge.has_raced_a_write { Ok(judge.into_coverage()) } else { Err(nothing_to_check()) }
    })
}

async fn undisturbed(simulator: &mut Simulator<'_>, call: &mut Call<'_>) -> Result<Trace, Finding> {
    let run = play(simulator, (call, Call::ACCOUNT), &Plan::default(), None).await?;
    if !run.has_succeeded() || run.repeats_after_own_conflict() {
        return Err(FailureKind::Undisturbed.because(explain::call::undisturbed(&run)));
    }
    verified(&run, Call::ACCOUNT).map(|()| run)
}

impl Subject for Call<'_> {
    const ORDERS_THAT_SHOW_A_CHANGE: &'static [Order] = &[Order::First];
    const MOMENTS: [&'static str; 2] = ["before the call", "after the call"];
    const ACCOUNT: Account = Explanation::with_requests;
    const FAULTS: Catalogue = faults::of_call;

    fn judge_failure(
        &self,
        (fault, trigger): (&Fault<'_>, &Trigger<'_>),
        raced: &Trace,
        fails_anyway: bool,
    ) -> Result<&'static str, Finding> {
        // Nothing can refuse a read, so the call has only met what the rival left.
        if fails_anyway && !trigger.is_write() {
            Ok(super::judge::FAILS_ANYWAY)
        } else if fault.is_invented && raced.has_failed_in_kubes_finalizer() {
            Ok("kube's `finalizer()` leaves that race to the controller")
        } else if fault.expected == Expected::EitherOrderOfField && raced.has_failed_to_read() {
            Ok("the call fails once it has read that")
        } else {
            let story = fault.story(trigger, raced);
            Err(FailureKind::NotRetried.because(explain::call::not_retried(
                &story,
                raced,
                fails_anyway,
            )))
        }
    }

    /// A call may fail once a rival has run, as a second create does.
    fn judge_sound_failure(&self, _: Option<&str>, _: &Trace) -> Result<(), Finding> {
        Ok(())
    }

    fn hidden_differences(&self, _: &Fault<'_>, _: &[&Trace], _: &Trace) -> Vec<Difference> {
        Vec::new()
    }

    fn explain_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation {
        explain::call::wrong_state(story, run, wrong)
    }
}
