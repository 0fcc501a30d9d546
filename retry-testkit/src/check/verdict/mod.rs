//! Plays a call or a reconciler under each disturbance, and holds what it leaves against what it must.

mod late;
mod orders;
mod right;

use std::collections::VecDeque;

use super::baseline::Baseline;
use super::diagnose::{self, Wrong};
use super::disturbance::{self, Disturbance, Part, Right};
use super::failure::Failure;
use super::log::Who;
use super::plan::{Action, Place, Plan};
use super::play::Player;
use super::played::Played;
use super::report::Report;
use super::script::{Cue, Script};
use orders::Order;

struct Judge<'a, C> {
    player: Player<'a, C>,
    report: Report,
    /// For each [`Order`]. The last two are those of the present disturbance.
    baselines: Vec<Baseline>,
}

/// The player's first role is the call, and the rest have these `parts`.
pub(super) async fn judge<C>(mut player: Player<'_, C>, parts: &[Part]) -> Result<Report, Failure> {
    let plan = Plan::new(0, None);
    let first = diagnose::undisturbed(player.sound(&plan).await?)?;
    let second = diagnose::undisturbed(player.sound(&plan).await?)?;
    let script = Script::of(&first, &second);
    if script.writes.is_empty() {
        return Err(diagnose::nothing_to_check(&first.log));
    }
    let all = disturbance::all(&script, parts, player.check.loses_replies, &player.check.ignored);
    let mut report = Report::new(&player.check.ignored);
    for write in &script.writes {
        report.add_write(write.to_string(), write);
        for (rival, why) in disturbance::left_out(&script, write, &player.check.ignored) {
            report.add_unraced(rival, &write.to_string(), why);
        }
    }
    let baseline = Baseline { plan, runs: vec![first.clone(), second] };
    let (report, has_raced) = race_all(player, report, baseline, &script, all).await?;
    if has_raced { Ok(report) } else { Err(diagnose::nothing_to_check(&first.log)) }
}

/// Plays each disturbance at each of its places. Also says whether any rival wrote before a write.
pub(super) async fn race_all<C>(
    player: Player<'_, C>,
    report: Report,
    undisturbed: Baseline,
    script: &Script<'_>,
    all: Vec<Disturbance<'_>>,
) -> Result<(Report, bool), Failure> {
    let mut judge = Judge { player, report, baselines: vec![undisturbed] };
    let (mut has_raced, mut queue) = (false, VecDeque::from(all));
    while let Some(mut disturbance) = queue.pop_front() {
        judge.prepare(&disturbance).await?;
        for cue in disturbance.cues.clone() {
            let Some(raced) = judge.race(&disturbance, cue).await? else {
                queue.extend(disturbance.otherwise.take().map(|it| *it));
                continue;
            };
            let mut rivals = raced.requests(Who::Rival).chain(raced.requests(Who::Lost));
            has_raced |=
                cue.spot.is_write && raced.raced().is_some() && rivals.any(|it| it.aim.is_write);
            queue.extend(disturbance.brought_out(script, cue, &raced, &judge.player.check.ignored));
        }
        for baseline in judge.baselines.drain(1..) {
            judge.report.add_noise(&baseline.states(), &judge.player.check.ignored);
        }
    }
    judge.report.add_noise(&judge.baselines[0].states(), &judge.player.check.ignored);
    Ok((judge.report, has_raced))
}

fn plan(place: Place, disturbance: &Disturbance<'_>) -> Plan {
    Plan::new(0, Some((place, disturbance.action.clone())))
}

