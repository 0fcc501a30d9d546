//! What a check has covered so far, and what it hasn't.

use std::collections::{BTreeMap, BTreeSet};

use retry_runtime::Class;

use crate::compare::{Difference, Novelty, Rules, noise, novelty};
use crate::faults::{self, Script, Trigger};
use crate::json::{meta, text};
use crate::trace::{Action, Exchange, Outcome, Pass, Route, State, Trace};
use crate::{explain, field};

const LONGEST_ERROR: usize = 150;

#[derive(Clone, Default)]
pub(crate) struct Coverage {
    /// Those of a call.
    pub writes: Vec<Write>,
    /// A title, and a line for each undisturbed pass of a reconciler or step of an operator.
    pub overview: Option<(&'static str, Vec<String>)>,
    /// How many runs each fault had, by its name.
    pub runs: Vec<(String, usize)>,
    pub notes: BTreeMap<Section, BTreeSet<String>>,
}

#[derive(Clone)]
pub(crate) struct Write {
    pub label: String,
    pub route: Route,
    pub races: Vec<Race>,
}

#[derive(Clone)]
pub(crate) struct Race {
    pub rival: String,
    pub is_users: bool,
    pub refusal: Option<Class>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    Unchecked,
    Exits,
    Excused,
    Uncompared,
}

impl Coverage {
    pub(super) fn new(rules: &Rules) -> Self {
        let mut coverage = Self::default();
        for ignored in &rules.ignored {
            let (kind, pointer) =
                (ignored.kind.as_deref().unwrap_or_default(), field::pointer(&ignored.keys));
            let name = format!("{kind} {pointer}");
            coverage.note(Section::Uncompared, format!("{}: you ignore it", name.trim()));
        }
        coverage
    }

    pub(super) fn add_write(&mut self, label: String, write: &Trigger<'_>) {
        if write.is_too_soon() {
            let why =
                "the object that the call deleted was still there. `.verify` that a new one exists";
            self.note(Section::Unchecked, format!("whether {label} has a lasting effect: {why}"));
        }
        self.writes.push(Write { label, route: write.exchange.route.clone(), races: Vec::new() });
    }

    /// `run` is undisturbed.
    pub(super) fn add_passes(&mut self, run: &Trace) {
        self.overview = Some(("Undisturbed passes", explain::reconciler::overview(run)));
        self.add_refusal(run, run.last_refused_write());
        self.note(
            Section::Uncompared,
            "Events, and all of a condition but its type and status".into(),
        );
        if let Some(Pass { outcome: Outcome::Failed(error), .. }) =
            run.history.passes_of_step().last()
        {
            let error = explain::brief(error, LONGEST_ERROR);
            self.note(
                Section::Unchecked,
                format!("what comes after the error that it ends with: {error}"),
            );
        }
        self.add_unfinished_deletes(run);
        if run.has_kept_client {
            let note = "what a client does once it has been idle for long: one outlives its pass";
            self.note(Section::Unchecked, note.to_owned());
        }
    }

    /// `run` is undisturbed, and went on in each step.
    pub(super) fn add_steps(&mut self, run: &Trace) {
        self.overview = Some(("Undisturbed", explain::operator::overview(run)));
        self.note(
            Section::Uncompared,
            "Events, Leases, and all of a condition but its type and status".into(),
        );
        for step in run.steps() {
            for (Exchange { route, name, .. }, wait) in step.slow_reactions() {
                let (object, wait) = (&route.object, explain::length(wait));
                let note = format!(
                    "whether an event wakes it for {object}: it went on {wait} after `{name}` changed that"
                );
                self.note(Section::Unchecked, note);
            }
            let Some(refused) = step.lasting_refusal() else { continue };
            self.add_refusal(step, Some(refused));
            let Exchange { route, code, .. } = refused;
            if !refused.is_invalid() {
                self.note(
                    Section::Unchecked,
                    format!("what comes after an error that lasts: {route} -> {code}"),
                );
            }
        }
        for revision in
            run.journal.revisions.iter().filter(|it| run.life.flips.binary_search(&it.at).is_ok())
        {
            for keys in
                revision.fields.iter().filter(|keys| novelty(revision, keys) == Novelty::Value)
            {
                let place = format!("{} {}", revision.label, field::pointer(keys));
                self.note(
                    Section::Uncompared,
                    format!("{place}: a timer changes it, and it soon changes back"),
                );
            }
        }
        self.add_unfinished_deletes(run);
    }

