//! How a raced run of `run` differs from the right state.

use super::Judge;
use super::orders::Order;
use crate::check::baseline::{CONFIRMING_RUNS, unexplained};
use crate::check::change::lost;
use crate::check::compare::{Difference, differences};
use crate::check::disturbance::{Disturbance, Right};
use crate::check::failure::Failure;
use crate::check::plan::Action;
use crate::check::played::Played;
use crate::check::state::State;

impl<C> Judge<'_, C> {
    /// What had to stay of the rival's changes, and didn't.
    pub(super) fn erased(&self, disturbance: &Disturbance<'_>, run: &Played) -> Vec<Difference> {
        let lost = lost(&run.changes, &run.state, &self.player.check.ignored).into_iter();
        let erased = lost.filter(|it| disturbance.must_stay && !it.0.went_with_object(&run.state));
        erased.map(|it| it.1).collect()
    }

    /// The rival's changes of which nothing is left: the field ends as it does undisturbed.
    pub(super) fn excused(&self, raced: &Played) -> Vec<Difference> {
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
    pub(super) async fn differences(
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
}
