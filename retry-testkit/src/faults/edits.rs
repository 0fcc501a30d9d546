//! The kit's own rivals, each of which makes one edit just before a write.

use http::Method;
use serde_json::Value;

use super::script::{Script, Trigger};
use super::sent_back::{SentBack, sent_back};
use super::{Expected, Fault};
use crate::compare::Rules;
use crate::field;
use crate::trace::{Action, Edit, Exchange, Operation, Target, Trace};

const ANNOTATION: &[&str] = &["metadata", "annotations", "retry-testkit.rival"];
const FINALIZERS: &[&str] = &["metadata", "finalizers"];
const FINALIZER: &str = "retry-testkit.test/rival";

pub(super) fn annotation<'a>(script: &Script<'_>, write: &'a Trigger<'a>) -> Option<Fault<'a>> {
    let operation = Operation::Set("was here".into());
    let action = edit(target(script, write)?, field::owned(ANNOTATION), operation);
    let story = "a rival annotated the object just before {request}";
    Some(Fault::new("an annotation", story, action, [write]))
}

pub(super) fn finalizer<'a>(
    script: &Script<'_>,
    write: &'a Trigger<'a>,
    rules: &Rules,
) -> Option<Fault<'a>> {
    let (target, field) = (target(script, write)?, field::owned(FINALIZERS));
    if !script.keeps_object_of(write) || rules.omits(write.exchange.id()?, &field) {
        return None;
    }
    let action = edit(target, field, Operation::Push(FINALIZER.into()));
    let story = "a rival added a finalizer just before {request}";
    Some(Fault {
        expected: Expected::Any,
        must_stay: true,
        is_invented: true,
        ..Fault::new("a finalizer", story, action, [write])
    })
}

pub(super) fn of_values_sent_back<'a>(
    script: &Script<'_>,
    write: &'a Trigger<'a>,
    rules: &Rules,
) -> Vec<Fault<'a>> {
    changes_to(script, write, sent_blindly(write.last_read(), write.exchange, rules))
}

/// The faults for a write with no version that the subject fell back on, when `fault` had `write`
/// refused.
pub(crate) fn brought_out<'a>(
    fault: &Fault<'_>,
    (script, write): (&Script<'_>, &'a Trigger<'a>),
    raced: &Trace,
    rules: &Rules,
) -> Vec<Fault<'a>> {
    let is_annotation = matches!(fault.action, Action::Edit(_)) && !fault.is_invented;
    let Some(refused) = raced.raced().filter(|it| is_annotation && it.class.is_some()) else {
        return Vec::new();
    };
    let before = raced.log.iter().take_while(|it| !it.is_raced).filter(|it| it.informs(refused));
    let read = before.filter_map(|it| it.shown(refused.id()?)).last();
    let fallback = raced
        .since_the_race()
        .find(|it| it.has_landed() && it.id() == refused.id() && it.pass == refused.pass);
    changes_to(script, write, fallback.map(|it| sent_blindly(read, it, rules)).unwrap_or_default())
}

/// Each of the kit's rivals that stays away from `write`, though that may erase what it stands for,
/// and why.
pub(crate) fn left_out(
    script: &Script<'_>,
    write: &Trigger<'_>,
    rules: &Rules,
) -> Vec<(&'static str, &'static str)> {
    let mut all = Vec::new();
    if [Method::PUT, Method::PATCH].contains(&write.exchange.route.method)
        && target(script, write).is_some()
        && !script.keeps_object_of(write)
        && write.exchange.id().is_some_and(|id| !rules.omits(id, &field::owned(FINALIZERS)))
    {
        let why = "the object goes in the end. Add a finalizer before the delete, and `.verify` that it stays";
        all.push(("a finalizer", why));
    }
    if sent_blindly(write.last_read(), write.exchange, rules).iter().any(SentBack::is_in_status) {
        let why = "only `.bystander` checks a status that is sent back with no version";
        all.push(("a change to /status", why));
    }
    all
}

/// The object that the write is about, if it exists by then. Of a collection, that is the first.
fn target(script: &Script<'_>, write: &Trigger<'_>) -> Option<Target> {
    if let Some((first, _)) = write.exchange.collection_deleted().next() {
        return Some(Target::new(&first, &script.run.state));
    }
    let path = write.exchange.path.as_ref().filter(|it| !it.id.name.is_empty())?;
    (![201, 404].contains(&write.exchange.code)).then(|| Target::new(path, &script.run.state))
}

fn edit(target: Target, field: Vec<String>, operation: Operation) -> Action {
    Action::Edit(Box::new(Edit { target, field, operation }))
}

/// The values that `write` sends back as they were `read`, if it has no version.
fn sent_blindly(read: Option<&Value>, write: &Exchange, rules: &Rules) -> Vec<SentBack> {
    let Some((read, id)) = read.zip(write.id()) else { return Vec::new() };
    // An Event has one writer, and kube's `Recorder` sends all of it back to count a repeat.
    if !write.is_unversioned_update() || !write.is_about_whole_object() || id.is_event() {
        return Vec::new();
    }
    let mut all = sent_back(read, write);
    all.retain(|value| !rules.omits(id, &value.field));
    all
}

/// One before `write` for each of `values`, outside the status.
fn changes_to<'a>(
    script: &Script<'_>,
    write: &'a Trigger<'a>,
    values: Vec<SentBack>,
) -> Vec<Fault<'a>> {
    let Some(target) = target(script, write) else { return Vec::new() };
    let rival = |field: &[String], operation| {
        let (noun, verb) = match operation {
            Operation::Set(_) => ("a change to", "changed"),
            Operation::Push(_) => ("a new item in", "added an item to"),
            Operation::Remove(_) => ("an item less in", "removed an item from"),
        };
        let (pointer, action) =
            (field::pointer(field), edit(target.clone(), field.to_vec(), operation));
        let story = format!("a rival {verb} {pointer} just before {{request}}");
        Fault {
            expected: Expected::EitherOrderOfField,
            is_invented: true,
            ..Fault::new(format!("{noun} {pointer}"), story, action, [write])
        }
    };
    let each = values.into_iter().filter(|value| !value.is_in_status()).map(|value| Fault {
        otherwise: value.otherwise.map(|it| Box::new(rival(&value.field, it))),
        ..rival(&value.field, value.operation)
    });
    each.collect()
}
