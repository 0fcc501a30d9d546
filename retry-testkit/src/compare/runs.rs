//! Compares what a raced run left with what several sound runs left.
//!
//! Where the sound runs disagree, the value is noise, such as a UID or a random token. Of a
//! text, [`texts`] still compares what it can.
//!
//! ```text
//! sound  {"count": 1, "token": "x7"}
//! sound  {"count": 1, "token": "k2"}
//! raced  {"count": 2, "token": "p9"}   differs only at /count
//! ```
//!
//! The order of a list is no difference, and nor is an empty map or a `null` beside an absent one.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::difference::{Difference, INSIDE, place};
use super::rules::Rules;
use super::texts;
use super::times::{TIME, decoded};
use crate::field::inside;
use crate::json::{entries, items};
use crate::path::ObjectId;
use crate::trace::State;

pub(crate) fn differences(sound: &[&State], raced: &State, rules: &Rules) -> Vec<Difference> {
    // More sound runs can only excuse more, and most raced runs need no excuse.
    if sound.len() > 2 && differences(&sound[..2], raced, rules).is_empty() {
        return Vec::new();
    }
    let all = comparable(&[sound, &[raced]].concat(), &Names::of(sound), rules);
    let (raced, sound) = all.split_last().expect("the raced one is there");
    let mut found = between(&sound.iter().collect::<Vec<_>>(), raced, &[]);
    found.retain(|difference| !rules.excuses(difference));
    found
}

/// Where the sound runs differ from one another.
pub(crate) fn varying(sound: &[&State], rules: &Rules) -> Vec<Difference> {
    from_first(&comparable(sound, &Names::of(sound), rules))
}

/// The places that `differences` can't compare in full, each with the reason.
pub(crate) fn noise(sound: &[&State], rules: &Rules) -> Vec<(String, &'static str)> {
    let sound = comparable(sound, &Names::of(sound), rules);
    let varying = from_first(&sound).into_iter().map(|mut difference| {
        // The key itself may be made up anew.
        let Difference { path, expected, found, .. } = &mut difference;
        if path.len() > 1 && (expected.is_null() || found.is_null()) {
            path.pop();
            path.push("*".into());
        }
        (difference.place(), "it differs from run to run")
    });
    let timed = sound.first().map(|first| times(first, &[])).unwrap_or_default();
    varying.chain(timed.iter().map(|it| (place(it), "the time in it"))).collect()
}

fn from_first(sound: &[Value]) -> Vec<Difference> {
    sound.iter().skip(1).flat_map(|other| between(&[&sound[0]], other, &[])).collect()
}

/// How objects are told apart. One whose name changes from run to run is known only by its kind.
struct Names {
    stable: BTreeSet<String>,
    /// The kinds that have an object of the other sort.
    unstable: BTreeSet<String>,
}

impl Names {
    fn of(runs: &[&State]) -> Self {
        let each: Vec<BTreeSet<_>> =
            runs.iter().map(|run| labels(run).map(|it| it.1).collect()).collect();
        let (mut stable, mut unstable) = (BTreeSet::new(), BTreeSet::new());
        for (id, label) in runs.iter().copied().flat_map(labels) {
            if each.iter().all(|it| it.contains(&label)) {
                stable.insert(label)
            } else {
                unstable.insert(id.plural.clone())
            };
        }
        Self { stable, unstable }
    }
}

fn labels(state: &State) -> impl Iterator<Item = (&ObjectId, String)> {
    state.objects.keys().map(|id| (id, id.label(&state.namespace)))
}

/// For each state, a map from each object's label to what is compared of it.
fn comparable(states: &[&State], names: &Names, rules: &Rules) -> Vec<Value> {
    // What `install` made, and no run changed, is one shared value. A CRD is large.
    let is_shared = |id: &ObjectId, object: &Arc<Value>| {
        states.len() > 1
            && states.iter().all(|it| it.objects.get(id).is_some_and(|it| Arc::ptr_eq(it, object)))
    };
    let of_state = |state: &&State| {
        let mut all = Map::new();
        for (id, label) in labels(state) {
            if rules.omits(id, &[]) || is_shared(id, &state.objects[id]) {
                continue;
            }
            let object = rules.comparable(&state.objects[id], id, state);
            if names.stable.contains(&label) || !names.unstable.contains(&id.plural) {
                all.insert(label, object);
            } else if let Value::Array(list) =
                all.entry(format!("{}/*", id.plural)).or_insert(Value::Array(Vec::new()))
            {
                list.push(object);
            }
        }
        Value::Object(all)
    };
    states.iter().map(of_state).collect()
}

