//! The faults of each subject, in the order in which they are tried.

use super::script::{Script, Trigger};
use super::{Expected, Fault, edits};
use crate::compare::Rules;
use crate::path::ObjectId;
use crate::trace::{Action, Answer, DELAY, Interception, Trace, Who};

pub(crate) type Catalogue = for<'a> fn(&'a Script<'a>, &Options, &Rules) -> Vec<Fault<'a>>;

/// The faults that the user has asked for.
#[derive(Default)]
pub(crate) struct Options {
    pub rivals: Vec<Part>,
    pub loses_replies: bool,
}

/// What a closure of the user's is to the subject.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Rival,
    Bystander,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rival => "rival",
            Self::Bystander => "bystander",
        }
    }
}

pub(crate) fn of_call<'a>(
    script: &'a Script<'a>,
    options: &Options,
    rules: &Rules,
) -> Vec<Fault<'a>> {
    let mut all: Vec<_> = script.writes().filter_map(|it| edits::annotation(script, it)).collect();
    all.extend(options.rivals.iter().enumerate().map(|(index, &part)| users(script, index, part)));
    all.extend(options.loses_replies.then(|| lost_reply(script)));
    all.extend(script.writes().filter_map(|write| edits::finalizer(script, write, rules)));
    all.extend(script.writes().flat_map(|write| edits::of_values_sent_back(script, write, rules)));
    all
}

/// What a controller meets, and then those of a call's faults that apply.
pub(crate) fn of_reconciler<'a>(
    script: &'a Script<'a>,
    options: &Options,
    rules: &Rules,
) -> Vec<Fault<'a>> {
    let mut all = vec![failed_request(script), crash(script)];
    all.extend(lagging_caches(script));
    all.push(false_error(script.landed()));
    all.extend(races_of_passes(script, options, rules));
    all
}

/// The same for a whole operator, whose cache and whose process are real.
pub(crate) fn of_operator<'a>(
    script: &'a Script<'a>,
    options: &Options,
    rules: &Rules,
) -> Vec<Fault<'a>> {
    // A watch that fails to start lags too, so the lag comes first and gets the blame. And for a write
    // that changes nothing, a false error is the same as a failed request.
    let changes = script.landed().filter(|write| script.run.journal.has_change_at(write.at()));
    let mut all = vec![
        lagging_watch(script),
        failed_request(script),
        false_error(changes),
        crash(script),
        outage(script),
    ];
    all.extend(races_of_passes(script, options, rules).into_iter().filter(|fault| {
        let is_of_lease =
            fault.triggers.first().and_then(|it| it.exchange.id()).is_some_and(ObjectId::is_lease);
        !(is_of_lease && matches!(fault.action, Action::Edit(_)))
    }));
    all
}

/// Those of a call's faults that apply to code that runs many times.
fn races_of_passes<'a>(script: &'a Script<'a>, options: &Options, rules: &Rules) -> Vec<Fault<'a>> {
    let (mut all, mut changed) = (of_call(script, options, rules), Vec::new());
    all.retain(|fault| {
        let Action::Edit(edit) = &fault.action else { return true };
        let write = fault.triggers[0];
        if fault.expected != Expected::EitherOrderOfField {
            return !write.exchange.is_of_event();
        }
        // Most passes send the same, so a value is changed once for each route.
        let value = (&write.exchange.route, edit.field.clone());
        let is_wanted = may_lose_values(script, write) && !changed.contains(&value);
        changed.extend(is_wanted.then_some(value));
        is_wanted
    });
    all
}

fn failed_request<'a>(script: &'a Script<'a>) -> Fault<'a> {
    let action = Action::Intercept(Interception { lands_unseen: false, answer: Answer::Error });
    Fault::new("a failed request", "{request} failed with a 500", action, &script.requests)
}

fn false_error<'a>(writes: impl Iterator<Item = &'a Trigger<'a>>) -> Fault<'a> {
    let action = Action::Intercept(Interception { lands_unseen: true, answer: Answer::Error });
    let story = "{request} landed, but its reply was a 500";
    Fault::new("a write that landed and got an error", story, action, writes)
}

fn crash<'a>(script: &'a Script<'a>) -> Fault<'a> {
    let action = Action::Intercept(Interception { lands_unseen: false, answer: Answer::Crash });
    Fault::new("a crash", "{request} landed, and the controller crashed", action, script.landed())
}

fn lost_reply<'a>(script: &'a Script<'a>) -> Fault<'a> {
    let action = Action::Intercept(Interception { lands_unseen: true, answer: Answer::Resend });
    let story = "{request} landed, its reply was lost and it was sent again";
    Fault::new("a lost reply", story, action, script.writes())
}

/// One for each pass that changed something.
fn lagging_caches<'a>(script: &'a Script<'a>) -> impl Iterator<Item = Fault<'a>> {
    let mut changing: Vec<_> =
        script.landed().filter(|write| script.run.journal.has_change_at(write.at())).collect();
    changing.dedup_by_key(|write| write.exchange.pass);
    changing.into_iter().map(|write| {
        let action = Action::Intercept(Interception { lands_unseen: false, answer: Answer::Lag });
        let (pass, next) = (write.exchange.pass, write.exchange.pass + 1);
        let story =
            format!("pass {next} got the same object as pass {pass}, as from a cache that lags");
        Fault::new("a lagging cache", story, action, [write])
    })
}

fn lagging_watch<'a>(script: &'a Script<'a>) -> Fault<'a> {
    let story = format!("a watch lagged by {} s, from {{request}} on", DELAY.as_secs());
    Fault::new("a lagging watch", story, Action::HoldWatch, &script.events)
}

fn outage<'a>(script: &'a Script<'a>) -> Fault<'a> {
    Fault::new("being down", "the operator was down during {request}", Action::Outage, &script.step)
}

fn users<'a>(script: &'a Script<'a>, index: usize, part: Part) -> Fault<'a> {
    let name = format!("your {}", part.name());
    let story = format!("{name} ran just before {{request}}");
    Fault {
        expected: Expected::EitherOrder,
        must_stay: part == Part::Bystander,
        ..Fault::new(name, story, Action::Rival(index), script.writes_then_reads())
    }
}

/// Whether the kit changes the values that `write` sends back. It can't do so before the first pass
/// to an object that isn't there yet. And the values in an apply of a child are the reconciler's own.
fn may_lose_values(script: &Script<'_>, write: &Trigger<'_>) -> bool {
    let Trace { journal, history, .. } = script.run;
    let is_there = journal.has_before(&write.exchange.route.object, history.first_pass());
    let is_users = || {
        let creator =
            script.run.log.iter().find(|it| it.has_landed() && it.id() == write.exchange.id());
        creator.is_none_or(|it| it.who != Who::Subject)
    };
    let is_cached =
        write.last_showing().is_some_and(|it| it.who == Who::Read || (it.is_cached && is_users()));
    is_there && (write.exchange.applier.is_none() || is_cached)
}
