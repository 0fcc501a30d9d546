//! The runs that have no race in them, each played when it is needed.

use super::Judge;
use crate::explain::{Explanation, Wrong};
use crate::faults::Fault;
use crate::oracle::baseline::Baseline;
use crate::oracle::finding::{FailureKind, Finding};
use crate::oracle::subject::{Order, Subject, undisturbed};
use crate::trace::{Action, Outcome, Place, Trace};

impl<S: Subject> Judge<'_, S> {
    /// The kit's own rivals have their serial orders played only when needed. A closure of the
    /// user's has them played now, to see that it works at all. `Some` is the finding if it doesn't.
    pub(super) async fn prepare(&mut self, fault: &Fault<'_>) -> Result<Option<Finding>, Finding> {
        self.baselines.truncate(1);
        self.baselines.extend([Place::First, Place::Last].map(|it| Baseline::new(fault.plan(it))));
        let Action::Rival(_) = fault.action else { return Ok(None) };
        for order in [Order::First, Order::Last] {
            self.at_least(2, order, fault).await?;
        }
        // It may fail in one order, as a create does. In both, it is no rival at all.
        if self.serial_runs().any(|run| run.rival.as_ref().is_some_and(Outcome::is_ok)) {
            return Ok(None);
        }
        let run = &self.baseline(Order::First).runs[0];
        let why = match run.rival.as_ref().and_then(Outcome::error) {
            Some(error) => format!("the rival fails both before and after the call:\n  {error}"),
            None => "the rival never ended".to_owned(),
        };
        let run = run.at(fault.step()).unwrap_or(run);
        Ok(Some(FailureKind::Undisturbed.because(Explanation::new(why).with_requests(run))))
    }

    /// Whether the subject fails on the fault's change with no race.
    pub(super) async fn fails_after(&mut self, fault: &Fault<'_>) -> Result<bool, Finding> {
        if !fault.action.is_change() {
            return Ok(false);
        }
        for &order in S::ORDERS_THAT_SHOW_A_CHANGE {
            if !self.at_least(1, order, fault).await?[0].has_succeeded() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `verify` takes the kit's own change for a fault, with no race.
    pub(super) async fn fails_verify_in_order(
        &mut self,
        fault: &Fault<'_>,
    ) -> Result<bool, Finding> {
        if fault.is_invented {
            for order in [Order::First, Order::Last] {
                if self.at_least(1, order, fault).await?[0].failed_verify.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(super) fn baseline(&self, order: Order) -> &Baseline {
        &self.baselines[order as usize]
    }

    pub(super) fn serial_runs(&self) -> impl Iterator<Item = &Trace> {
        self.baselines[1..].iter().flat_map(|baseline| &baseline.runs)
    }

    pub(super) async fn at_least(
        &mut self,
        runs: usize,
        order: Order,
        fault: &Fault<'_>,
    ) -> Result<&[Trace], Finding> {
        while self.baseline(order).runs.len() < runs {
            self.play_again(order, fault).await?;
        }
        Ok(&self.baseline(order).runs)
    }

    pub(super) async fn play_again(
        &mut self,
        order: Order,
        fault: &Fault<'_>,
    ) -> Result<(), Finding> {
        let moment = match order {
            Order::Undisturbed => return self.play_undisturbed().await,
            Order::First => S::MOMENTS[0],
            Order::Last => S::MOMENTS[1],
        };
        let run = self.play(&self.baseline(order).plan.clone(), None).await?;
        // The code may have no place for what the kit has made up.
        if !fault.is_invented {
            self.judge_order(fault, moment, &run)?;
        }
        self.baselines[order as usize].runs.push(run);
        Ok(())
    }

    pub(super) async fn play_undisturbed(&mut self) -> Result<(), Finding> {
        let run = undisturbed(&mut self.simulator, &mut self.subject).await?;
        self.baselines[Order::Undisturbed as usize].runs.push(run);
        Ok(())
    }

    /// A user's `verify` and bystander must be content with a serial order too.
    fn judge_order(&self, fault: &Fault<'_>, moment: &str, whole: &Trace) -> Result<(), Finding> {
        let story = fault.in_step(&format!("{} came {moment}", fault.name));
        for run in whole.steps() {
            if self.is_excused_step(whole, run) || self.is_excused_verify(run) {
                continue;
            }
            if !run.has_succeeded() {
                return self.subject.judge_sound_failure(Some(&story), run);
            }
            let wrong = Wrong::erased(run, self.erased(fault, run));
            if !wrong.is_empty() {
                return Err(FailureKind::WrongState.because(S::explain_state(&story, run, &wrong)));
            }
        }
        Ok(())
    }
}
