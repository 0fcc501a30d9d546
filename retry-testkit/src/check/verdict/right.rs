//! How a raced run differs from the right state.

use super::orders::Order;
use super::{Judge, late};
use crate::check::baseline::{CONFIRMING_RUNS, unexplained};
use crate::check::change::lost;
use crate::check::compare::{Difference, differences, varying};
use crate::check::disturbance::{Disturbance, Right};
use crate::check::failure::Failure;
use crate::check::field;
use crate::check::plan::Action;
use crate::check::played::Played;
use crate::check::reconcile::{is_missed_moment, renewals};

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
            let sound = self.baselines[0].states();
            let (traces, noise) =
                (differences(&sound, &raced.state, ignored), varying(&sound, ignored));
            lost.retain(|it| !traces.iter().any(|trace| trace.overlaps(it)));
            lost.retain(|it| !noise.iter().any(|noise| it.path.starts_with(&noise.path)));
        }
        lost
    }

    /// Whether the rival came between the call's delete of an object and its create, and so had
    /// nothing to change.
    pub(super) fn fell_in_a_gap(&self, raced: &Played) -> bool {
        let (sound, ignored) =
            (self.baseline(Order::Undisturbed).states(), &self.player.check.ignored);
        raced.changes.is_empty()
            && raced.verify_fault.is_none()
            && late::has_met_a_delete(raced)
            && differences(&sound, &raced.state, ignored).is_empty()
    }

    /// Those from the right state that remain after the confirming runs.
    pub(super) async fn differences(
        &mut self,
        disturbance: &Disturbance<'_>,
        raced: &Played,
    ) -> Result<Vec<Difference>, Failure> {
        let orders: &[_] = match disturbance.right {
            Right::Undisturbed => &[Order::Undisturbed],
            Right::EitherOrder | Right::EitherOrderOfField => &[Order::First, Order::Last],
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
        for &order in self.orders_that_show_it() {
            if disturbance.right != Right::Undisturbed
                || raced.changes.is_empty()
                || found.is_empty()
            {
                break;
            }
            let serial = &self.at_least(2, order, disturbance).await?[0];
            if !serial.changes.is_empty() && serial.has_succeeded() {
                let states = self.baseline(order).states();
                let also = differences(&states, &raced.state, &self.player.check.ignored);
                found.retain(|it| also.iter().any(|also| also.path == it.path));
            }
        }
        Ok(found)
    }

    /// Holds a reconciler's differences against what the runs did on their way.
    pub(super) fn reconsider(
        &self,
        disturbance: &Disturbance<'_>,
        raced: &Played,
        found: &mut Vec<Difference>,
    ) {
        let sound = &self.baseline(Order::Undisturbed).runs;
        let Some((first, history)) = sound[0].history.as_ref().zip(raced.history.as_ref()) else {
            return;
        };
        found.retain(|it| !is_missed_moment(it, first, history));
        if matches!(disturbance.action, Action::Fault(_) | Action::Resend) {
            let mut more = renewals(sound, raced, &self.player.check.ignored);
            more.retain(|it| !found.iter().any(|known| known.overlaps(it)));
            found.extend(more);
        }
    }

    /// For a reconciler whose object has gone. If the rival deleted that, the work may have stopped
    /// halfway in the objects that a delete leaves alone.
    fn unexplained_when_gone(
        &self,
        disturbance: &Disturbance<'_>,
        raced: &Played,
    ) -> Vec<Difference> {
        let each = [Order::Last, Order::First].map(|order| self.against(order, disturbance, raced));
        let mut found = unexplained(each.into_iter());
        let (undisturbed, last) =
            (self.baseline(Order::Undisturbed), &self.baseline(Order::Last).runs[0]);
        if !found.is_empty() && !undisturbed.runs[0].ends_gone() {
            let cleaned =
                differences(&undisturbed.states(), &last.state, &self.player.check.ignored);
            found.retain(|it| {
                it.is_extra_object() || cleaned.iter().any(|other| other.path[0] == it.path[0])
            });
        }
        found
    }

    fn unexplained(
        &self,
        disturbance: &Disturbance<'_>,
        orders: &[Order],
        raced: &Played,
    ) -> Vec<Difference> {
        if let Action::Run(_) = disturbance.action {
            if raced.ends_gone() {
                return self.unexplained_when_gone(disturbance, raced);
            }
            let first = self.against(Order::First, disturbance, raced);
            let ignored = &self.player.check.ignored;
            return late::unexplained(first, self.baseline(Order::Last), raced, ignored);
        }
        let played = orders.iter().filter(|&&order| !self.baseline(order).runs.is_empty());
        unexplained(played.map(|&order| self.against(order, disturbance, raced)))
    }

    fn against(
        &self,
        order: Order,
        disturbance: &Disturbance<'_>,
        raced: &Played,
    ) -> Vec<Difference> {
        let edit = match &disturbance.action {
            Action::Edit(edit) => Some(edit).zip(raced.changes.first()),
            Action::Run(_) | Action::Resend | Action::Fault(_) => None,
        };
        let mut right = self.baseline(order).states();
        if let Some((edit, change)) = edit.filter(|_| order == Order::Undisturbed) {
            right = right.into_iter().map(|it| edit.made_last(it, change, &raced.state)).collect();
        }
        let mut found = differences(&right, &raced.state, &self.player.check.ignored);
        if let Some((edit, change)) =
            edit.filter(|_| disturbance.right == Right::EitherOrderOfField)
        {
            let field = field::before_list(&change.after, &edit.field);
            found.retain(|it| it.is_in(&change.path.id, &raced.state.namespace, field));
        }

        found
    }
}
