//! Patterns in a run's requests, which both a verdict and its explanation go by.

use std::collections::BTreeSet;
use std::time::Duration;

use retry_runtime::Class;

use super::Trace;
use super::exchange::{Exchange, Route, Who};
use super::life::QUIET_HOUR;
use super::outcome::Outcome;
use super::plan::Answer;
use super::revision::Revision;
use crate::json::items;
use crate::path::ObjectId;

/// The message of the 504 for a write that landed.
pub(crate) const LOST_REPLY: &str = "the kit lost the reply to this write";

/// A quarter of the lowest limit that a server has, which is for annotations.
const LARGE: usize = 64 << 10;

/// Longer than a debounce.
const SLOW: Duration = Duration::from_secs(9);

impl Trace {
    /// The call's error or panic.
    pub(crate) fn error(&self) -> Option<String> {
        self.outcome()?.error()
    }

    /// Whether the call was told that its write may have landed, and failed. A panic counts only if
    /// it shows that error, as `unwrap`'s does.
    pub(crate) fn has_reported_a_lost_reply(&self) -> bool {
        let is_told =
            self.answer() == Some(Answer::Resend) && self.raced().is_some_and(|it| it.code == 504);
        match self.outcome() {
            Some(Outcome::Failed(_)) => is_told,
            Some(Outcome::Panicked(text)) => is_told && text.contains(LOST_REPLY),
            Some(Outcome::Returned(_) | Outcome::Stopped | Outcome::Crashed) | None => false,
        }
    }

    /// Whether the call failed on being shown what the rival wrote, and not on a refusal.
    pub(crate) fn has_failed_to_read(&self) -> bool {
        let last =
            self.requests(Who::Subject).next_back().filter(|it| it.is_raced || !it.route.is_write);
        let shows_change =
            |last: &Exchange| self.changes.iter().any(|it| last.shown(&it.path.id).is_some());
        self.error().is_some() && last.is_some_and(shows_change)
    }

    /// Whether the call failed on the patch that kube's `finalizer()` sends: a test of the list or of
    /// one item, and then an addition or a removal. A retry that sees that error must have it from
    /// kube's, whose type the kit can know only by its text.
    pub(crate) fn has_failed_in_kubes_finalizer(&self) -> bool {
        let Some(error) = self.error() else { return false };
        let refused =
            self.requests(Who::Subject).rfind(|it| it.class == Some(Class::PatchRejected));
        let has_its_form = refused.is_some_and(|refused| {
            let [test, change] = items(refused.body()) else { return false };
            let is_on_list =
                |path: Option<&str>| path.is_some_and(|it| it.starts_with("/metadata/finalizers"));
            test["op"] == "test"
                && change["op"] != "replace"
                && [test, change].iter().all(|it| is_on_list(it["path"].as_str()))
        });
        let texts = [
            "AddFinalizer(",
            "RemoveFinalizer(",
            "failed to add finalizer",
            "failed to remove finalizer",
        ];
        let is_seen = self.decision.is_some_and(|it| it.class == Some(Class::PatchRejected));
        has_its_form && (!is_seen || texts.iter().any(|text| error.contains(text)))
    }

    /// Whether a write landed, and the next sent the same version and met a conflict.
    pub(crate) fn conflicts_with_itself(&self) -> bool {
        self.writes().windows(2).any(|pair| is_own_conflict(pair[0], pair[1]))
    }

    /// The same, and the first was then made again. Calls that run side by side conflict too, but the
    /// winner doesn't write again.
    pub(crate) fn repeats_after_own_conflict(&self) -> bool {
        self.writes().windows(3).any(|writes| {
            let (first, second, third) = (writes[0], writes[1], writes[2]);
            is_own_conflict(first, second)
                && first.route != second.route
                && first.route == third.route
                && differ_only_in_version(first, third)
        })
    }

