//! What a rival changed, and how much of that is left at the end.

use std::collections::BTreeSet;

use serde_json::Value;

use super::difference::{Difference, INSIDE};
use super::rules::Rules;
use crate::field::{identity, inside};
use crate::json::{entries, items};
use crate::trace::{Change, State};

/// The parts of `changes` that `end` lacks, each with its change.
pub(crate) fn lost<'a>(
    changes: &'a [Change],
    end: &State,
    rules: &Rules,
) -> Vec<(&'a Change, Difference)> {
    let mut all = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        let id = &change.path.id;
        if rules.omits(id, &[]) {
            continue;
        }
        let masked = |object: &Value| rules.masked(object, id, end);
        let (before, after) = (masked(&change.before), masked(&change.after));
        let lacking =
            |object: &Value| missing(&before, &after, &masked(object), &[id.label(&end.namespace)]);
        let mut found = lacking(end.objects.get(id).map_or(&Value::Null, |it| it));
        // The rival may have changed its own mind.
        for later in changes[index + 1..].iter().filter(|it| it.path.id == *id) {
            let [was, is] = [&*later.before, &*later.after].map(lacking);
            let has = |list: &[Difference], it: &Difference| list.iter().any(|d| d.path == it.path);
            found.retain(|it| has(&was, it) || !has(&is, it));
        }
        all.extend(found.into_iter().map(|difference| (change, difference)));
    }
    all
}

fn missing(before: &Value, after: &Value, end: &Value, path: &[String]) -> Vec<Difference> {
    let whole = || vec![Difference::new(path, after, end)];
    // A missing or extra object is one difference, and not one for each field.
    let may_be_absent = |it: &Value| it.is_null() && path.len() != 1;
    let all_are = |is_kind: fn(&Value) -> bool| {
        [after, end].into_iter().all(|it| is_kind(it) || may_be_absent(it))
            && (is_kind(after) || is_kind(before))
    };
    // A typed write fills in zeros for fields that aren't its own, and their owner may set them.
    let is_zero = *after == 0 || *after == false || after == "";
    if before == after || after == end || (before.is_null() && is_zero && !end.is_null()) {
        Vec::new()
    } else if all_are(Value::is_object) {
        let keys: BTreeSet<_> = entries(before).chain(entries(after)).map(|it| it.0).collect();
        let field =
            |key: &String| missing(&before[key], &after[key], &end[key], &inside(path, key));
        keys.into_iter().flat_map(field).collect()
    } else if all_are(Value::is_array) && is_kept(items(before), items(after), items(end)) {
        Vec::new()
    } else {
        whole()
    }
}

/// Whether `end` has each item that was added or changed, and none that was removed.
fn is_kept(before: &[Value], after: &[Value], end: &[Value]) -> bool {
    let count = |list: &[Value], item: &Value| list.iter().filter(|it| *it == item).count();
    let added: Vec<_> = after.iter().filter(|it| count(after, it) > count(before, it)).collect();
    let removed: Vec<_> = before.iter().filter(|it| count(after, it) < count(before, it)).collect();

    let has_stayed = |item: &&Value| {
        let key = identity(item, after);
        let is_same = |other: &&Value| key.is_none_or(|key| other[key] == item[key]);
        let is_clear = key.is_some() || (added.len(), removed.len()) == (1, 1);
        let old =
            removed.iter().copied().find(|it| is_clear && is_same(it)).unwrap_or(&Value::Null);
        let holds = |other: &&Value| missing(old, item, other, &INSIDE).is_empty();
        end.iter().filter(is_same).filter(holds).count() >= count(after, item)
    };
    let is_back = |item: &&Value| match identity(item, before) {
        Some(key) => {
            let has = |list: &[Value]| list.iter().any(|it| it[key] == item[key]);
            has(end) && !has(after)
        }
        None => count(end, item) > count(after, item),
    };
    added.iter().all(has_stayed) && !removed.iter().any(is_back)
}
