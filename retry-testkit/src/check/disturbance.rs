//! Every disturbance of a call, as data. A new one is a function here.

use super::edit::{Edit, Target};
use super::log::Exchange;
use super::plan::Action;
use super::script::{Cue, Script};

pub(super) const ANNOTATION: &str = "retry-testkit.rival";

pub(super) struct Disturbance<'a> {
    /// As in "raced by an annotation".
    pub name: &'static str,
    /// What happened, with `{request}` for the request that was raced.
    pub story: String,
    /// Each gets a run, with the action just before it.
    pub cues: Vec<&'a Cue<'a>>,
    pub action: Action,
    pub right: Right,
}

/// The state that the call must leave.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Right {
    /// The undisturbed one. An edit must be there too, unless the call also erases it when it comes first.
    Undisturbed,
    /// For each object, that of the action before the call, or that of the action after it.
    EitherOrder,
}

/// `rivals` are the indices of their roles.
pub(super) fn all<'a>(
    script: &'a Script<'a>,
    rivals: impl Iterator<Item = usize>,
    loses_replies: bool,
) -> Vec<Disturbance<'a>> {
    let annotations = script.writes.iter().filter_map(|write| annotation(script, write));
    let users = rivals.map(|role| users_rival(script, role));
    annotations.chain(users).chain(loses_replies.then(|| lost_reply(script))).collect()
}

/// The object that the write is about, if it exists by then.
fn target(script: &Script<'_>, write: &Cue<'_>) -> Option<Target> {
    let path = write.exchange.path.as_ref().filter(|it| !it.id.name.is_empty())?;
    (![201, 404].contains(&write.exchange.code)).then(|| Target::new(path, &script.run.state))
}

fn annotation<'a>(script: &Script<'_>, write: &'a Cue<'a>) -> Option<Disturbance<'a>> {
    let field = ["metadata", "annotations", ANNOTATION].map(String::from).into();
    Some(Disturbance {
        name: "an annotation",
        story: "a rival annotated the object just before {request}".into(),
        cues: vec![write],
        action: Action::Edit(Edit {
            target: target(script, write)?,
            field,
            value: "was here".into(),
        }),
        right: Right::Undisturbed,
    })
}

fn users_rival<'a>(script: &'a Script<'a>, role: usize) -> Disturbance<'a> {
    Disturbance {
        name: "your rival",
        story: "your rival ran just before {request}".into(),
        cues: script.writes.iter().collect(),
        action: Action::Run(role),
        right: Right::EitherOrder,
    }
}

fn lost_reply<'a>(script: &'a Script<'a>) -> Disturbance<'a> {
    Disturbance {
        name: "a lost reply",
        story: "{request} landed, its reply was lost and it was sent again".into(),
        cues: script.writes.iter().collect(),
        action: Action::Resend,
        right: Right::Undisturbed,
    }
}

impl Disturbance<'_> {
    pub(super) fn told_at(&self, cue: &Cue<'_>, log: &[Exchange]) -> String {
        let raced = log.iter().find(|it| it.is_raced);
        let aim = raced.map_or_else(String::new, |it| format!(" ({})", it.aim));
        self.story.replace("{request}", &format!("{cue}{aim}"))
    }
}
