//! The runs that have no race in them, each played when it is needed.

use super::{Judge, plan};
use crate::check::baseline::Baseline;
use crate::check::diagnose::{self, Wrong};
use crate::check::disturbance::Disturbance;
use crate::check::failure::Failure;
use crate::check::plan::{Action, Place};
use crate::check::played::Played;

/// The sound plans of a disturbance.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Undisturbed,
    First,
    Last,
}

impl<C> Judge<'_, C> {
    /// The kit's own rivals have their serial orders played only when needed. A closure of the
    /// user's has them played now, to see that it works at all.
    pub(super) async fn prepare(&mut self, disturbance: &Disturbance<'_>) -> Result<(), Failure> {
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

    /// Whether the call fails when the disturbance comes before it. A reconciler also runs again
    /// when that comes after it.
    pub(super) async fn fails_after(
        &mut self,
        disturbance: &Disturbance<'_>,
    ) -> Result<bool, Failure> {
        for &order in self.orders_that_show_it() {
            if !self.at_least(1, order, disturbance).await?[0].has_succeeded() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The serial orders in which the code gets to see the rival's change.
    pub(super) fn orders_that_show_it(&self) -> &'static [Order] {
        if self.player.check.ignored.is_of_reconciler {
            &[Order::First, Order::Last]
        } else {
            &[Order::First]
        }
    }

    /// Whether `verify` takes the kit's own change for a fault, with no race.
    pub(super) async fn upsets_verify(
        &mut self,
        disturbance: &Disturbance<'_>,
    ) -> Result<bool, Failure> {
        for order in [Order::First, Order::Last].into_iter().filter(|_| disturbance.is_invented) {
            if self.at_least(1, order, disturbance).await?[0].verify_fault.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn baseline(&self, order: Order) -> &Baseline {
        &self.baselines[order as usize]
    }

    pub(super) fn serial_runs(&self) -> impl Iterator<Item = &Played> {
        self.baselines[1..].iter().flat_map(|baseline| &baseline.runs)
    }

    pub(super) async fn at_least(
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
    pub(super) async fn play_again(
        &mut self,
        order: Order,
        disturbance: &Disturbance<'_>,
    ) -> Result<(), Failure> {
        let run = self.player.sound(&self.baselines[order as usize].plan).await?;
        let story = match (order, &run.history) {
            (Order::Undisturbed, _) => None,
            (Order::First, None) => Some("before the call"),
            (Order::Last, None) => Some("after the call"),
            (Order::First, Some(_)) => Some("before the first pass"),
            (Order::Last, Some(_)) => Some("once the reconciler had settled"),
        };
        let story = story.map(|when| format!("{} came {when}", disturbance.name));
        let counts = story.is_none() || !disturbance.is_invented;
        match (story, &run.history) {
            (story, Some(history)) if counts && !run.has_succeeded() => {
                let ignored = &self.player.check.ignored;
                return Err(diagnose::unsettled(story.as_deref(), &run, history, ignored));
            }
            (None, _) => diagnose::verified_undisturbed(&run)?,
            (Some(story), _) if counts && run.has_succeeded() => {
                let wrong = Wrong::of(&run, self.erased(disturbance, &run), true);
                if !wrong.is_empty() {
                    return Err(diagnose::wrong_state(&story, &run, &wrong));
                }
            }
            (Some(_), _) => {}
        }
        self.baselines[order as usize].runs.push(run);
        Ok(())
    }
}
