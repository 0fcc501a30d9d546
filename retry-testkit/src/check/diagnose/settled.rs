//! Why a reconciler settled in the wrong state.

use http::Method;

use super::passes::{is_suspect, with_account};
use super::{Wrong, apply, first_few};
use crate::check::compare::Difference;
use crate::check::failure::{Failure, FailureKind};
use crate::check::field;
use crate::check::log::Who;
use crate::check::plan::Fault;
use crate::check::played::Played;
use crate::check::reconcile::{History, NEW, Revision};
use crate::json::{finalizers, meta};

const GENERATED: &str = "the child's name is generated, so a pass that doesn't see the note of it creates \
    another. Give the child a name that follows from its owner.";

const NOT_ABSENT: &str = "the pass takes a failed read for \"absent\". Use `get_opt`, and return any \
    other error.";

const REGENERATED: &str = "the pass makes the value anew without looking for the stored one. Read the Secret \
    from the server, and create it only if it is absent.";

const REPEATED: &str = "only the cached object says whether the work is done, and a cache may lag. Make the \
    work safe to repeat, or decide from an object that is read from the server.";

const UNCLEARED: &str = "the status keeps what a failed pass put there. Clear it in each pass that succeeds: \
    apply the whole status, or send `null` in a merge patch.";

const FINAL: &str = "the pass stores an error as the outcome, and no later pass tries again. Return the \
    error, so that the controller runs the pass again.";

const SKIPPED: &str = "later passes took the work for done, since an earlier write had landed. Decide on each \
    write from the object that it changes, or record the work only once it is done.";

const SWALLOWED: &str = "the request's error was thrown away, and the pass went on as if it had worked. Return \
    the error with `?`.";

const DESTROYED: &str = "a passing error has the pass delete an object that holds data. Return the error, and \
    delete only for a reason that the object or the server's reply shows.";

const TOO_EARLY: &str = "the object went before its clean-up was done. Remove the finalizer last, as kube's \
    `finalizer()` does.";

const WHOLE: &str = "the write replaces the whole object, with the finalizers of others. Apply it, or use \
    `upsert`. If nothing else may put a finalizer on it, add `.ignore(\"/metadata/finalizers\")`.";

const HISTORY: &str = "If such a field only records what happened, leave it out with `.ignore`.";

const FINALIZERS: &str = "the write replaces the list of finalizers, and has no resourceVersion. Use kube's \
    `finalizer()`.";

pub(super) fn wrong_state(story: &str, run: &Played, history: &History, wrong: &Wrong) -> Failure {
    let mut summary = format!("{story}. The reconciler then settled in the wrong state.");
    if let Some(ending) = &wrong.verify {
        summary = format!("{summary} `verify` {ending}");
    }
    let suspects: Vec<_> = wrong.fields.iter().map(|it| &*it.path[0]).collect();
    let lines = first_few(wrong.fields.iter().map(ToString::to_string).collect());
    let cause = wrong
        .fields
        .iter()
        .find_map(|it| if wrong.is_erased { erasure(run, it) } else { cause(run, history, it) });
    let failure = with_account(Failure::new(FailureKind::WrongState, summary), run, &suspects)
        .with_list("Differences", &lines, 0)
        .with_cause(cause);
    let may_be_history = |it: &Difference| {
        it.keys().first().is_some_and(|it| it == "status") && !it.is_of_condition()
    };
    let is_error = matches!(cause, Some(UNCLEARED | FINAL));
    if !wrong.is_erased
        && !is_error
        && !wrong.fields.is_empty()
        && wrong.fields.iter().all(may_be_history)
    {
        failure.with_note(HISTORY)
    } else {
        failure
    }
}

fn erasure(run: &Played, wrong: &Difference) -> Option<&'static str> {
    let is_finalizers = field::pointer(wrong.keys()) == "/metadata/finalizers";
    let eraser = || {
        let mut revisions = run.history.as_ref()?.journal.revisions.iter();
        let last = revisions.rfind(|it| it.label == wrong.path[0] && it.alters(wrong.keys()))?;
        let write = &run.log[last.at];
        if write.aim.method == Method::PUT && finalizers(write.body()).is_empty() {
            Some(WHOLE)
        } else {
            write.is_unversioned_update().then_some(FINALIZERS)
        }
    };
    apply::erasure(run, wrong).or_else(|| eraser().filter(|_| is_finalizers))
}

fn cause(run: &Played, history: &History, wrong: &Difference) -> Option<&'static str> {
    let (fault, disturbed, raced) = (history.fault?, history.disturbed?, run.raced()?);
    let keys = wrong.keys();
    let touches = |it: &&Revision| {
        it.who == Who::Call && is_suspect(&[&wrong.path[0]], &it.label) && it.alters(keys)
    };
    let since: Vec<_> = history.journal.since(disturbed).iter().filter(touches).collect();
    let is_in_disturbed = since.last().is_some_and(|it| it.pass == disturbed);
    let is_in_status = keys.first().is_some_and(|it| it == "status");
    let is_swallowed = matches!(history.passes[disturbed - 1].outcome, Some(Ok(_)));
    let is_generated =
        |it: &&Revision| it.before.is_null() && meta(&it.after, "generateName").is_some();
    let has_written =
        || history.journal.revisions.iter().any(|it| it.who == Who::Call && it.pass <= disturbed);

    let is_unread = fault == Fault::Failure && !raced.aim.is_write && is_in_disturbed;
    let is_same_kind =
        |it: &&Revision| raced.id().is_some_and(|id| id.resource() == it.id.resource());

    match fault {
        _ if is_unread && !is_in_status && since.iter().any(is_same_kind) => Some(NOT_ABSENT),
        _ if wrong.is_extra_object() && since.iter().any(is_generated) => Some(GENERATED),
        Fault::Failure if wrong.found == NEW && keys[0] == "metadata" => Some(DESTROYED),
        _ if wrong.found == NEW => {
            since.iter().any(|it| it.id.resource() == "secrets").then_some(REGENERATED)
        }
        Fault::Lag => is_in_disturbed.then_some(REPEATED),
        Fault::Failure if is_in_status && is_in_disturbed && !wrong.found.is_null() => {
            let at = run.log.iter().position(|it| it.is_raced)?;
            let has_given_up = is_swallowed
                && !run.log.iter().any(|it| it.pass > disturbed && it.is_calls_write());
            since.iter().any(|it| it.at > at).then_some(if has_given_up {
                FINAL
            } else {
                UNCLEARED
            })
        }
        _ if !since.is_empty() => None,
        Fault::Failure if is_swallowed => Some(SWALLOWED),
        _ if run.ends_gone() && history.passes.len() == disturbed => Some(TOO_EARLY),
        Fault::Failure | Fault::Crash => has_written().then_some(SKIPPED),
    }
}