impl<C> Judge<'_, C> {
    /// `None` if the race doesn't count.
    async fn race(
        &mut self,
        disturbance: &Disturbance<'_>,
        cue: &Cue<'_>,
    ) -> Result<Option<Played>, Failure> {
        let rivals = self.serial_runs().map(|run| run.requests(Who::Rival).count());
        let usual = self.baselines[0].runs[0].log.len() + rivals.max().unwrap_or_default();
        let at = |spot| plan(Place::Before(spot), disturbance);
        let mut raced = self.player.raced(&at(cue.spot.clone()), usual).await?;
        // A name that follows the clock may have been the same in both undisturbed runs.
        if raced.raced().is_none()
            && cue.spot.aim.is_some()
            && matches!(disturbance.action, Action::Fault(_))
        {
            raced = self.player.raced(&at(cue.by_position()), usual).await?;
        }

        if let Some(why) = self.examine(disturbance, cue, &raced).await? {
            self.report.add_unraced(&disturbance.name, &cue.to_string(), why);
            return Ok(None);
        }
        self.report.add_race(&cue.to_string(), &disturbance.name, &disturbance.action, &raced);
        self.report.add_excused(&disturbance.name, &self.excused(&raced));
        Ok(Some(raced))
    }

    /// `Some` says why the race doesn't count.
    async fn examine(
        &mut self,
        disturbance: &Disturbance<'_>,
        cue: &Cue<'_>,
        raced: &Played,
    ) -> Result<Option<&'static str>, Failure> {
        const FAILS_ANYWAY: &str = "the call also fails when that comes first";
        let story = disturbance.told_at(cue, &raced.log);
        if let Some(object) = &raced.refused_edit {
            if disturbance.is_invented {
                return Ok(Some("the server refuses it"));
            }
            let why = format!("the server refused {} of {object} by the kit", disturbance.name);
            return Err(Failure::undisturbed(why).with_requests(&raced.log));
        }
        if let Some(history) = raced.history.as_ref().filter(|_| !raced.has_succeeded()) {
            if disturbance.is_invented && self.fails_after(disturbance).await? {
                return Ok(Some(FAILS_ANYWAY));
            }
            return Err(diagnose::unsettled(
                Some(&story),
                raced,
                history,
                &self.player.check.ignored,
            ));
        }
        if raced.has_reported_a_lost_reply() {
            // A call that stops there leaves its work half done, through no fault of its own.
            if raced.has_written_since_the_race() && raced.verify_fault.is_some() {
                return Err(diagnose::wrong_state(
                    &story,
                    raced,
                    &Wrong::of(raced, Vec::new(), false),
                ));
            }
            return Ok(None);
        }
        if !raced.has_succeeded() {
            let fails_anyway = self.fails_after(disturbance).await?;
            // Nothing can refuse a read, so the call has only met what the rival left.
            if fails_anyway && (disturbance.is_invented || !cue.spot.is_write) {
                return Ok(Some(FAILS_ANYWAY));
            }
            if disturbance.is_invented && diagnose::is_kubes_finalizer(raced) {
                return Ok(Some("kube's `finalizer()` leaves that race to the controller"));
            }
            if disturbance.right == Right::EitherOrderOfField && diagnose::is_unreadable(raced) {
                return Ok(Some("the call fails once it has read that"));
            }
            return Err(diagnose::not_retried(&story, raced, fails_anyway));
        }
        if raced.raced().is_none() {
            return Ok(None);
        }
        let mut wrong = match self.erased(disturbance, raced) {
            erased if erased.is_empty() => {
                let mut fields = self.differences(disturbance, raced).await?;
                self.reconsider(disturbance, raced, &mut fields);
                Wrong::of(raced, fields, false)
            }
            erased => Wrong::of(raced, erased, true),
        };
        if wrong.verify.is_some() && self.upsets_verify(disturbance).await? {
            wrong.verify = None;
            self.report.add_unverified(&disturbance.name);
        }
        if wrong.verify.is_some() && matches!(disturbance.action, Action::Edit(_)) {
            // This fails by itself if `verify` can't bear the edit even after the call.
            self.at_least(1, Order::Last, disturbance).await?;
        }
        if wrong.is_empty() {
            Ok(None)
        } else if disturbance.is_invented && self.fails_after(disturbance).await? {
            Ok(Some(FAILS_ANYWAY))
        } else if self.fell_in_a_gap(raced) {
            Ok(Some("it changed nothing, since the call had deleted its object"))
        } else {
            Err(diagnose::wrong_state(&story, raced, &wrong))
        }
    }
}
