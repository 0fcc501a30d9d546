//! Why a reconciler settled in the wrong state.

use http::Method;

use super::account::{is_suspect, with_passes};
use super::{MOST_FIELDS, first_few};
use crate::compare::{Difference, Nature};
use crate::explain::apply;
use crate::explain::text::Explanation;
use crate::explain::wrong::Wrong;
use crate::json::{finalizers, meta};
use crate::trace::{Answer, Ending, Revision, Trace, Who};

const GENERATED: &str = "the child's name is generated, so a pass that doesn't see the note of it creates \
    another. Give the child a name that follows from its owner.";

const NOT_ABSENT: &str = "the pass takes a failed read for \"absent\". Use `get_opt`, and return any \
    other error.";

const REGENERATED: &str = "the pass makes the value anew without looking for the stored one. Read the Secret \
    from the server, and create it only if it is absent.";

const REPEATED: &str = "only the cached object says whether the work is done, and a cache may lag. Make the \
    work safe to repeat, or decide from an object that is read from the server.";

const UNCLEARED: &str = "the status keeps what a failed pass put there. Clear it in each pass that gets further: \
    apply the whole status, or send `null` in a merge patch.";

pub(in crate::explain) const FINAL: &str = "the pass stores an error as the outcome, and no later pass tries again. Return the \
    error, so that the controller runs the pass again.";

const SKIPPED: &str = "later passes took the work for done, since an earlier write had landed. Decide on each \
    write from the object that it changes, or record the work only once it is done.";

const SWALLOWED: &str = "the request's error was thrown away, and the pass went on as if it had worked. Return \
    the error with `?`.";

const DESTROYED: &str = "a passing error has the pass delete an object that holds data. Return the error, and \
    delete only for a reason that the object or the server's reply shows.";

const UNDONE: &str = "the pass takes an error for proof that its write didn't land, and undoes its work. \
    Return the error, and let the next pass see what is stored.";

const TOO_EARLY: &str = "the object went before its clean-up was done. Remove the finalizer last, as kube's \
    `finalizer()` does.";

const TWO_CONDITIONS: &str = "a pass adds a condition beside an old one of its type, in this run or in the undisturbed \
    one. Replace the old one.";

const LEFT_BEHIND: &str = "the object was deleted while a pass made its child. Give the child an owner reference. Add the \
    finalizer before any child that can't have one.";

const WHOLE: &str = "the write replaces the whole object, with the finalizers of others. Apply it, or use \
    `upsert`. If nothing else may put a finalizer on it, add `.ignore(\"/metadata/finalizers\")`.";

const HISTORY: &str = "If such a field only records what happened, leave it out with `.ignore`.";

const FINALIZERS: &str = "the write replaces the list of finalizers, and has no resourceVersion. Use kube's \
    `finalizer()`.";

/// What differs between the subjects that settle.
pub(in crate::explain) struct Teller {
    pub noun: &'static str,
    /// It gets the labels of the objects that are wrong.
    pub account: fn(Explanation, &Trace, &[&str]) -> Explanation,
    /// For the faults that only this subject has.
    pub cause: fn(&Trace, &Difference) -> Option<&'static str>,
}

pub(crate) fn wrong_state(story: &str, run: &Trace, wrong: &Wrong) -> Explanation {
    wrong_state_of(
        &Teller { noun: "reconciler", account: with_passes, cause: |_, _| None },
        story,
        run,
        wrong,
    )
}

pub(in crate::explain) fn wrong_state_of(
    teller: &Teller,
    story: &str,
    run: &Trace,
    wrong: &Wrong,
) -> Explanation {
    let is_later = run.history.disturbed.is_some_and(|it| it < run.history.first_pass());
    let when = if is_later { format!(", after `then` {}", run.step()) } else { String::new() };
    let summary = wrong
        .summary(format!("{story}. The {} then settled in the wrong state{when}.", teller.noun));
    let suspects: Vec<_> = wrong.fields.iter().map(Difference::object).collect();
    let cause_of = |field| {
        if wrong.is_erased {
            erasure(run, field)
        } else {
            (teller.cause)(run, field).or_else(|| cause(run, field))
        }
    };
    let cause = if is_later { None } else { wrong.fields.iter().find_map(cause_of) };
    let explanation = (teller.account)(Explanation::new(summary), run, &suspects)
        .with_list("Differences", &first_few(wrong.lines_by_turns(MOST_FIELDS)), 0)
        .with_cause(cause);
    let may_be_history = !wrong.is_erased
        && !matches!(cause, Some(UNCLEARED | FINAL))
        && !wrong.fields.is_empty()
        && wrong.fields.iter().all(|it| it.is_in_status() && !it.is_of_condition());
    if may_be_history { explanation.with_note(HISTORY) } else { explanation }
}

