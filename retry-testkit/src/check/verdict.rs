//! Runs a call under each disturbance, and holds what it leaves against what it must.

use super::compare::{Difference, differences};
use super::diagnose;
use super::disturbance::{self, Disturbance, Right};
use super::failure::{Failure, FailureKind};
use super::log::Who;
use super::plan::{Action, Place, Plan};
use super::play::{Played, Player};
use super::report::{Race, Report};
use super::script::Script;
use super::state::State;

/// How many more sound runs must agree on a value before a raced run is failed for it. They come
/// after that run, so a value that follows the clock shows as noise.
const CONFIRMING_RUNS: usize = 3;

const UNDISTURBED: Plan = Plan { call: 0, disturbance: None };

/// What the runs of one sound plan left.
struct Baseline {
    plan: Plan,
    states: Vec<State>,
}

struct Judge<'a, C>(Player<'a, C>);

/// The player's first role is the call, and `rivals` more follow.
pub(super) async fn judge<C>(player: Player<'_, C>, rivals: usize) -> Result<Report, Failure> {
    let mut judge = Judge(player);
    let (first, second) = (judge.undisturbed().await?, judge.undisturbed().await?);
    let script = Script::of(&first, &second);
    if script.writes.is_empty() {
        return Err(diagnose::nothing_to_check(&first.log));
    }
    let mut report = Report::new(script.writes.iter().map(|it| it.exchange.aim.clone()));
    let mut undisturbed =
        [Baseline { plan: UNDISTURBED, states: vec![first.state.clone(), second.state] }];

    for disturbance in disturbance::all(&script, 1..=rivals, judge.0.check.loses_replies) {
        let (mut serial, rivals_requests) = match disturbance.right {
            Right::Undisturbed => (Vec::new(), 0),
            Right::EitherOrder => judge.serial(&disturbance).await?,
        };
        let baselines = if serial.is_empty() { &mut undisturbed[..] } else { &mut serial[..] };
        for cue in &disturbance.cues {
            let plan = plan(Place::Before(cue.spot.clone()), &disturbance);
            let raced = judge.0.raced(&plan, first.log.len() + rivals_requests).await?;
            let story = disturbance.told_at(cue, &raced.log);
            if raced.call != Some(Ok(())) {
                return Err(diagnose::not_retried(&story, &raced));
            }
            let found = judge.wrongs(&disturbance, &raced, baselines).await?;
            if !found.is_empty() {
                return Err(diagnose::wrong_state(&story, &raced, &found));
            }
            report.add(cue.index, Race::of(&disturbance, &raced.log));
        }
    }
    if report.is_empty() {
        return Err(diagnose::nothing_to_check(&first.log));
    }
    Ok(report)
}

fn plan(place: Place, disturbance: &Disturbance<'_>) -> Plan {
    Plan { disturbance: Some((place, disturbance.action.clone())), ..UNDISTURBED }
}

impl<C> Judge<'_, C> {
    async fn undisturbed(&mut self) -> Result<Played, Failure> {
        let played = self.0.sound(&UNDISTURBED).await?;
        diagnose::undisturbed(&played).map_or(Ok(played), Err)
    }

    /// The two orders, and how many requests the rival makes.
    async fn serial(
        &mut self,
        disturbance: &Disturbance<'_>,
    ) -> Result<(Vec<Baseline>, usize), Failure> {
        let (mut baselines, mut runs) = (Vec::new(), Vec::new());
        for plan in [Place::First, Place::Last].map(|place| plan(place, disturbance)) {
            let twins = [self.0.sound(&plan).await?, self.0.sound(&plan).await?];
            baselines
                .push(Baseline { plan, states: twins.iter().map(|it| it.state.clone()).collect() });
            runs.extend(twins);
        }
        // It may fail in one order, as a create does. In both, it is no rival at all.
        if !runs.iter().any(|run| run.rival == Some(Ok(()))) {
            let why = match &runs[0].rival {
                Some(Err(error)) => {
                    format!("the rival fails both before and after the call:\n  {error}")
                }
                _ => "the rival never ended".to_owned(),
            };
            return Err(Failure::new(FailureKind::Undisturbed, why).with_requests(&runs[0].log));
        }
        let requests =
            runs.iter().map(|run| run.log.iter().filter(|it| it.who == Who::Rival).count());
        Ok((baselines, requests.max().unwrap_or_default()))
    }

    async fn wrongs(
        &mut self,
        disturbance: &Disturbance<'_>,
        raced: &Played,
        baselines: &mut [Baseline],
    ) -> Result<Vec<Difference>, Failure> {
        if !raced.log.iter().any(|it| it.is_raced) {
            return Ok(Vec::new());
        }
        let mut found = self.unexplained(disturbance, baselines, raced);
        for _ in 0..CONFIRMING_RUNS {
            if found.is_empty() {
                return Ok(found);
            }
            for Baseline { plan, states } in &mut *baselines {
                states.push(self.0.sound(plan).await?.state);
            }
            found = self.unexplained(disturbance, baselines, raced);
        }

        // The call may mean to replace the annotations, or may read them.
        if raced.mark.is_some() && !found.is_empty() {
            let plan = plan(Place::First, disturbance);
            let [one, other] = [self.0.sound(&plan).await?, self.0.sound(&plan).await?];
            if one.mark.is_some() && one.call == Some(Ok(())) {
                let also =
                    differences(&[one.state, other.state], &raced.state, &self.0.check.ignored);
                found.retain(|it| also.iter().any(|also| also.path == it.path));
            }
        }
        Ok(found)
    }

    /// The differences from the first baseline, in the objects that match none.
    fn unexplained(
        &self,
        disturbance: &Disturbance<'_>,
        baselines: &[Baseline],
        raced: &Played,
    ) -> Vec<Difference> {
        let each = baselines.iter().map(|baseline| {
            let mark = |state: &State| match (&disturbance.action, &raced.mark) {
                (Action::Edit(edit), Some(mark)) => state.clone().marked(edit, mark, &raced.state),
                _ => state.clone(),
            };
            let sound: Vec<_> = baseline.states.iter().map(mark).collect();
            differences(&sound, &raced.state, &self.0.check.ignored)
        });
        let in_both = |mut first: Vec<Difference>, other: Vec<Difference>| {
            first.retain(|it| other.iter().any(|other| other.path[0] == it.path[0]));
            first
        };
        each.reduce(in_both).unwrap_or_default()
    }
}