    pub(super) fn add_left_out(&mut self, script: &Script<'_>, rules: &Rules) {
        for write in script.writes() {
            for (rival, why) in faults::left_out(script, write, rules) {
                self.add_unraced(rival, &write.exchange.route.to_string(), why);
            }
        }
    }

    fn add_unfinished_deletes(&mut self, run: &Trace) {
        for (id, object) in
            run.state.objects.iter().filter(|it| meta(it.1, "deletionTimestamp").is_some())
        {
            let (label, held) = (id.label(&run.state.namespace), &object["metadata"]["finalizers"]);
            self.note(
                Section::Unchecked,
                format!("the end of the delete of {label}: it is left with the finalizers {held}"),
            );
        }
    }

    /// `run` is undisturbed.
    pub(super) fn add_call(&mut self, run: &Trace) {
        self.add_refusal(run, run.last_refused_write());
        if run.has_kept_client {
            let note = "what a client does once it has been idle for 50 ms: one outlives the call. Await its tasks";
            self.note(Section::Unchecked, note.to_owned());
        }
    }

    /// For a write that is invalid, and whose error the subject lets go.
    fn add_refusal(&mut self, run: &Trace, refused: Option<&Exchange>) {
        let is_for_good = |it: &&Exchange| it.is_invalid() && !run.has_landed_on(&it.route);
        if let Some(Exchange { route, reply, .. }) = refused.filter(is_for_good) {
            let why = explain::brief(text(&reply["message"]), 3 * LONGEST_ERROR);
            self.note(Section::Unchecked, format!("what {route} would store: {why}"));
        }
    }

    pub(super) fn add_late_change(&mut self, object: &str) {
        let why = "it came after a pass that changed nothing, which ends a run";
        self.note(Section::Unchecked, format!("a later change to {object}: {why}"));
    }

    /// `label` is that of the request. A race counts if the rival wrote before it.
    pub(super) fn add_race(&mut self, label: &str, rival: &str, action: &Action, run: &Trace) {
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
        if let Some(exit) = run.life.last_exit() {
            let how = explain::brief(&exit.to_string(), LONGEST_ERROR / 2);
            self.note(Section::Exits, format!("{rival}, {}: it {how}", raced.route));
        }
        match self.runs.iter_mut().find(|it| it.0 == rival) {
            Some((_, count)) => *count += 1,
            None => self.runs.push((rival.into(), 1)),
        }
        let write = self.writes.iter_mut().find(|it| it.label == label);
        if let Some(write) = write.filter(|_| run.got_in().any(|it| it.route.is_write)) {
            let is_users = matches!(action, Action::Rival(_));
            write.races.push(Race { rival: rival.to_owned(), is_users, refusal: raced.class });
        }
    }

    pub(super) fn add_unraced(&mut self, rival: &str, request: &str, why: &str) {
        self.note(Section::Unchecked, format!("{rival} before {request}: {why}"));
    }

    pub(super) fn add_unverified(&mut self, rival: &str, why: &str) {
        self.note(Section::Unchecked, format!("`verify` after {rival}: {why}"));
    }

    /// `methods` were called, and `subject` has no use for them.
    pub(crate) fn add_unused(&mut self, methods: &str, subject: &str) {
        self.note(Section::Unchecked, format!("{methods}, which `{subject}` doesn't use"));
    }

    pub(super) fn add_idle_rival(&mut self, rival: &str, step: usize) {
        let when = if step == 0 { "`setup`".to_owned() } else { format!("`then` {step}") };
        self.note(
            Section::Unchecked,
            format!("{rival} after {when}: it fails there in both orders"),
        );
    }

    pub(super) fn add_failed_step(&mut self, rival: &str, step: usize) {
        let why =
            "it fails on what that left. The run went on to `verify`, with no more comparisons";
        self.note(Section::Unchecked, format!("`then` {step} after {rival}: {why}"));
    }

    pub(super) fn add_shuffle(&mut self, most: usize) {
        let why = format!("it differs from run to run, and each fault was tried in up to {most}");
        self.note(
            Section::Unchecked,
            format!("every order of requests: {why}. A fixed order is faster"),
        );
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
    pub(super) fn add_noise(&mut self, sound: &[&State], rules: &Rules) {
        for (place, why) in noise(sound, rules) {
            self.note(Section::Uncompared, format!("{place}: {why}"));
        }
    }

    fn note(&mut self, section: Section, line: String) {
        self.notes.entry(section).or_default().insert(line);
    }
}