fn erasure(run: &Trace, wrong: &Difference) -> Option<&'static str> {
    let is_finalizers = wrong.keys() == ["metadata", "finalizers"];
    let eraser = || {
        let mut revisions = run.journal.revisions.iter();
        let last = revisions.rfind(|it| it.label == wrong.path[0] && it.alters(wrong.keys()))?;
        let write = &run.log[last.at];
        if write.route.method == Method::PUT && finalizers(write.body()).is_empty() {
            Some(WHOLE)
        } else {
            write.is_unversioned_update().then_some(FINALIZERS)
        }
    };
    apply::erasure(run, wrong).or_else(|| eraser().filter(|_| is_finalizers))
}

fn cause(run: &Trace, wrong: &Difference) -> Option<&'static str> {
    let Trace { history, journal, .. } = run;
    if wrong.keys().iter().rev().nth(1).is_some_and(|it| it == "conditions")
        && (wrong.expected.is_array() || wrong.found.is_array())
    {
        return Some(TWO_CONDITIONS);
    } else if wrong.is_extra_object() && run.ending == Ending::Gone && run.rival.is_some() {
        return Some(LEFT_BEHIND);
    }
    let (answer, disturbed, raced) = (run.answer()?, history.disturbed?, run.raced()?);
    let keys = wrong.keys();
    let touches = |it: &&Revision| {
        it.who == Who::Subject && is_suspect(&[&wrong.path[0]], &it.label) && it.alters(keys)
    };
    let since: Vec<_> = journal.since(disturbed).iter().filter(touches).collect();
    let is_in_disturbed = since.last().is_some_and(|it| it.pass == disturbed);
    let is_in_status = wrong.is_in_status();
    let is_swallowed = history.passes.get(disturbed - 1).is_some_and(|it| it.outcome.is_ok());
    let is_generated =
        |it: &&Revision| it.before.is_null() && meta(&it.after, "generateName").is_some();
    let has_written =
        || journal.revisions.iter().any(|it| it.who == Who::Subject && it.pass <= disturbed);

    let has_landed = run.interception?.lands_unseen;
    let is_unread = answer == Answer::Error && !raced.route.is_write && is_in_disturbed;
    let is_same_kind =
        |it: &&Revision| raced.id().is_some_and(|id| id.resource() == it.id.resource());

    match answer {
        Answer::Resend => None,
        _ if is_unread && !is_in_status && since.iter().any(is_same_kind) => Some(NOT_ABSENT),
        _ if wrong.is_extra_object() && since.iter().any(is_generated) => Some(GENERATED),
        Answer::Error if wrong.nature == Nature::Replaced && keys[0] == "metadata" => {
            Some(DESTROYED)
        }
        _ if wrong.nature == Nature::Replaced => {
            since.iter().any(|it| it.id.is_secret()).then_some(REGENERATED)
        }
        Answer::Error if has_landed && is_in_disturbed && !is_in_status => Some(UNDONE),
        Answer::Lag => is_in_disturbed.then_some(REPEATED),
        Answer::Error if is_in_status && is_in_disturbed && !wrong.found.is_null() => {
            let at = run.log.iter().position(|it| it.is_raced)?;
            let has_given_up = is_swallowed
                && !run.log.iter().any(|it| it.pass > disturbed && it.is_subjects_write());
            since.iter().any(|it| it.at > at).then_some(if has_given_up {
                FINAL
            } else {
                UNCLEARED
            })
        }
        _ if !since.is_empty() => None,
        Answer::Error if is_swallowed => Some(SWALLOWED),
        _ if run.ending == Ending::Gone && history.passes.len() == disturbed => Some(TOO_EARLY),
        Answer::Error | Answer::Crash => has_written().then_some(SKIPPED),
    }
}
