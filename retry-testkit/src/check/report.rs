//! What a check that passed has covered, and what it hasn't.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug, Display};

use retry_runtime::Class;

use super::compare::{Difference, noise};
use super::log::Aim;
use super::noise::Ignored;
use super::plan::Action;
use super::played::Played;
use super::reconcile::{Coverage, History};
use super::script::Cue;
use super::state::State;

/// How many rivals a write's line names.
const MOST_RACES: usize = 8;

/// What a check that passed has covered. Print it to see.
///
/// It says what raced each write, and which write was never refused. It then lists the races that
/// were left out, each change of a rival's that a serial order excused, and the fields that were
/// not compared. For a reconciler it starts with the undisturbed passes, and the runs of each disturbance.
#[derive(Clone)]
pub struct Report {
    writes: Vec<Write>,
    /// A reconciler's has this in place of the writes.
    coverage: Option<Coverage>,
    notes: BTreeMap<Section, BTreeSet<String>>,
}

#[derive(Clone)]
struct Write {
    label: String,
    aim: Aim,
    races: Vec<Race>,
}

#[derive(Clone)]
struct Race {
    rival: String,
    is_users: bool,
    refusal: Option<Class>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Unchecked,
    Excused,
    Uncompared,
}

impl Report {
    pub(super) fn new(ignored: &Ignored) -> Self {
        let mut report = Self { writes: Vec::new(), coverage: None, notes: BTreeMap::new() };
        for name in ignored.pointers.iter().chain(&ignored.kinds) {
            report.note(Section::Uncompared, format!("{name}: you ignore it"));
        }
        report
    }

    pub(super) fn add_write(&mut self, label: String, write: &Cue<'_>) {
        if write.is_too_soon() {
            let why =
                "the object that the call deleted was still there. `.verify` that a new one exists";
            self.note(Section::Unchecked, format!("whether {label} has a lasting effect: {why}"));
        }
        self.writes.push(Write { label, aim: write.exchange.aim.clone(), races: Vec::new() });
    }

    /// `run` is undisturbed.
    pub(super) fn add_passes(&mut self, run: &Played, history: &History) {
        self.coverage = Some(Coverage::new(run, history));
        self.note(
            Section::Uncompared,
            "Events, and all of a condition but its type and status".into(),
        );
        if history.has_kept_client {
            let note = "what a client does once it has been idle for long: one outlives its pass";
            self.note(Section::Unchecked, note.to_owned());
        }
    }

    pub(super) fn add_late_change(&mut self, object: &str) {
        let why = "it came after a pass that changed nothing, which ends a run";
        self.note(Section::Unchecked, format!("a later change to {object}: {why}"));
    }

    /// `label` is that of the request. A race counts if the rival wrote before it.
    pub(super) fn add_race(&mut self, label: &str, rival: &str, action: &Action, run: &Played) {
        let Some(raced) = run.raced() else {
            return self.add_unraced(rival, label, "the call didn't make that request again");
        };
        if run.has_waited {
            self.add_unraced(
                rival,
                label,
                "it waited for the call, or for over 2 s, before it had ended",
            );
        }
        if let Some(coverage) = &mut self.coverage {
            coverage.count(rival);
        }
        let write = self.writes.iter_mut().find(|it| it.label == label);
        if let Some(write) = write.filter(|_| run.got_in().any(|it| it.aim.is_write)) {
            let is_users = matches!(action, Action::Run(_));
            write.races.push(Race { rival: rival.to_owned(), is_users, refusal: raced.class });
        }
    }

    pub(super) fn add_unraced(&mut self, rival: &str, request: &str, why: &str) {
        self.note(Section::Unchecked, format!("{rival} before {request}: {why}"));
    }

    pub(super) fn add_unverified(&mut self, rival: &str) {
        let why = "it also fails when that comes before or after the call";
        self.note(Section::Unchecked, format!("`verify` after {rival}: {why}"));
    }

    pub(super) fn add_unused(&mut self) {
        let note = "`rival`, `bystander` and `lose_replies`, which `run_replicas` doesn't use";
        self.note(Section::Unchecked, note.to_owned());
    }

    pub(super) fn add_no_winner(&mut self) {
        let note = "which replica won: they return the same values in both orders";
        self.note(Section::Unchecked, note.to_owned());
    }

    pub(super) fn add_excused(&mut self, rival: &str, changes: &[Difference]) {
        for change in changes {
            self.note(Section::Excused, format!("{}, from {rival}", change.place()));
        }
    }

    /// `sound` are the runs of one plan.
    pub(super) fn add_noise(&mut self, sound: &[State], ignored: &Ignored) {
        for (place, why) in noise(sound, ignored) {
            self.note(Section::Uncompared, format!("{place}: {why}"));
        }
    }

    fn note(&mut self, section: Section, line: String) {
        self.notes.entry(section).or_default().insert(line);
    }
}

impl Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, aim, races } = self;
        write!(f, "{label}, {aim}: ")?;
        if races.is_empty() {
            return f.write_str(
                "not raced, since no rival wrote before it. `.rival` can race a create",
            );
        }
        for (index, Race { rival, refusal, .. }) in races.iter().take(MOST_RACES).enumerate() {
            write!(f, "{}{rival}", if index == 0 { "raced by " } else { ", " })?;
            refusal.iter().try_for_each(|class| write!(f, " ({class})"))?;
        }
        if races.len() > MOST_RACES {
            write!(f, " and {} more", races.len() - MOST_RACES)?;
        }
        if races.iter().all(|race| race.refusal.is_none()) {
            f.write_str(", and never refused")?;
            if !races.iter().any(|race| race.is_users) {
                f.write_str(". Only `.rival` checks a new value in a write with no version")?;
            }
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.coverage.iter().try_for_each(|it| write!(f, "{it}"))?;
        for (index, write) in self.writes.iter().enumerate() {
            write!(f, "{}{write}", if index == 0 { "" } else { "\n" })?;
        }
        for (section, lines) in &self.notes {
            f.write_str(match section {
                Section::Unchecked => "\n\nNot checked:",
                Section::Excused => {
                    "\n\nChanges that the call erased, and that a serial order excused:"
                }
                Section::Uncompared => "\n\nLeft out of the comparison:",
            })?;
            lines.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}

impl Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
