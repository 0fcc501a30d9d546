//! `reconcile`: lets a reconciler settle undisturbed, sees that it stays settled, and then plays it
//! under each disturbance.

mod clock;
mod closures;
mod controller;
mod coverage;
mod faults;
mod history;
mod journal;
mod leeway;
mod renewal;
mod revision;
mod size;

use std::time::Instant;

use super::baseline::Baseline;
use super::disturbance::{self, Part};
use super::failure::Failure;
use super::log::{Exchange, Who, is_event};
use super::plan::{Idling, Plan};
use super::play::Player;
use super::played::Played;
use super::report::Report;
use super::script::Script;
use super::{diagnose, verdict};
pub(super) use closures::{Cache, Pass, Read};
pub(super) use controller::{Controller, Reconciler};
pub(super) use coverage::Coverage;
pub(super) use history::{Ending, History, IDLE_PASSES, MOST_PASSES, View};
pub(super) use journal::Journal;
pub(super) use leeway::{forget_history, forgive, is_missed_moment};
pub(super) use renewal::{NEW, OLD, renewals};
pub(super) use revision::{Novelty, Revision};

/// The player's first role is the pass, and the rest have these `parts`.
pub(super) async fn judge<C>(mut player: Player<'_, C>, parts: &[Part]) -> Result<Report, Failure> {
    let first = settled(&mut player, None).await?;
    diagnose::verified_undisturbed(&first)?;
    let requests = first.requests(Who::Call).count();
    if requests == 0 {
        return Err(diagnose::no_request(&first));
    }
    let start = Instant::now();
    let second = settled(&mut player, None).await?;
    let time = start.elapsed();
    diagnose::verified_undisturbed(&second)?;
    size::check_all(requests, requests, time)?;

    let (script, history) = (Script::of(&first, &second), history(&first));
    let (loses_replies, ignored) = (player.check.loses_replies, &player.check.ignored);
    let all = faults::all(&script, &history.journal, parts, loses_replies, ignored);
    size::check_all(all.iter().map(|it| it.cues.len()).sum(), requests, time)?;

    let mut report = Report::new(ignored);
    report.add_passes(&first, history);
    for write in &script.writes {
        for (rival, why) in disturbance::left_out(&script, write, ignored) {
            report.add_unraced(rival, &write.exchange.aim.to_string(), why);
        }
    }
    if history.ending == Ending::Settled {
        stays_settled(&mut player, &mut report).await?;
    }
    let baseline = Baseline { plan: Plan::new(0, None), runs: vec![first.clone(), second] };
    Ok(verdict::race_all(player, report, baseline, &script, all).await?.0)
}

/// One pass that changes nothing may be luck, with an order or with the clock.
async fn stays_settled<C>(player: &mut Player<'_, C>, report: &mut Report) -> Result<(), Failure> {
    let run = settled(player, Some(Idling::AtOnce)).await?;
    let History { passes, journal, settled: at, .. } = history(&run);
    let mut later = journal.since(at.unwrap_or_default() + 1).iter();
    let ignored = &player.check.ignored;
    if let Some(late) =
        later.find(|it| it.pass < passes.len() && it.heeded(ignored).next().is_some())
    {
        report.add_late_change(&late.label);
    }
    // Waiting for the clock is slow, so that is only for a pass that sent a time it hadn't read.
    let sends_now = |it: &Exchange| {
        it.is_calls_write() && !it.id().is_some_and(is_event) && clock::has_new_time(it)
    };
    if run.log.iter().filter(|it| it.pass == passes.len()).any(sends_now) {
        settled(player, Some(Idling::InTheNextSecond)).await?;
    }
    Ok(())
}

async fn settled<C>(player: &mut Player<'_, C>, idling: Option<Idling>) -> Result<Played, Failure> {
    let run = player.sound(&Plan { idling, ..Plan::new(0, None) }).await?;
    if run.has_succeeded() {
        Ok(run)
    } else {
        Err(diagnose::unsettled(None, &run, history(&run), &player.check.ignored))
    }
}

fn history(run: &Played) -> &History {
    run.history.as_ref().expect("a reconciler's run has one")
}
