//! Why a call that returned `Ok` left the wrong state.

use http::Method;
use retry_runtime::Class;
use serde_json::Value;

use super::sides::{Sides, asks_for, last_seen};
use crate::compare::Difference;
use crate::explain::apply;
use crate::explain::wrong::Wrong;
use crate::field::up_to_list;
use crate::path::ObjectId;
use crate::trace::{Exchange, Trace, Who};

const TWICE: &str = "the change was made twice, since the call can't tell that its first write landed. \
    Make it safe to repeat, by setting a value or by recording that it was done. Or make it with \
    `retrying!`, and don't retry that call's errors.";

const BLIND_DELETE: &str = "the call decided on the delete from a read that was old by then. Send the \
    version that was read in the delete's `preconditions`, inside `#[retry_on_conflict]`.";

const STRICT_VERIFY: &str = "`verify` fails on the kit's annotation, with no race. Others annotate \
    objects too, so have it allow annotations that it doesn't know.";

const FALLBACK: &str = "after the conflict, the call wrote again with no resourceVersion, and overwrote \
    the rival's change. Drop that fallback, and put `#[retry_on_conflict]` on the read, change and write.";

const WHOLE: &str = "the write replaces a whole object, map or list, and leaves out what others keep \
    there. A fresh resourceVersion doesn't prevent that. Change only your own fields and items in the \
    stored object, with `retrying!`.";

const WHOLE_AND_BLIND: &str = "the write has no resourceVersion, and replaces a whole object or list in \
    which others keep things too. Change only your own fields and items in the stored object, with \
    `retrying!`.";

const BOTH_SET: &str = "the call sets that field too. If either may win, make the bystander a `.rival`. \
    If the bystander only fills in a default there, store that in `setup`.";

const OLD_COPY: &str = "the retry put a fresh resourceVersion on an old copy, which overwrote the \
    rival's change. Make the change to the object that was just read, and write that.";

const SECOND_READ: &str = "the write has the resourceVersion of a later read than the one that its \
    value came from. Make the change to the object whose version you send.";

const COMPUTED: &str = "each attempt sent the same value, though the rival had changed the stored one. \
    Compute it inside the retried code, from the object that was just read.";

const DRAINED: &str = "the next attempt didn't make the same change. The first may have used up its \
    input, as `take`, `drain` and `pop` do. Clone the input inside the retried code.";

fn no_version(is_list: bool) -> String {
    let list = if is_list { " A patch replaces a list whole." } else { "" };
    format!(
        "the write has no resourceVersion, so the server couldn't refuse it, and it overwrote the \
         rival's change.{list} Send the version that was read, and retry, as `retrying!` does."
    )
}

pub(crate) fn cause(run: &Trace, wrong: &Wrong, is_replica: bool) -> Option<String> {
    let is_annotated_last =
        run.rival.is_none() && run.log.last().is_some_and(|it| it.who == Who::Rival);
    if is_annotated_last && wrong.verify.is_some() {
        return Some(STRICT_VERIFY.to_owned());
    }
    let sides = &Sides::of(run);
    // Wrong values may come from any write.
    let is_suspect =
        |it: &Exchange| wrong.values.is_some() || wrong.fields.iter().any(|d| is_about(d, it));
    if sides.is_resent {
        let raced = sides.since.first().filter(|it| is_suspect(it))?;
        let is_again = |it: &&Exchange| it.has_landed() && it.route == raced.route;
        return sides.since.iter().any(is_again).then(|| TWICE.to_owned());
    }
    let mut erased = wrong.fields.iter().filter(|_| wrong.is_erased);
    erased
        .find_map(|field| apply::erasure(run, field))
        .map(str::to_owned)
        .or_else(|| repeated(sides, wrong))
        .or_else(|| wrong.fields.iter().find_map(|field| overwritten(run, sides, wrong, field)))
        .or_else(|| blind_delete(run, sides, wrong))
        .or_else(|| dropped(run, sides, wrong, &is_suspect, is_replica))
        .or_else(|| {
            let raced =
                sides.since.first().filter(|it| it.has_landed() && wrong.values.is_some())?;
            let is_blind = raced.is_unversioned_update() && is_stale(run, sides, raced.id()?);
            is_blind.then(|| no_version(false))
        })
}