    /// The last write of the last pass that was refused.
    pub(crate) fn last_refused_write(&self) -> Option<&Exchange> {
        self.last_pass_backwards().find(|it| it.route.is_write && it.class.is_some())
    }

    /// Whether an operator did more than list and watch, and not only with writes that are invalid.
    pub(crate) fn has_done_work(&self) -> bool {
        let mut writes =
            self.log.iter().filter(|it| it.is_subjects_write() && !it.is_of_event()).peekable();
        let is_all_invalid = writes.peek().is_some() && writes.all(Exchange::is_invalid);
        !is_all_invalid && !self.requests(Who::Subject).all(Exchange::is_survey)
    }

    /// Whether an operator's `then` only read, and nothing made a difference after it.
    pub(crate) fn is_idle_step(&self) -> bool {
        let own = || self.requests(Who::Then).filter(|it| it.step == self.step());
        own().next().is_some()
            && !own().any(Exchange::has_landed)
            && self.life.differences.last().is_none_or(|&it| self.log[it].step < self.step())
    }

    /// Each change by another in the present step, after which an operator's next difference was long in
    /// coming, with that wait.
    pub(crate) fn slow_reactions(&self) -> impl Iterator<Item = (&Exchange, Duration)> {
        let pairs =
            self.life.differences.windows(2).map(|pair| [&self.log[pair[0]], &self.log[pair[1]]]);
        let reactions = pairs.filter(|[cause, effect]| {
            cause.step == self.step() && cause.who != Who::Subject && effect.who == Who::Subject
        });
        reactions
            .map(|[cause, effect]| (cause, effect.time.saturating_sub(cause.time)))
            .filter(|it| it.1 >= SLOW)
    }

    /// The kinds that an operator watches, without those that it seems to reconcile: the kinds of the story's
    /// objects that it writes, or else all of the story's kinds that it doesn't create.
    pub(crate) fn secondary_kinds(&self) -> BTreeSet<String> {
        let (told, own) = (self.objects_of_story(), || self.requests(Who::Subject));
        let mut primary: Vec<_> = told
            .iter()
            .filter(|&id| own().any(|it| it.has_landed() && it.id() == Some(id)))
            .collect();
        if primary.is_empty() {
            primary = told
                .iter()
                .filter(|id| !own().any(|it| it.code == 201 && it.route.kind() == id.resource()))
                .collect();
        }
        let watched = own().filter(|it| it.route.is_watch()).map(|it| it.route.kind());
        watched
            .filter(|kind| primary.iter().all(|id| id.resource() != *kind))
            .map(Into::into)
            .collect()
    }

    /// Whether someone else made the last difference, and the operator has made no request since.
    pub(crate) fn has_missed_a_change(&self) -> bool {
        let last = self.life.differences.last();
        last.is_some_and(|&at| {
            self.log[at..].iter().all(|it| ![Who::Subject, Who::Lost].contains(&it.who))
        })
    }

    /// Those that `setup` and the `then`s have written.
    pub(crate) fn objects_of_story(&self) -> BTreeSet<ObjectId> {
        let told = self.log.iter().filter(|it| [Who::Setup, Who::Then].contains(&it.who));
        told.flat_map(Exchange::written).map(|it| it.id).collect()
    }

    /// Whether an operator was still at work by its timers when the kit restarted it.
    pub(crate) fn has_kept_trying(&self) -> bool {
        let (before, after) = self.log.split_at(self.life.restart().unwrap_or_default());
        let last = before
            .iter()
            .rfind(|it| it.who == Who::Subject && !it.id().is_some_and(ObjectId::is_lease));
        last.zip(after.first())
            .is_some_and(|(last, next)| next.time.saturating_sub(last.time) < QUIET_HOUR / 2)
    }

    /// Those since an operator's run last had a difference.
    pub(crate) fn idle_revisions(&self) -> &[Revision] {
        let (all, last) = (&self.journal.revisions, self.life.differences.last());
        &all[all.partition_point(|it| Some(&it.at) <= last)..]
    }

