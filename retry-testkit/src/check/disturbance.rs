//! Every disturbance of a call, as data. A new one is a function here.

use http::Method;
use serde_json::Value;

use super::echo::{Echo, echoes};
use super::edit::{Edit, Operation, Target};
use super::field;
use super::log::{Exchange, Who, is_event};
use super::noise::Ignored;
use super::plan::Action;
use super::played::Played;
use super::script::{Cue, Script};

const ANNOTATION: &str = "/metadata/annotations/retry-testkit.rival";
const FINALIZERS: &str = "/metadata/finalizers";
const FINALIZER: &str = "retry-testkit.test/rival";

pub(super) struct Disturbance<'a> {
    /// As in "raced by an annotation".
    pub name: String,
    /// What happened, with `{request}` for the request that was raced.
    pub story: String,
    /// Each gets a run, with the action just before it.
    pub cues: Vec<&'a Cue<'a>>,
    pub action: Action,
    pub right: Right,
    /// Whether what the action changed must be there at the end, whatever `right` allows.
    pub must_stay: bool,
    /// Whether the kit made the change up, so that the server or the code may have no place for it.
    pub is_invented: bool,
    /// What takes its place then.
    pub otherwise: Option<Box<Self>>,
}

/// The state that the call must leave.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Right {
    /// The undisturbed one. An edit must be there too, unless the call also erases it when it
    /// comes first.
    Undisturbed,
    /// For each object, that of the action before the call, or that of the action after it.
    EitherOrder,
    /// The same, in the edited field alone. Others may follow it, as an `observedGeneration` does.
    EitherOrderOfField,
    Any,
}

/// What a closure of the user's is to the call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Rival,
    Bystander,
}

impl Part {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rival => "rival",
            Self::Bystander => "bystander",
        }
    }
}

/// `parts` are those of the roles from 1 on.
pub(super) fn all<'a>(
    script: &'a Script<'a>,
    parts: &[Part],
    loses_replies: bool,
    ignored: &Ignored,
) -> Vec<Disturbance<'a>> {
    let writes = || script.writes.iter();
    let mut all: Vec<_> = writes().filter_map(|write| annotation(script, write)).collect();
    all.extend(parts.iter().zip(1..).map(|(&part, role)| users(script, role, part)));
    all.extend(loses_replies.then(|| lost_reply(script)));
    all.extend(writes().filter_map(|write| finalizer(script, write, ignored)));
    all.extend(writes().flat_map(|write| {
        sent_back(script, write, echoed(write.last_read(), write.exchange, ignored))
    }));
    all
}

/// Each of the kit's rivals that stays away from `write`, though that may erase what it stands for,
/// and why.
pub(super) fn left_out(
    script: &Script<'_>,
    write: &Cue<'_>,
    ignored: &Ignored,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_update = [Method::PUT, Method::PATCH].contains(&write.exchange.aim.method);
    let is_removed = is_update
        && target(script, write).is_some()
        && !script.keeps_object_of(write)
        && write.exchange.id().is_some_and(|id| !ignored.has_field(id, &field::keys(FINALIZERS)));
    let finalizer =
        "the call removes the object. Add a finalizer in `setup`, and `.verify` that it stays";
    let has_status =
        echoed(write.last_read(), write.exchange, ignored).any(|echo| echo.field[0] == "status");
    let status = "only `.bystander` checks a status that is sent back with no version";
    [
        is_removed.then_some(("a finalizer", finalizer)),
        has_status.then_some(("a change to /status", status)),
    ]
    .into_iter()
    .flatten()
}

/// The object that the write is about, if it exists by then. Of a collection, that is the first.
fn target(script: &Script<'_>, write: &Cue<'_>) -> Option<Target> {
    if let Some((first, _)) = write.exchange.collection_deleted().next() {
        return Some(Target::new(&first, &script.run.state));
    }
    let path = write.exchange.path.as_ref().filter(|it| !it.id.name.is_empty())?;
    (![201, 404].contains(&write.exchange.code)).then(|| Target::new(path, &script.run.state))
}

fn edit(target: Target, field: Vec<String>, operation: Operation) -> Action {
    Action::Edit(Box::new(Edit { target, field, operation }))
}

fn annotation<'a>(script: &Script<'_>, write: &'a Cue<'a>) -> Option<Disturbance<'a>> {
    let (target, operation) = (target(script, write)?, Operation::Set("was here".into()));
    Some(Disturbance {
        name: "an annotation".into(),
        story: "a rival annotated the object just before {request}".into(),
        cues: vec![write],
        action: edit(target, field::keys(ANNOTATION), operation),
        right: Right::Undisturbed,
        must_stay: false,
        is_invented: false,
        otherwise: None,
    })
}

