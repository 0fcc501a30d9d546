//! How a raced run differs from the right state.

use super::{Judge, halfway, late};
use crate::compare::{Difference, differences, lost, varying};
use crate::faults::{Expected, Fault, Trigger};
use crate::field;
use crate::oracle::baseline::{CONFIRMING_RUNS, FINAL_RUNS, RUNS_FOR_CHANCE, unexplained};
use crate::oracle::finding::Finding;
use crate::oracle::subject::{Order, Subject};
use crate::trace::{Action, Ending, State, Trace};

/// Those whose states are right after the fault.
fn right_orders(fault: &Fault<'_>) -> &'static [Order] {
    match fault.expected {
        Expected::Undisturbed => &[Order::Undisturbed],
        Expected::EitherOrder | Expected::EitherOrderOfField => &[Order::First, Order::Last],
        Expected::Any => &[],
    }
}

impl<S: Subject> Judge<'_, S> {
    /// What had to stay of the rival's changes, and didn't.
    pub(super) fn erased(&self, fault: &Fault<'_>, run: &Trace) -> Vec<Difference> {
        // A later step may take the change back.
        if !fault.must_stay || run.step() != fault.step() {
            return Vec::new();
        }
        let lost = lost(&run.changes, &run.state, self.rules).into_iter();
        lost.filter(|it| !it.0.went_with_object(&run.state)).map(|it| it.1).collect()
    }

    /// The rival's changes of which nothing is left: the field ends as it does undisturbed.
    pub(super) fn excused(&self, fault: &Fault<'_>, raced: &Trace) -> Vec<Difference> {
        let rules = self.rules;
        let mut all = lost(&raced.changes, &raced.state, rules);
        // It is no news that a delete takes the kit's own edit with it, or ends a reconciler's object.
        if fault.rival().is_none() || raced.ending == Ending::Gone {
            all.retain(|it| !it.0.went_with_object(&raced.state));
        }
        let mut lost: Vec<_> = all.into_iter().map(|it| it.1).collect();
        if !lost.is_empty() {
            let sound = self.baselines[0].states(raced.step());
            let (traces, noise) =
                (differences(&sound, &raced.state, rules), varying(&sound, rules));
            lost.retain(|it| !traces.iter().any(|trace| trace.overlaps(it)));
            lost.retain(|it| !noise.iter().any(|noise| it.path.starts_with(&noise.path)));
        }
        lost
    }

    /// Whether the rival came between the call's delete of an object and its create, and so had
    /// nothing to change.
    pub(super) fn fell_in_a_gap(&self, raced: &Trace) -> bool {
        let (sound, rules) = (self.baseline(Order::Undisturbed).states(raced.step()), self.rules);
        raced.changes.is_empty()
            && raced.failed_verify.is_none()
            && late::has_met_a_delete(raced)
            && differences(&sound, &raced.state, rules).is_empty()
    }

    pub(super) async fn differences(
        &mut self,
        fault: &Fault<'_>,
        raced: &Trace,
    ) -> Result<Vec<Difference>, Finding> {
        let mut found = self.confirmed(fault, raced).await?;
        let sound = self.baseline(Order::Undisturbed).at(raced.step());
        found.retain(|difference| !self.rules.excuses_by(difference, sound[0], raced));
        let mut hidden = self.subject.hidden_differences(fault, &sound, raced);
        hidden.retain(|difference| !found.iter().any(|known| known.overlaps(difference)));
        found.extend(hidden);
        Ok(found)
    }

    /// Plays more sound runs, in which a value that chance decides will show as noise.
    pub(super) async fn rule_out_chance(
        &mut self,
        fault: &Fault<'_>,
        trigger: &Trigger<'_>,
        raced: &Trace,
    ) -> Result<(), Finding> {
        let orders = right_orders(fault);
        for &order in orders {
            self.at_least(FINAL_RUNS, order, fault).await?;
        }
        let mut is_steady = true;
        for _ in 0..3 {
            let again = self.race(fault, trigger).await?;
            is_steady &= again
                .at(raced.step())
                .is_some_and(|it| !self.unexplained(fault, orders, it).is_empty());
        }
        for runs in (FINAL_RUNS..=RUNS_FOR_CHANCE).step_by(FINAL_RUNS) {
            if is_steady || self.unexplained(fault, orders, raced).is_empty() {
                break;
            }
            for &order in orders {
                self.at_least(runs, order, fault).await?;
            }
        }
        Ok(())
    }

    /// Those from the right state that remain after the confirming runs.
    async fn confirmed(
        &mut self,
        fault: &Fault<'_>,
        raced: &Trace,
    ) -> Result<Vec<Difference>, Finding> {
        let orders @ [first, ..] = right_orders(fault) else { return Ok(Vec::new()) };
        let played = self.at_least(1, *first, fault).await?.len();
        let rounds = CONFIRMING_RUNS + if played == 1 { 2 } else { 0 };
        let mut found = self.unexplained(fault, orders, raced);
        for &order in orders.iter().cycle().take(rounds * orders.len()) {
            if found.is_empty() {
                return Ok(found);
            }
            self.play_again(order, fault).await?;
            found = self.unexplained(fault, orders, raced);
        }

        // The call may mean to replace the annotations, or may read them.
        for &order in S::ORDERS_THAT_SHOW_A_CHANGE {
            if fault.expected != Expected::Undisturbed
                || raced.changes.is_empty()
                || found.is_empty()
            {
                break;
            }
            let serial = self.at_least(2, order, fault).await?[0].at(raced.step());
            if serial.is_some_and(|it| !it.changes.is_empty() && it.has_succeeded()) {
                let states = self.baseline(order).states(raced.step());
                let also = differences(&states, &raced.state, self.rules);
                found.retain(|it| also.iter().any(|also| also.path == it.path));
            }
        }
        Ok(found)
    }

    /// Whether `run`, which is a part of `whole`, ends with a `then` that failed for what a rival had done.
    pub(super) fn is_excused_step(&self, whole: &Trace, run: &Trace) -> bool {
        let has_no_object =
            || whole.at(run.step() - 1).is_some_and(|it| self.has_lost_its_object(it));
        run.failed_step().is_some()
            && run.rival.is_some()
            && (run.has_stumbled_on_a_rival() || has_no_object())
    }

    /// Whether the run's `verify` failed for lack of a step that was skipped. It then fails as well
    /// when the rival comes first, which leaves the subject the least to do wrong.
    pub(super) fn is_excused_verify(&self, run: &Trace) -> bool {
        let first = self.baseline(Order::First).runs.first().unwrap_or(run);
        [run, first].iter().all(|it| it.has_skipped_a_step() && it.failed_verify.is_some())
            && run.verified == first.verified
    }

    /// Whether its object has gone, though it stays in the undisturbed run.
    pub(super) fn has_lost_its_object(&self, raced: &Trace) -> bool {
        let undisturbed = self.baseline(Order::Undisturbed).at(raced.step());
        raced.ending == Ending::Gone
            && (undisturbed[0].ending != Ending::Gone || raced.life.gone > undisturbed[0].life.gone)
    }

    /// For a reconciler whose object has gone. If the rival deleted that, the work may have stopped
    /// halfway in the objects that a delete leaves alone.
    fn unexplained_when_gone(&self, fault: &Fault<'_>, raced: &Trace) -> Vec<Difference> {
        let each =
            [Order::Last, Order::First].into_iter().map(|order| self.against(order, fault, raced));
        let mut found = unexplained(each);
        let [undisturbed, last] = [Order::Undisturbed, Order::Last].map(|it| self.baseline(it));
        if !found.is_empty() && self.has_lost_its_object(raced) {
            let step = raced.step();
            let cleaned = differences(&undisturbed.states(step), last.states(step)[0], self.rules);
            found.retain(|it| {
                it.is_extra_object() || cleaned.iter().any(|other| other.path[0] == it.path[0])
            });
        }
        found
    }

    fn unexplained(&self, fault: &Fault<'_>, orders: &[Order], raced: &Trace) -> Vec<Difference> {
        if let Action::Rival(_) = fault.action {
            // The serial orders may not have settled that far.
            if orders.iter().any(|&order| self.baseline(order).at(raced.step()).is_empty()) {
                return Vec::new();
            }
            if raced.ending == Ending::Gone {
                return self.unexplained_when_gone(fault, raced);
            }
            let first = self.against(Order::First, fault, raced);
            let last = self.baseline(Order::Last).at(raced.step());
            let mut found = late::unexplained(first, &last, raced, self.rules);
            if raced.ending == Ending::Settled && !found.is_empty() {
                let sound =
                    [Order::Undisturbed, Order::First, Order::Last].map(|it| self.baseline(it));
                halfway::excuse(&mut found, sound, raced, self.rules);
            }
            return found;
        }
        let played =
            orders.iter().filter(|&&order| !self.baseline(order).at(raced.step()).is_empty());
        unexplained(played.map(|&order| self.against(order, fault, raced)))
    }

    fn against(&self, order: Order, fault: &Fault<'_>, raced: &Trace) -> Vec<Difference> {
        let edit = match &fault.action {
            Action::Edit(edit) => Some(edit).zip(raced.changes.first()),
            Action::Rival(_) | Action::Intercept(_) | Action::HoldWatch | Action::Outage => None,
        };
        let sound = self.baseline(order).states(raced.step());
        let mut found = match edit {
            Some((edit, change)) if order == Order::Undisturbed => {
                let edited = |state: &State| edit.made_last(state.clone(), change, &raced.state);
                let sound: Vec<_> = sound.into_iter().map(edited).collect();
                differences(&sound.iter().collect::<Vec<_>>(), &raced.state, self.rules)
            }
            Some(_) | None => differences(&sound, &raced.state, self.rules),
        };
        if let (Some((edit, change)), Expected::EitherOrderOfField) = (edit, fault.expected) {
            let field = field::before_list(&change.after, &edit.field);
            found.retain(|it| it.is_in(&change.path.id, &raced.state.namespace, field));
        }
        found
    }
}
