//! Plays a subject with each fault at each of its triggers, and holds what it leaves against what it must.

mod halfway;
mod late;
mod orders;
mod right;
mod shuffled;

use std::collections::{BTreeMap, VecDeque};

use super::baseline::Baseline;
use super::coverage::Coverage;
use super::finding::{FailureKind, Finding};
use super::subject::{Order, Subject, play};
use crate::compare::Rules;
use crate::explain::{Explanation, Wrong};
use crate::faults::{Expected, Fault, Script, Trigger, brought_out};
use crate::sim::Simulator;
use crate::trace::{Action, Outcome, Place, Plan, Trace, Who};

pub(super) const FAILS_ANYWAY: &str = "the call also fails when that comes first";

pub(super) struct Judge<'a, S> {
    simulator: Simulator<'a>,
    subject: S,
    rules: &'a Rules,
    coverage: Coverage,
    /// For each [`Order`]. The last two are those of the present fault.
    baselines: Vec<Baseline>,
    /// Whether any rival has written just before a write.
    pub has_raced_a_write: bool,
}

/// What a race showed, if that was nothing wrong.
enum Race {
    Counts,
    /// It showed nothing, for this reason.
    LeftOut(&'static str),
}

impl<'a, S: Subject> Judge<'a, S> {
    pub(super) fn new(
        simulator: Simulator<'a>,
        subject: S,
        rules: &'a Rules,
        coverage: Coverage,
        undisturbed: Vec<Trace>,
    ) -> Self {
        let baselines = vec![Baseline { plan: Plan::default(), runs: undisturbed }];
        Self { simulator, subject, rules, coverage, baselines, has_raced_a_write: false }
    }

    /// Tries the faults of each script, which is one step of the story.
    pub(super) async fn try_all(
        &mut self,
        steps: Vec<(&Script<'_>, Vec<Fault<'_>>)>,
    ) -> Result<(), Finding> {
        let faults = steps.iter().flat_map(|it| &it.1);
        self.simulator.progress.faults = faults.clone().map(|it| it.triggers.len()).sum();
        // Each of the user's rivals must work in some step. For those that haven't yet, the last step.
        let mut last_chances: BTreeMap<_, _> = faults
            .filter_map(|it| Some((it.rival()?, it.triggers.first()?.exchange.step)))
            .collect();
        for (script, faults) in steps {
            let mut queue: VecDeque<_> =
                faults.into_iter().filter(|it| !it.triggers.is_empty()).collect();
            while let Some(fault) = queue.pop_front() {
                let (rival, step) = (fault.rival(), fault.step());
                match self.prepare(&fault).await? {
                    None => {
                        last_chances.retain(|&index, _| Some(index) != rival);
                        queue.extend(self.try_one(script, fault).await?);
                    }
                    Some(finding) if rival.and_then(|it| last_chances.get(&it)) == Some(&step) => {
                        return Err(finding);
                    }
                    Some(_) => self.coverage.add_idle_rival(&fault.name, step),
                }
            }
        }
        Ok(())
    }

    pub(super) fn into_coverage(mut self) -> Coverage {
        let undisturbed = &self.baselines[0];
        for step in 0..=undisturbed.runs[0].step() {
            self.coverage.add_noise(&undisturbed.states(step), self.rules);
        }
        self.coverage
    }