    /// The subject's last request that was refused, if it has been refused again and again, and nothing
    /// has made a difference since. To find an object absent may be all that it wanted.
    pub(crate) fn lasting_refusal(&self) -> Option<&Exchange> {
        let idle = &self.log[self.life.differences.last().map_or(0, |it| it + 1)..];
        let refused = idle.iter().filter(|it| it.is_subjects_in(self.step()) && it.class.is_some());
        let is_news =
            |it: &&Exchange| !matches!(it.class, Some(Class::NotFound | Class::AlreadyExists));
        refused
            .clone()
            .rfind(is_news)
            .filter(|last| refused.filter(|it| it.route == last.route).count() > 1)
    }

    /// A write of the last pass that [runs away](Self::runs_away).
    pub(crate) fn runaway_write(&self) -> Option<&Exchange> {
        self.last_pass_backwards().find(|write| self.runs_away(write))
    }

    /// Whether it is a large write that grows without end. It grew each time until the server refused
    /// it, or has grown by half many times in a row, which makes each pass slower than all before.
    pub(crate) fn runs_away(&self, write: &Exchange) -> bool {
        if write.size() <= LARGE || write.is_raced {
            return false;
        }
        let earlier =
            self.requests_of_step().filter(|it| it.route == write.route && it.has_landed());
        let sizes: Vec<_> =
            earlier.filter(|it| it.pass < write.pass).chain([write]).map(Exchange::size).collect();
        let in_a_row = |grows: fn(usize, usize) -> bool| {
            sizes.windows(2).rev().take_while(|pair| grows(pair[0], pair[1])).count()
        };
        ([413, 422, 500].contains(&write.code) && in_a_row(|old, new| old < new) >= 2)
            || in_a_row(|old, new| 3 * old <= 2 * new) >= 8
    }

    /// Whether the last request was refused, and was about an object that a rival had changed.
    pub(crate) fn has_stumbled_on_a_rival(&self) -> bool {
        let refused = self.log.last().filter(|it| it.class.is_some() && it.step == self.step());
        refused
            .is_some_and(|refused| self.changes.iter().any(|it| refused.id() == Some(&it.path.id)))
    }

    /// Whether its `then` only read, and the pass then did just what the one before it had done.
    pub(crate) fn is_repeat_of_last_step(&self) -> bool {
        let first = self.history.first_pass();
        let routes = |pass| {
            self.requests(Who::Subject).filter(move |it| it.pass == pass).map(|it| &it.route)
        };
        self.requests(Who::Then).any(|it| it.step == self.step())
            && self.journal.since(first).is_empty()
            && self.history.passes.len() == first
            && routes(first).eq(routes(first - 1))
    }

    /// Whether a write on that route has landed in the present step.
    pub(crate) fn has_landed_on(&self, route: &Route) -> bool {
        self.requests_of_step().any(|it| it.has_landed() && it.route == *route)
    }

    fn last_pass_backwards(&self) -> impl Iterator<Item = &Exchange> {
        self.requests(Who::Subject).rev().take_while(|it| it.pass == self.history.passes.len())
    }

    fn writes(&self) -> Vec<&Exchange> {
        self.log.iter().filter(|it| it.is_subjects_write()).collect()
    }
}

fn is_own_conflict(first: &Exchange, second: &Exchange) -> bool {
    (first.class, second.class) == (None, Some(Class::Conflict))
        && first.route.object == second.route.object
        && first.sent_version() == second.sent_version()
}

fn differ_only_in_version(one: &Exchange, other: &Exchange) -> bool {
    let rest = |exchange: &Exchange| {
        let mut body = exchange.body().clone();
        if let Some(metadata) = body.get_mut("metadata").and_then(|it| it.as_object_mut()) {
            metadata.retain(|key, _| {
                !["resourceVersion", "generation", "managedFields"].contains(&&**key)
            });
        }
        body
    };
    rest(one) == rest(other)
}