fn is_about(difference: &Difference, request: &Exchange) -> bool {
    let label = &difference.path[0];
    let is_of_kind =
        request.id().is_some_and(|id| label.split(['/', '.']).next() == Some(&id.plural));
    let is_unnamed = difference.is_unnamed() || !request.route.object.contains('/');
    *label == request.route.object || (is_of_kind && (is_unnamed || difference.is_extra_object()))
}

/// Whether the call had read the object before the rival changed it.
fn is_stale(run: &Trace, sides: &Sides<'_>, id: &ObjectId) -> bool {
    asks_for(&sides.before, id) && run.changes.iter().any(|it| it.path.id == *id)
}

/// A delete with no version, of an object that the rival had changed.
fn blind_delete(run: &Trace, sides: &Sides<'_>, wrong: &Wrong) -> Option<String> {
    let at = sides.since.iter().position(|it| {
        let is_delete = it.route.method == Method::DELETE && it.has_landed();
        is_delete && wrong.fields.iter().any(|field| is_about(field, it))
    })?;
    let (delete, id) = (sides.since[at], sides.since[at].id()?);
    let is_blind = delete.sent_version().is_none() && !asks_for(&sides.since[..at], id);
    (is_blind && is_stale(run, sides, id)).then(|| BLIND_DELETE.to_owned())
}

/// A write that each attempt makes, though only one attempt should.
fn repeated(sides: &Sides<'_>, wrong: &Wrong) -> Option<String> {
    let at = sides.since.iter().position(|it| it.route.is_write && it.class.is_some())?;
    let (refused, after) = (sides.since[at], &sides.since[at + 1..]);
    let is_wrong =
        |it: &&&Exchange| it.has_landed() && wrong.fields.iter().any(|d| is_about(d, it));
    let is_extra =
        |it: &Exchange| wrong.fields.iter().any(|d| d.is_extra_object() && is_about(d, it));
    let repeats = |first: &Exchange| {
        let kind = |it: &Exchange| it.id().map(ObjectId::resource);
        let is_same = |it: &Exchange| {
            it.route == first.route || (it.route.method == Method::POST && kind(it) == kind(first))
        };
        after.iter().filter(|it| it.has_landed() && is_same(it)).count()
    };

    let mut earlier = sides.before.iter().chain(&sides.since[..at]).filter(is_wrong);
    // The refused write's own retry is no repeat.
    if let Some(first) = earlier.find(|it| repeats(it) > usize::from(it.route == refused.route)) {
        let fix = if is_extra(first) {
            "Create Events and other objects after the retried code, or give them a fixed name."
        } else {
            "Give each write a retry of its own, or make the first safe to repeat."
        };
        let (method, object) = (&first.route.method, &first.route.object);
        return Some(format!("the retry repeated an earlier write, {method} {object}. {fix}"));
    }
    let fix =
        "each attempt creates an object. Create Events and other objects after the retried code.";
    after.iter().filter(is_wrong).any(|it| is_extra(it) && repeats(it) > 1).then(|| fix.to_owned())
}

/// A write that landed, and gave this field its wrong value.
fn overwritten(
    run: &Trace,
    sides: &Sides<'_>,
    wrong: &Wrong,
    field: &Difference,
) -> Option<String> {
    let keys = field.path.get(1..).filter(|keys| !keys.is_empty())?;
    let value = |object: &'_ Value| up_to_list(object, keys).cloned().unwrap_or_default();
    let is_candidate = |it: &&Exchange| it.has_landed() && is_about(field, it);
    let end = value(&sides.since.iter().copied().rfind(is_candidate)?.reply);
    let at = sides
        .since
        .iter()
        .position(|it| is_candidate(it) && sent(it, keys).is_some() && value(&it.reply) == end)?;
    let (write, between) = (sides.since[at], &sides.since[..at]);
    let id = write.id()?;
    let refused =
        between.iter().find(|it| it.id() == Some(id) && it.class == Some(Class::Conflict));
    let [old, new] = [&sides.before[..], between].map(|reads| last_seen(reads, id).map(value));

    let is_left_out = wrong.is_erased && (field.found.is_null() || field.found.is_array());

    let cause = match (old, new, refused) {
        _ if is_left_out && write.is_unversioned_update() => WHOLE_AND_BLIND,
        _ if is_left_out => WHOLE,
        (None, ..) if wrong.is_erased => BOTH_SET,
        (_, None, Some(_)) if write.is_unversioned_update() => FALLBACK,
        (Some(old), None, None) if write.is_unversioned_update() && is_stale(run, sides, id) => {
            return Some(no_version(old.is_array()));
        }
        (old, new, refused) => {
            if let Some(source) = stale_source(run, sides, between, id) {
                return Some(format!(
                    "the call read {source} before the rival changed it, and nothing ties the write to \
                     that read. Inside the retried code, read the object to write first, then {source}, \
                     and send the version from the first read."
                ));
            }
            let (old, new, now) = (old?, new?, sent(write, keys)?);
            match refused.map(|it| sent(it, keys)) {
                _ if write.sent_version().is_none() => return None,
                None if old != new => SECOND_READ,
                Some(_) if old != new && now == old => OLD_COPY,
                Some(Some(first)) if old != new && now == first => COMPUTED,
                Some(Some(first)) if now == new && first != old => DRAINED,
                _ => return None,
            }
        }
    };
    Some(cause.to_owned())
}

