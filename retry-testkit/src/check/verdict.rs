//! Which runs a check takes, and what each must leave.

use super::Check;
use super::actor::Step;
use super::compare::{Difference, differences};
use super::diagnose;
use super::failure::{Failure, FailureKind};
use super::log::{Exchange, Who};
use super::play::{Plan, Played, Rival, Write, play};
use super::report::{Race, Report};
use super::state::State;

const MOST_SOUND_REQUESTS: usize = 2000;

/// How many more sound runs must agree on a value before a raced run is failed for it. They come
/// after that run, so a value that follows the clock shows as noise.
const CONFIRMING_RUNS: usize = 3;

struct Judge<'a, 'b, C> {
    check: &'a mut Check<'b, C>,
    call: &'a mut dyn Step<C>,
    /// Each sound run has a seed of its own, so that versions, UIDs and generated names differ.
    seed: u64,
}

/// What the runs of one sound plan left.
struct Baseline {
    plan: Plan,
    states: Vec<State>,
}

pub(super) async fn judge<C>(
    check: &mut Check<'_, C>,
    call: &mut dyn Step<C>,
) -> Result<Report, Failure> {
    let users = (0..check.rivals.len()).map(Rival::Users);
    let lost = check.loses_replies.then_some(Rival::LostReply);
    let rivals: Vec<_> = [Rival::Annotation].into_iter().chain(users).chain(lost).collect();
    let mut judge = Judge { check, call, seed: 0 };

    let (first, second) = (judge.undisturbed().await?, judge.undisturbed().await?);
    let most_raced = 200 + 10 * first.log.len();
    let writes = writes(&first.log, &second.log);
    let mut report = Report::new(writes.iter().map(|(exchange, _)| exchange.aim.clone()));
    let mut undisturbed =
        [Baseline { plan: Plan::Undisturbed, states: vec![first.state.clone(), second.state] }];

    for rival in rivals.into_iter().filter(|_| !writes.is_empty()) {
        let (mut serial, rivals_requests) = judge.serial(rival).await?;
        let baselines = if serial.is_empty() { &mut undisturbed[..] } else { &mut serial[..] };
        for (index, (exchange, write)) in writes.iter().enumerate() {
            if rival == Rival::Annotation && [201, 404].contains(&exchange.code) {
                continue;
            }
            let plan = Plan::Race(rival, write.clone());
            let raced =
                play(judge.check, judge.call, &plan, 0, most_raced + 10 * rivals_requests).await?;
            judge.examine(rival, index, &raced, baselines).await?;
            report.add(index, Race::of(rival, &raced.log));
        }
    }
    if report.is_empty() {
        return Err(diagnose::nothing_to_check(&first.log));
    }
    Ok(report)
}

/// Each write of the first run, and how to find it in a later one.
fn writes<'a>(first: &'a [Exchange], second: &[Exchange]) -> Vec<(&'a Exchange, Write)> {
    let writes: Vec<_> = first.iter().filter(|it| it.is_calls_write()).collect();
    let found = writes.iter().enumerate().map(|(index, &exchange)| {
        let aim = &exchange.aim;
        let nth = writes[..index].iter().filter(|it| it.aim == *aim).count();
        let is_stable = second.iter().any(|it| it.is_calls_write() && it.aim == *aim);
        (
            exchange,
            if is_stable {
                Write { aim: Some(aim.clone()), nth }
            } else {
                Write { aim: None, nth: index }
            },
        )
    });
    found.collect()
}

impl<C> Judge<'_, '_, C> {
    async fn sound(&mut self, plan: &Plan) -> Result<Played, Failure> {
        self.seed += 1;
        play(self.check, self.call, plan, self.seed, MOST_SOUND_REQUESTS).await
    }

    async fn undisturbed(&mut self) -> Result<Played, Failure> {
        let played = self.sound(&Plan::Undisturbed).await?;
        diagnose::undisturbed(&played).map_or(Ok(played), Err)
    }

    /// For a rival of the user's: the two orders, and how many requests the rival makes.
    async fn serial(&mut self, rival: Rival) -> Result<(Vec<Baseline>, usize), Failure> {
        let Rival::Users(index) = rival else { return Ok((Vec::new(), 0)) };
        let (mut baselines, mut runs) = (Vec::new(), Vec::new());
        for plan in [Plan::RivalFirst(index), Plan::RivalLast(index)] {
            let twins = [self.sound(&plan).await?, self.sound(&plan).await?];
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

    async fn examine(
        &mut self,
        rival: Rival,
        index: usize,
        raced: &Played,
        baselines: &mut [Baseline],
    ) -> Result<(), Failure> {
        if raced.call != Some(Ok(())) {
            return Err(diagnose::not_retried(rival, index, raced));
        }
        if !raced.log.iter().any(|it| it.is_raced) {
            return Ok(());
        }
        let mut found = self.unexplained(baselines, raced);
        for _ in 0..CONFIRMING_RUNS {
            if found.is_empty() {
                return Ok(());
            }
            for Baseline { plan, states } in &mut *baselines {
                states.push(self.sound(plan).await?.state);
            }
            found = self.unexplained(baselines, raced);
        }

        // The call may mean to replace the annotations, or may read them.
        if let Some(mark) = raced.mark.as_ref().filter(|_| !found.is_empty()) {
            let plan = Plan::AnnotationFirst(mark.path.clone());
            let [one, other] = [self.sound(&plan).await?, self.sound(&plan).await?];
            if one.mark.is_some() && one.call == Some(Ok(())) {
                let also =
                    differences(&[one.state, other.state], &raced.state, &self.check.ignored);
                found.retain(|it| also.iter().any(|also| also.path == it.path));
            }
        }
        if found.is_empty() {
            Ok(())
        } else {
            Err(diagnose::wrong_state(rival, index, raced, &found))
        }
    }

    /// The differences from the first baseline, in the objects that match none.
    fn unexplained(&self, baselines: &[Baseline], raced: &Played) -> Vec<Difference> {
        let each = baselines.iter().map(|baseline| {
            let mark = |state: &State| match &raced.mark {
                Some(mark) => state.clone().marked(mark, &raced.state),
                None => state.clone(),
            };
            let sound: Vec<_> = baseline.states.iter().map(mark).collect();
            differences(&sound, &raced.state, &self.check.ignored)
        });
        let in_both = |mut first: Vec<Difference>, other: Vec<Difference>| {
            first.retain(|it| other.iter().any(|other| other.path[0] == it.path[0]));
            first
        };
        each.reduce(in_both).unwrap_or_default()
    }
}