    /// Returns the faults that its runs have called for.
    async fn try_one<'s>(
        &mut self,
        script: &Script<'_>,
        mut fault: Fault<'s>,
    ) -> Result<Vec<Fault<'s>>, Finding> {
        let mut more = Vec::new();
        for trigger in fault.triggers.clone() {
            let raced = self.race(&fault, trigger).await?;
            match self.judge(&fault, trigger, &raced).await? {
                Race::Counts => {
                    self.count(&fault, trigger, raced.at(fault.step()).unwrap_or(&raced));
                    more.extend(brought_out(&fault, (script, trigger), &raced, self.rules));
                }
                Race::LeftOut(why) => {
                    self.coverage.add_unraced(&fault.name, &trigger.to_string(), why);
                    more.extend(fault.otherwise.take().map(|it| *it));
                }
            }
        }
        for baseline in &self.baselines[1..] {
            self.coverage.add_noise(&baseline.states(fault.step()), self.rules);
        }
        Ok(more)
    }

    async fn play(&mut self, plan: &Plan, usual_requests: Option<usize>) -> Result<Trace, Finding> {
        play(&mut self.simulator, (&mut self.subject, S::ACCOUNT), plan, usual_requests).await
    }

    async fn race(&mut self, fault: &Fault<'_>, trigger: &Trigger<'_>) -> Result<Trace, Finding> {
        let rivals = self.serial_runs().map(|run| run.requests(Who::Rival).count());
        let usual = Some(self.baselines[0].runs[0].log.len() + rivals.max().unwrap_or_default());
        let at = |address| fault.plan(Place::At(address));
        let raced = self.play(&at(trigger.address.clone()), usual).await?;
        // A name that follows the clock, or chance, may have been the same in both undisturbed runs. A
        // change to one field is for one object alone.
        let is_missed = raced.has_succeeded() && raced.raced().is_none();
        if is_missed && fault.expected != Expected::EitherOrderOfField {
            return self.play(&at(trigger.by_kind()), usual).await;
        }
        Ok(raced)
    }

    fn count(&mut self, fault: &Fault<'_>, trigger: &Trigger<'_>, raced: &Trace) {
        self.coverage.add_race(&trigger.to_string(), &fault.name, &fault.action, raced);
        self.coverage.add_excused(&fault.name, &self.excused(fault, raced));
        let mut rivals = raced.requests(Who::Rival).chain(raced.requests(Who::Lost));
        self.has_raced_a_write |=
            trigger.is_write() && raced.raced().is_some() && rivals.any(|it| it.route.is_write);
    }

    /// Examines the run at the end of each of its steps.
    async fn judge(
        &mut self,
        fault: &Fault<'_>,
        trigger: &Trigger<'_>,
        raced: &Trace,
    ) -> Result<Race, Finding> {
        let (mut race, mut is_comparable) = (Race::Counts, true);
        for run in raced.steps() {
            if self.is_excused_step(raced, run) {
                self.coverage.add_failed_step(&fault.name, run.step());
                is_comparable = false;
            } else if is_comparable || !run.has_succeeded() {
                race = self.examine(fault, trigger, run).await?;
            } else if self.is_excused_verify(run) {
                self.coverage.add_unverified(&fault.name, "it needs a step that was skipped");
            } else if run.failed_verify.is_some() {
                let (story, wrong) = (fault.story(trigger, run), Wrong::fields(run, Vec::new()));
                return Err(FailureKind::WrongState.because(S::explain_state(&story, run, &wrong)));
            }
            if matches!(race, Race::LeftOut(_)) {
                break;
            }
            // A rival's delete stops the work anywhere, and the later steps start from that.
            is_comparable &= !self.has_lost_its_object(run);
        }
        self.examine_rival(fault, trigger, raced).map(|()| race)
    }

    async fn examine(
        &mut self,
        fault: &Fault<'_>,
        trigger: &Trigger<'_>,
        raced: &Trace,
    ) -> Result<Race, Finding> {
        let wrong_state = |wrong: &Wrong| {
            FailureKind::WrongState.because(S::explain_state(
                &fault.story(trigger, raced),
                raced,
                wrong,
            ))
        };
        if let Some(object) = &raced.refused_edit {
            if fault.is_invented {
                return Ok(Race::LeftOut("the server refuses it"));
            }
            let why = format!("the server refused {} of {object} by the kit", fault.name);
            return Err(
                FailureKind::Undisturbed.because(Explanation::new(why).with_requests(raced))
            );
        }
        if raced.has_reported_a_lost_reply() {
            // A call that stops there leaves its work half done, through no fault of its own.
            let has_gone_on = raced.since_the_race().any(|it| it.has_landed() && !it.is_of_event());
            if has_gone_on && raced.failed_verify.is_some() {
                return Err(wrong_state(&Wrong::fields(raced, Vec::new())));
            }
            return Ok(Race::Counts);
        }
        if !raced.has_succeeded() {
            let fails_anyway = self.fails_after(fault).await?;
            if fails_anyway && fault.is_invented {
                return Ok(Race::LeftOut(FAILS_ANYWAY));
            }
            return self
                .subject
                .judge_failure((fault, trigger), raced, fails_anyway)
                .map(Race::LeftOut);
        }
        if raced.raced().is_none() {
            return Ok(Race::Counts);
        }
        let mut wrong = self.wrong(fault, raced).await?;
        if wrong.is_empty() {
            return Ok(Race::Counts);
        } else if fault.is_invented && self.fails_after(fault).await? {
            return Ok(Race::LeftOut(FAILS_ANYWAY));
        } else if self.fell_in_a_gap(raced) {
            return Ok(Race::LeftOut("it changed nothing, since the call had deleted its object"));
        }
        if wrong.may_be_noise() {
            self.rule_out_chance(fault, trigger, raced).await?;
            wrong = self.wrong(fault, raced).await?;
        }
        if wrong.is_empty() { Ok(Race::Counts) } else { Err(wrong_state(&wrong)) }
    }

    /// A rival may give up in a race. But it may panic only if it also does in a serial order.
    fn examine_rival(
        &self,
        fault: &Fault<'_>,
        trigger: &Trigger<'_>,
        raced: &Trace,
    ) -> Result<(), Finding> {
        let Some(Outcome::Panicked(text)) = &raced.rival else { return Ok(()) };
        if self.serial_runs().any(|run| run.rival.as_ref().is_some_and(Outcome::is_panic)) {
            return Ok(());
        }
        let summary = format!(
            "{}, and panicked, as it does in neither order:\n  {text}",
            fault.story(trigger, raced)
        );
        Err(FailureKind::NotRetried.because(S::ACCOUNT(Explanation::new(summary), raced)))
    }

    /// What a run that succeeded left, and shouldn't have.
    async fn wrong(&mut self, fault: &Fault<'_>, raced: &Trace) -> Result<Wrong, Finding> {
        let mut wrong = match self.erased(fault, raced) {
            erased if erased.is_empty() => {
                Wrong::fields(raced, self.differences(fault, raced).await?)
            }
            erased => Wrong::erased(raced, erased),
        };
        if wrong.verify.is_some() && self.fails_verify_in_order(fault).await? {
            wrong.verify = None;
            self.coverage.add_unverified(
                &fault.name,
                "it also fails when that comes before or after the call",
            );
        }
        if wrong.verify.is_some() && matches!(fault.action, Action::Edit(_)) {
            // This fails by itself if `verify` can't bear the edit even after the subject.
            self.at_least(1, Order::Last, fault).await?;
        }
        Ok(wrong)
    }
}