/// An object that the call only reads, and last read before the rival changed it.
fn stale_source(
    run: &Trace,
    sides: &Sides<'_>,
    between: &[&Exchange],
    target: &ObjectId,
) -> Option<String> {
    let requests = || sides.before.iter().chain(&sides.since);
    let source = run.changes.iter().map(|change| &change.path.id).find(|&id| {
        id != target
            && asks_for(&sides.before, id)
            && !asks_for(between, id)
            && !requests().any(|it| it.route.is_write && it.id() == Some(id))
    });
    Some(source?.label(&run.state.namespace))
}

/// A write that met a conflict, and whose change was never made.
fn dropped(
    run: &Trace,
    sides: &Sides<'_>,
    wrong: &Wrong,
    is_suspect: &impl Fn(&Exchange) -> bool,
    is_replica: bool,
) -> Option<String> {
    let at =
        sides.since.iter().position(|it| it.class == Some(Class::Conflict) && is_suspect(it))?;
    let (refused, after) = (sides.since[at], &sides.since[at + 1..]);
    if after.iter().any(|it| it.route == refused.route) {
        let is_dropped = |field: &Difference| {
            let sends = |it: &Exchange| is_about(field, it) && sent(it, &field.path[1..]).is_some();
            sends(refused)
                && !field.expected.is_null()
                && !after.iter().any(|it| it.route.is_write && sends(it))
        };
        return wrong.fields.iter().any(is_dropped).then(|| DRAINED.to_owned());
    }
    let earlier = [&sides.before[..], &sides.since[..at]].concat();
    let landed = earlier.iter().rposition(|it| it.has_landed());
    let starts_again = |&landed: &usize| {
        after.first().is_some_and(|next| earlier[..=landed].iter().any(|it| it.route == next.route))
    };
    if let Some(landed) = landed.filter(starts_again) {
        return Some(format!(
            "the retry skipped {}, since {} had landed by then. Give each write a retry of its own, \
             and decide on each by what it changes.",
            refused.route, earlier[landed].route
        ));
    }
    if run.decision.is_some_and(|it| it.class == Some(Class::Conflict) && it.gave_up.is_none()) {
        let id = refused.id()?;
        let version = |it: &Value| it["metadata"]["resourceVersion"].clone();
        let has_read_again =
            last_seen(after, id).map(version) != last_seen(&earlier, id).map(version);
        return (has_read_again && asks_for(after, id)).then(|| DRAINED.to_owned());
    }
    if after.iter().any(|it| it.route.is_write && it.id() == refused.id()) {
        return None;
    }
    let cause = "the write was refused, and its error was thrown away, as by `let _ =` or `.ok()`. \
        Return it with `?`, inside `#[retry_on_conflict]`.";
    let or = " If the call means to give way, as for a lease, check it with `run_replicas`.";
    Some([cause, if is_replica { "" } else { or }].concat())
}

/// What `write` sets that field to, or the list that holds it. `None` if it leaves the field alone.
fn sent(write: &Exchange, keys: &[String]) -> Option<Value> {
    let to_status = write.route.subresource.is_some();
    if to_status && !["status", "metadata"].contains(&keys.first()?.as_str()) {
        return None;
    }
    let mut parts = write.sent_parts().into_iter();
    let found = parts.find_map(|(start, value)| up_to_list(value, keys.strip_prefix(&start[..])?));
    found.cloned().or((write.route.method == Method::PUT).then_some(Value::Null))
}
