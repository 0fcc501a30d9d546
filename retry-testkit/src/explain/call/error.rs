//! Why a call failed once a rival had got in.

use retry_runtime::{Class, GiveUpReason, classify};

use super::sides::{Sides, asks_for};
use crate::explain::apply;
use crate::trace::{Exchange, Outcome, Trace};

const FINALIZER: &str = "kube's `finalizer()` leaves a refused patch to the controller, which runs it \
    again. Check it with `reconcile`, which does so too.";

const GIVES_WAY: &str = "the call also fails when the rival has run before it, so a retry can't help. \
    If it means to give way, as for a lease, check it with `run_replicas`.";

const CREATE: &str = "the rival created the object first. Use `ensure_created` or `upsert`.";

pub(crate) fn cause(run: &Trace, fails_anyway: bool) -> Option<String> {
    let Sides { before, since, is_resent } = &Sides::of(run);
    let error = run.error();
    let gives_way = || fails_anyway.then(|| GIVES_WAY.to_owned());
    let Some((at, refused)) = last_refusal(since) else { return gives_way() };
    let (id, class) = (refused.id()?, refused.class?);
    let first = since.iter().position(|it| it.route == refused.route)?;
    let attempts = || since.iter().filter(|it| it.route == refused.route);
    let is_stale = [Class::Conflict, Class::PatchRejected].contains(&class);

    let version = refused.sent_version().filter(|_| is_stale && first < at);
    if let Some(version) =
        version.filter(|&sent| attempts().all(|it| it.sent_version() == Some(sent)))
    {
        let why = if asks_for(&since[first..], id) {
            "The call reads the object again, but writes the old copy. Change and write what it has just read."
        } else {
            "The object is read outside the retried code, or from a cache that lags. Read it from the API server in each attempt."
        };
        let (count, bound) =
            (attempts().count(), if error.is_none() { " And limit the attempts." } else { "" });
        return Some(format!("all {count} attempts sent resourceVersion {version}. {why}{bound}"));
    }
    let (error, has_read) = (error?, asks_for(before, id) || asks_for(&since[..at], id));
    let is_deleted = run.changes.iter().any(|it| it.path.id == *id && it.after.is_null());
    let cause = match class {
        Class::NotFound | Class::AlreadyExists if *is_resent => {
            return Some(format!(
                "the first copy did the work, so the second got `{class}`. Count that reply as done, as `ensure_created` does for a create."
            ));
        }
        Class::NotFound if is_deleted => {
            "the rival deleted the object, and no retry brings it back. Count \"gone\" as done: return `Ok` \
             where `classify!` gives `Class::NotFound`."
        }
        Class::FieldManagerConflict => apply::conflict(refused),
        Class::AlreadyExists if !has_read => CREATE,
        Class::PatchRejected if run.has_failed_in_kubes_finalizer() => FINALIZER,
        _ if fails_anyway => GIVES_WAY,
        // It did try again, and the requests don't show why that wasn't enough.
        _ if first < at || asks_for(&since[at + 1..], id) => return None,
        Class::Conflict => conflict(run, &error)?,
        Class::AlreadyExists | Class::PatchRejected
            if has_read && is_left_out_of_on(run, class) =>
        {
            let helper = if class == Class::AlreadyExists { ", or use `upsert`" } else { "" };
            return Some(format!(
                "the reply was `{class}`, which `on` doesn't hold. Write `on = [conflict, {class}]`{helper}."
            ));
        }
        Class::AlreadyExists => CREATE,
        Class::PatchRejected if has_read => {
            "the rival changed what the patch relies on, and nothing retries. Make the change with `retrying!`."
        }
        Class::Other if has_read && refused.code == 422 && refused.is_unversioned_update() => {
            "the write has no resourceVersion, so the server applied it over the rival's change, and found \
             the result invalid. Send the version that was read, and retry, as `retrying!` does."
        }
        _ => return None,
    };
    Some(cause.to_owned())
}

/// The last request, if that failed, or else the last write that was refused and never made good.
fn last_refusal<'a>(since: &[&'a Exchange]) -> Option<(usize, &'a Exchange)> {
    since.iter().copied().enumerate().rfind(|&(at, request)| {
        let later = &since[at + 1..];
        request.class.is_some()
            && (request.route.is_write || later.is_empty())
            && !later.iter().any(|it| it.route == request.route)
    })
}

fn conflict(run: &Trace, error: &str) -> Option<&'static str> {
    const HIDDEN: &str = "the reply was a conflict, and the error no longer shows it, as after \
        `.map_err(|_| …)`. Keep kube's error as the source of yours, inside `#[retry_on_conflict]`.";
    if run.outcome().is_some_and(Outcome::is_panic) {
        return Some(
            "the call panics on a conflict. Return the error with `?`, inside `#[retry_on_conflict]`.",
        );
    }
    match run.decision.map(|it| (it.class, it.gave_up)) {
        Some((Some(Class::Conflict), Some(GiveUpReason::NotRetryable))) => {
            Some("the policy doesn't retry conflicts. Add `conflict` to `on`.")
        }
        Some((Some(Class::Conflict), Some(GiveUpReason::Steps))) => {
            Some("the policy allows one attempt. Raise its `steps`.")
        }
        Some((Some(Class::Conflict), _)) => None,
        None if classify!(error, kube = none) == Class::Conflict => Some(
            "nothing retries the conflict. Put `#[retry_on_conflict]` on a function that reads, changes and writes.",
        ),
        _ => Some(HIDDEN),
    }
}

/// Whether the attribute, `retry!` or a helper saw that class, and didn't retry it.
fn is_left_out_of_on(run: &Trace, class: Class) -> bool {
    let decision = run.decision.map(|it| (it.class, it.gave_up));
    decision == Some((Some(class), Some(GiveUpReason::NotRetryable)))
}