/// Leaves out those that the server sets on every object.
fn times(value: &Value, path: &[String]) -> Vec<Vec<String>> {
    if value.as_str().is_some_and(|text| text.contains(TIME)) {
        return vec![path.to_vec()];
    }
    let fields =
        entries(value).filter(|it| !["creationTimestamp", "deletionTimestamp"].contains(&&**it.0));
    let items = items(value).iter().enumerate().map(|(index, it)| (inside(path, &index), it));
    let all = fields.map(|(key, it)| (inside(path, key), it)).chain(items);
    all.flat_map(|(path, it)| times(it, &path)).collect()
}

fn between(sound: &[&Value], found: &Value, path: &[String]) -> Vec<Difference> {
    let first = sound[0];
    let whole = || vec![Difference::new(path, first, found)];
    // A missing or extra object is one difference, and not one for each field.
    let is_map = |it: &&Value| it.is_object() || (it.is_null() && path.len() != 1);
    let length = |it: &Value| it.as_array().map(Vec::len);

    if sound.contains(&found) {
        Vec::new()
    } else if sound.iter().all(is_map) && is_map(&found) {
        in_maps(sound, found, path).unwrap_or_else(whole)
    } else if first.is_array() && sound.iter().all(|it| length(it) == length(first)) {
        if length(found) == length(first) { in_lists(sound, found, path) } else { whole() }
    } else if sound.iter().all(|it| *it == first) || !is_like_noise(sound, found) {
        whole()
    } else {
        Vec::new()
    }
}

/// Whether `found` could be one more of the `sound` values, which differ from one another.
fn is_like_noise(sound: &[&Value], found: &Value) -> bool {
    let all = [sound, &[found]].concat();
    let Some(texts) =
        all.iter().map(|it| it.as_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
    else {
        return sound.iter().any(|it| discriminant(*it) == discriminant(found));
    };
    // A Secret's values are in base64.
    let texts = all.iter().map(|it| decoded(it)).collect::<Option<Vec<_>>>().unwrap_or(texts);
    let as_json = |text: &String| serde_json::from_str(text).ok().filter(Value::is_object);
    if let Some(maps) = texts.iter().map(as_json).collect::<Option<Vec<_>>>() {
        let maps: Vec<_> = maps.iter().collect();
        return between(&maps[..sound.len()], maps[sound.len()], &INSIDE).is_empty();
    }
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    texts::fits(&texts[..sound.len()], texts[sound.len()])
}

/// `None` if the keys are noise themselves, and there are too many or too few.
fn in_maps(sound: &[&Value], found: &Value, path: &[String]) -> Option<Vec<Difference>> {
    fn keys(map: &Value) -> BTreeSet<&String> {
        map.as_object().into_iter().flatten().map(|(key, _)| key).collect()
    }
    let mut compared = keys(sound[0]);
    compared.retain(|key| sound.iter().all(|map| map.get(key).is_some()));
    let others = |map| keys(map).iter().filter(|key| !compared.contains(*key)).count();
    let counts = sound.iter().map(|map| others(map));
    let (fewest, most) = (counts.clone().min()?, counts.max()?);
    if most == 0 {
        compared.extend(keys(found));
    } else if !(fewest..=most).contains(&others(found)) && !path.is_empty() {
        return None;
    }
    let fields = compared.into_iter().flat_map(|key| {
        let sound: Vec<_> = sound.iter().map(|map| &map[key]).collect();
        between(&sound, &found[key], &inside(path, key))
    });
    Some(fields.collect())
}

/// The lists are all of one length.
fn in_lists(sound: &[&Value], found: &Value, path: &[String]) -> Vec<Difference> {
    let mut slots: Vec<Vec<&Value>> = items(sound[0]).iter().map(|item| vec![item]).collect();
    for list in &sound[1..] {
        let places = align(&slots, items(list));
        slots.iter_mut().zip(places).for_each(|(slot, place)| slot.push(&list[place]));
    }
    let pairs = slots.iter().zip(align(&slots, items(found)));
    pairs.flat_map(|(slot, place)| between(slot, &found[place], &inside(path, &place))).collect()
}

/// For each slot, the index of the item that is most like it. Equal items are paired first.
fn align(slots: &[Vec<&Value>], items: &[Value]) -> Vec<usize> {
    let mut free: Vec<_> = (0..items.len()).collect();
    let mut places = vec![None; slots.len()];
    let cost = |slot: &[&Value], item: usize| between(slot, &items[item], &INSIDE).len();
    for pass in 0..3 {
        for (slot, place) in slots.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
            let best = match pass {
                0 => free.iter().position(|&item| slot.iter().all(|it| **it == items[item])),
                1 => free.iter().position(|&item| cost(slot, item) == 0),
                _ => (0..free.len()).min_by_key(|&index| cost(slot, free[index])),
            };
            *place = best.map(|index| free.remove(index));
        }
    }
    places.into_iter().flatten().collect()
}
