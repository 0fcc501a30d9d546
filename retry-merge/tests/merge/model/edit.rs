//! Makes a list of facts and one edit to it, and says whether the rules call that edit clear.
//!
//! An edit that has the same result as another, clear one is taken as that one. Those are left out.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, from_value, json};

use super::holders::{Holder, Sort};
use super::items::{Facts, Item, Spelling, has_unknown};

pub struct Edited {
    pub before: Vec<Facts>,
    pub after: Vec<Facts>,
    pub name: &'static str,
    pub is_clear: bool,
}

pub fn random<H: Holder>(rng: &mut Rng) -> Edited {
    loop {
        let (is_partial, texts) = (rng.u8(..4) > 0, if rng.bool() { 3 } else { 200 });
        let mut facts = |id| Facts {
            unknown: (is_partial && rng.u8(..4) > 0).then_some(100 + id),
            spelling: Spelling {
                under_alias: rng.bool(),
                odd_number: rng.bool(),
                odd_flag: rng.bool(),
            },
            ..new_facts(id, format!("t{}", rng.u8(..texts)), rng)
        };
        let mut before: Vec<_> = (0..6).map(&mut facts).collect();
        before.truncate(rng.usize(..=6));
        let Some(edited) = edit::<H>(before, rng) else { continue };
        let fits = |list: &[Facts]| H::SORT != Sort::Set || !has_twins::<H::Item>(list);
        if fits(&edited.before) && fits(&edited.after) {
            return edited;
        }
    }
}

fn new_facts(id: u32, text: String, rng: &mut Rng) -> Facts {
    let (variant, number, flag) = (rng.u8(..12), rng.u8(..5), rng.bool());
    Facts { id, variant, text, number, flag, unknown: None, spelling: Spelling::default() }
}

fn edit<H: Holder>(before: Vec<Facts>, rng: &mut Rng) -> Option<Edited> {
    let mut after = before.clone();
    let new = Facts { number: rng.u8(5..9), ..new_facts(9, "new".into(), rng) };
    let (one, other) = (rng.usize(..before.len().max(1)), rng.usize(..before.len().max(1)));
    let (is_list, is_set) = (H::SORT == Sort::List, H::SORT == Sort::Set);
    let has_twins = has_twins::<H::Item>(&before);
    let texts: HashSet<_> = before.iter().filter_map(text::<H::Item>).collect();
    let are_told_apart = texts.len() == before.len();

    let (name, is_clear) = match rng.u8(..11) {
        0 => ("assign the same", true),
        1 => {
            after.insert(rng.usize(..=before.len()), new);
            ("insert", true)
        }
        _ if before.is_empty() => return None,
        2 => {
            after.remove(one);
            ("remove", !has_twins)
        }
        kind @ 3..=5 => {
            let item = &mut after[one];
            match kind {
                3 => set_number(item, rng.u8(..5)),
                4 => (item.flag, item.spelling.odd_flag) = (!item.flag, false),
                _ => item.text = "changed".into(),
            }
            let [was, is] = [&before[one], item].map(|it| values(&typed::<H::Item>(it)));
            let has_new_name = H::Item::IS_NAMED && kind == 5 && H::SORT != Sort::Map;
            let is_renamed = has_new_name && are_told_apart;
            if typed::<H::Item>(&before[one]) == typed::<H::Item>(item) {
                return None;
            }
            // With no place to keep, an item that keeps no value either is a new one.
            let is_new = is_renamed || (is_set && was.is_disjoint(&is));
            if is_new {
                (item.unknown, item.spelling) = (None, Spelling::default());
            }
            let keeps_its_strings = !was.symmetric_difference(&is).any(|it| it.ends_with('"'));
            // In a set with nothing unknown, a new item may inherit a stored `null`.
            let is_partial = before.iter().any(|it| has_unknown(&H::Item::stored(it, false)));
            let is_clear = if is_new { is_partial } else { are_told_apart && keeps_its_strings };
            ("change one field", if is_set { is_clear } else { is_renamed || !has_new_name })
        }
        6 if is_list => {
            after.swap(one, other);
            ("swap two", are_told_apart)
        }
        7 if !is_set || are_told_apart => {
            set_number(&mut after[one], before[other].number);
            set_number(&mut after[other], before[one].number);
            ("exchange two numbers", are_told_apart)
        }
        8 if !is_set || are_told_apart => {
            let step = if rng.bool() { 1 } else { 10 };
            for item in &mut after {
                set_number(item, item.number + step);
            }
            ("add to every number", are_told_apart || step == 10)
        }
        9 if are_told_apart => {
            after.remove(one);
            after.iter_mut().zip(0..).for_each(|(it, rank)| set_number(it, rank));
            rng.shuffle(&mut after);
            ("remove, renumber and shuffle", true)
        }
        10 if one + 1 < before.len() && !has_twins => {
            let [was, is] = [&after.remove(one), &new].map(|it| values(&typed::<H::Item>(it)));
            let is_renamed = H::Item::IS_NAMED && are_told_apart;
            let is_clear = is_renamed || (are_told_apart && was.is_disjoint(&is));
            after.push(new);
            ("remove one and push another", is_clear)
        }
        _ => return None,
    };
    Some(Edited { before, after, name, is_clear: is_clear || H::SORT == Sort::Map })
}

fn set_number(item: &mut Facts, number: u8) {
    item.spelling.odd_number &= item.number == number;
    item.number = number;
}

fn typed<T: Item>(facts: &Facts) -> Value {
    json!(from_value::<T>(T::stored(facts, false)).unwrap())
}

/// The text, if the type has room for it.
fn text<T: Item>(facts: &Facts) -> Option<&str> {
    typed::<T>(facts).to_string().contains(&format!("{:?}", facts.text)).then_some(&facts.text)
}

fn has_twins<T: Item>(list: &[Facts]) -> bool {
    list.iter().map(typed::<T>).collect::<HashSet<_>>().len() < list.len()
}

/// Each value that isn't `null`, with its path.
fn values(item: &Value) -> HashSet<String> {
    match item {
        Value::Null => HashSet::new(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, it)| values(it).into_iter().map(move |it| format!("{key}.{it}")))
            .collect(),
        value => [value.to_string()].into(),
    }
}
