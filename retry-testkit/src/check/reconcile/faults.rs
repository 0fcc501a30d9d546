//! Every disturbance of a reconciler: what a controller meets, and then those of `run` that apply.

use crate::check::disturbance::{self, Disturbance, Part, Right};
use crate::check::log::{Exchange, Who, is_event};
use crate::check::noise::Ignored;
use crate::check::plan::{Action, Fault};
use crate::check::script::{Cue, Script};

use super::journal::Journal;

pub(super) fn all<'a>(
    script: &'a Script<'a>,
    journal: &Journal,
    parts: &[Part],
    loses_replies: bool,
    ignored: &Ignored,
) -> Vec<Disturbance<'a>> {
    let (mut writes, mut reads) = (script.writes.iter(), script.reads.iter());
    let in_order = script.run.requests(Who::Call);
    let requests = in_order
        .filter_map(|it| if it.aim.is_write { writes.next() } else { reads.next() })
        .collect();
    let landed = || script.writes.iter().filter(|it| it.exchange.has_landed());
    let crash = "{request} landed, and the controller crashed";
    let mut all = vec![
        fault(Fault::Failure, "a failed request", "{request} failed with a 500".into(), requests),
        fault(Fault::Crash, "a crash", crash.into(), landed().collect()),
    ];

    let mut changing: Vec<_> =
        landed().filter(|write| journal.revisions.iter().any(|it| it.at == write.at())).collect();
    changing.dedup_by_key(|it| it.exchange.pass);
    all.extend(changing.into_iter().map(|write| {
        let (pass, next) = (write.exchange.pass, write.exchange.pass + 1);
        let story =
            format!("pass {next} got the same object as pass {pass}, as from a cache that lags");
        fault(Fault::Lag, "a lagging cache", story, vec![write])
    }));

    let mut echoes = Vec::new();
    all.extend(disturbance::all(script, parts, loses_replies, ignored).into_iter().filter(|it| {
        let Action::Edit(edit) = &it.action else { return true };
        let (write, is_echo) = (it.cues[0], it.right == Right::EitherOrderOfField);
        if !is_echo {
            return !write.exchange.id().is_some_and(is_event);
        }
        let echo = (&write.exchange.aim, edit.field.clone());
        let is_wanted = may_lose_values(write, &script.run.log) && !echoes.contains(&echo);
        echoes.extend(is_wanted.then_some(echo));
        is_wanted
    }));
    all
}

fn fault<'a>(fault: Fault, name: &str, story: String, cues: Vec<&'a Cue<'a>>) -> Disturbance<'a> {
    Disturbance {
        name: name.into(),
        story,
        cues,
        action: Action::Fault(fault),
        right: Right::Undisturbed,
        must_stay: false,
        is_invented: false,
        otherwise: None,
    }
}

/// Whether the kit changes the values that `write` sends back. It can't do so before the first pass
/// to an object that isn't there yet. And the values in an apply of a child are the reconciler's own.
fn may_lose_values(write: &Cue<'_>, log: &[Exchange]) -> bool {
    let is_from_setup = |it: &Exchange| it.who == Who::Setup && it.id() == write.exchange.id();
    let is_cached = write.last_showing().is_some_and(|it| it.who == Who::Read);
    log.iter().any(is_from_setup) && (write.exchange.applier.is_none() || is_cached)
}
