//! What a comparison of end states can't see in a value that is random, or a time: whether it was
//! made anew.

use std::collections::BTreeSet;

use serde_json::Value;

use super::difference::{Difference, Nature};
use super::rules::Rules;
use super::times::{may_repeat, timeless};
use crate::field;
use crate::path::ObjectId;
use crate::trace::{Answer, Journal, Trace, changed_fields};

/// The kinds whose contents are lost if an object is deleted and made again.
const STORAGE: [&str; 3] = ["persistentvolumeclaims", "persistentvolumes", "namespaces"];

/// `sound` are undisturbed runs.
pub(crate) fn regenerated(sound: &[&Trace], raced: &Trace, rules: &Rules) -> Vec<Difference> {
    let mut found = needless(sound, raced, rules);
    found.extend(missed(sound, raced, rules));
    found
}

/// The values that were there before the fault and were replaced, though no undisturbed run
/// replaces them. Other values may rightly follow a retry, so it is for a Secret's data, storage, and what
/// comes of a failed read.
fn needless(sound: &[&Trace], raced: &Trace, rules: &Rules) -> Vec<Difference> {
    let Some(disturbed) = raced.history.disturbed else { return Vec::new() };
    let since = disturbed.max(raced.history.first_pass());
    let is_failed_read =
        raced.answer() == Some(Answer::Error) && raced.raced().is_some_and(|it| !it.route.is_write);
    let mut found = Vec::new();
    for (label, id) in revised(&raced.journal, since) {
        let Some([then, end]) = raced.journal.span(label, since) else { continue };
        for keys in changed_fields(then, end) {
            let is_watched = match keys[0].as_str() {
                "data" if id.is_secret() => true,
                "metadata" => keys[1] == "uid" && STORAGE.contains(&&*id.resource()),
                "status" => false,
                _ => is_failed_read,
            };
            let is_kept = |run: &&Trace| keeps(run, (label, id), &keys);
            let [old, new] = [then, end].map(|it| field::get(it, &keys));
            let is_replaced =
                old.is_string() && new.is_string() && timeless(id, old) != timeless(id, new);
            if is_watched && is_replaced && !rules.omits(id, &keys) && sound.iter().all(is_kept) {
                found.push(difference(label, &keys, Nature::Replaced));
            }
        }
    }
    found
}

/// Whether that run never replaces the field in its step. If it has no such field, a name differs from run to
/// run, and any object of the kind may be the one.
fn keeps(run: &Trace, (label, id): (&str, &ObjectId), keys: &[String]) -> bool {
    let revisions = run.journal.since(run.history.first_pass());
    let own = revisions.iter().filter(|it| it.label == label);
    let end = run.journal.last(label).map(|it| field::get(it, keys));
    let mut values = own.flat_map(|it| it.values(keys)).chain(end).skip_while(|it| it.is_null());
    match values.next() {
        Some(first) => values.all(|it| it == first),
        None => revisions.iter().all(|it| it.before.is_null() || it.id.resource() != id.resource()),
    }
}

/// The values outside a status that each undisturbed run replaces, and that are as the step found them.
fn missed(sound: &[&Trace], raced: &Trace, rules: &Rules) -> Vec<Difference> {
    let mut found = Vec::new();
    for (label, id) in revised(&sound[0].journal, sound[0].history.first_pass()) {
        let Some([start, end]) = span(sound[0], label) else { continue };
        let (uid, mut fields) = (field::owned(&["metadata", "uid"]), changed_fields(start, end));
        if fields.contains(&uid) {
            fields = vec![uid];
        }
        for keys in fields.iter().filter(|it| it[0] != "status" && !rules.omits(id, it)) {
            let values = |run| span(run, label).map(|it| it.map(|it| field::get(it, keys)));
            let is_new = |run| values(run).is_some_and(|[start, end]| start != end);
            let is_old = values(raced).is_some_and(|[start, end]| {
                start == end && (start.is_string() || start.is_number()) && !may_repeat(start)
            });
            if is_old && sound.iter().copied().all(is_new) {
                found.push(difference(label, keys, Nature::Kept));
            }
        }
    }
    found
}

/// That object at the start of the run's step, and at its end.
fn span<'a>(run: &'a Trace, label: &str) -> Option<[&'a Value; 2]> {
    run.journal.span(label, run.history.first_pass())
}

/// Each object that has changed from that pass on, once.
fn revised(journal: &Journal, since: usize) -> Vec<(&str, &ObjectId)> {
    let mut seen = BTreeSet::new();
    let firsts = journal.since(since).iter().filter(|it| seen.insert(it.label.clone()));
    firsts.map(|it| (&*it.label, &it.id)).collect()
}

fn difference(label: &str, keys: &[String], nature: Nature) -> Difference {
    let path = [&[label.to_owned()], keys].concat();
    Difference { path, nature, expected: Value::Null, found: Value::Null }
}