fn users<'a>(script: &'a Script<'a>, role: usize, part: Part) -> Disturbance<'a> {
    let name = format!("your {}", part.name());
    Disturbance {
        story: format!("{name} ran just before {{request}}"),
        name,
        cues: script.writes.iter().chain(&script.reads).collect(),
        action: Action::Run(role),
        right: Right::EitherOrder,
        must_stay: part == Part::Bystander,
        is_invented: false,
        otherwise: None,
    }
}

fn lost_reply<'a>(script: &'a Script<'a>) -> Disturbance<'a> {
    Disturbance {
        name: "a lost reply".into(),
        story: "{request} landed, its reply was lost and it was sent again".into(),
        cues: script.writes.iter().collect(),
        action: Action::Resend,
        right: Right::Undisturbed,
        must_stay: false,
        is_invented: false,
        otherwise: None,
    }
}

fn finalizer<'a>(
    script: &Script<'_>,
    write: &'a Cue<'a>,
    ignored: &Ignored,
) -> Option<Disturbance<'a>> {
    let (target, field) = (target(script, write)?, field::keys(FINALIZERS));
    let id = write.exchange.id()?;
    (script.keeps_object_of(write) && !ignored.has_field(id, &field)).then(|| Disturbance {
        name: "a finalizer".into(),
        story: "a rival added a finalizer just before {request}".into(),
        cues: vec![write],
        action: edit(target, field, Operation::Push(FINALIZER.into())),
        right: Right::Any,
        must_stay: true,
        is_invented: true,
        otherwise: None,
    })
}

/// The values that `write` sends back as they were `read`, if it has no version.
fn echoed(read: Option<&Value>, write: &Exchange, ignored: &Ignored) -> impl Iterator<Item = Echo> {
    // An Event has one writer, and kube's `Recorder` sends all of it back to count a repeat.
    let is_event = write.id().is_some_and(is_event);
    let is_blind = write.is_unversioned_update() && write.is_about_whole_object() && !is_event;
    let all = read.filter(|_| is_blind).into_iter().flat_map(|read| echoes(read, write));
    all.filter(|echo| write.id().is_some_and(|id| !ignored.has_field(id, &echo.field)))
}

/// One before `write` for each of `echoes`, outside the status.
fn sent_back<'a>(
    script: &Script<'_>,
    write: &'a Cue<'a>,
    echoes: impl Iterator<Item = Echo>,
) -> Vec<Disturbance<'a>> {
    let Some(target) = target(script, write) else { return Vec::new() };
    let rival = |field: &[String], operation| {
        let (noun, verb) = match operation {
            Operation::Set(_) => ("a change to", "changed"),
            Operation::Push(_) => ("a new item in", "added an item to"),
            Operation::Remove(_) => ("an item less in", "removed an item from"),
        };
        let pointer = field::pointer(field);
        Disturbance {
            name: format!("{noun} {pointer}"),
            story: format!("a rival {verb} {pointer} just before {{request}}"),
            cues: vec![write],
            action: edit(target.clone(), field.to_vec(), operation),
            right: Right::EitherOrderOfField,
            must_stay: false,
            is_invented: true,
            otherwise: None,
        }
    };
    let each = echoes.filter(|echo| echo.field[0] != "status").map(|echo| Disturbance {
        otherwise: echo.otherwise.map(|it| Box::new(rival(&echo.field, it))),
        ..rival(&echo.field, echo.operation)
    });
    each.collect()
}

impl Disturbance<'_> {
    /// Those for a write with no version that the call falls back on when `write` is refused.
    pub(super) fn brought_out<'a>(
        &self,
        script: &Script<'_>,
        write: &'a Cue<'a>,
        raced: &Played,
        ignored: &Ignored,
    ) -> Vec<Disturbance<'a>> {
        let is_annotation = matches!(self.action, Action::Edit(_)) && !self.is_invented;
        let Some(refused) = raced.raced().filter(|it| is_annotation && it.class.is_some()) else {
            return Vec::new();
        };
        let before =
            raced.log.iter().take_while(|it| !it.is_raced).filter(|it| it.informs(refused));
        let read = before.filter_map(|it| it.shown(refused.id()?)).last();
        let mut since = raced.requests(Who::Call).skip_while(|it| !it.is_raced);
        let fallback =
            since.find(|it| it.has_landed() && it.id() == refused.id() && it.pass == refused.pass);
        sent_back(script, write, fallback.into_iter().flat_map(|it| echoed(read, it, ignored)))
    }

    pub(super) fn told_at(&self, cue: &Cue<'_>, log: &[Exchange]) -> String {
        self.story.replace("{request}", &cue.told_in(log))
    }
}
