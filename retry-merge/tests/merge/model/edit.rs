//! Makes a list of facts and one edit to it.
//!
//! An item that is changed or moved keeps its unknown field, and a new one has none. That is the
//! truth, whatever the values look like. They come from a small pool, so that items share them.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, from_value, json};

use super::holders::{Holder, Sort};
use super::items::{Facts, Item, Spelling};
use crate::Items;

pub struct Edited {
    pub name: &'static str,
    pub before: Vec<Facts>,
    pub after: Vec<Facts>,
    /// What another edit leaves, of which the closure's object would be the same.
    pub lookalike: Option<Vec<Facts>>,
    /// Whether it is too plain to be refused.
    pub is_clear: bool,
    /// What a caller could truly say of it.
    pub meaning: Option<Items>,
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
            ..new_facts(id, texts, rng)
        };
        let mut before: Vec<_> = (0..6).map(&mut facts).collect();
        before.truncate(rng.usize(..=6));
        let new = new_facts(9, texts, rng);
        let Some(edited) = edit::<H>(before, new, rng) else { continue };
        let fits = |list: &[Facts]| H::SORT != Sort::Set || !has_twins::<H::Item>(list);
        if fits(&edited.before) && fits(&edited.after) {
            return edited;
        }
    }
}

fn new_facts(id: u32, texts: u8, rng: &mut Rng) -> Facts {
    let (variant, number, flag) = (rng.u8(..12), rng.u8(..5), rng.bool());
    let text = format!("t{}", rng.u8(..texts));
    Facts { id, variant, text, number, flag, unknown: None, spelling: Spelling::default() }
}

fn edit<H: Holder>(before: Vec<Facts>, new: Facts, rng: &mut Rng) -> Option<Edited> {
    use Items::{Equal, InPlace};

    let mut after = before.clone();
    let (one, other) = (rng.usize(..before.len().max(1)), rng.usize(..before.len().max(1)));
    let is_list = H::SORT == Sort::List;
    let (name, meaning) = match rng.u8(..14) {
        0 => ("assign the same", None),
        1 => {
            after.insert(rng.usize(..=before.len()), new);
            ("insert", None)
        }
        _ if before.is_empty() => return None,
        2 => {
            after.remove(one);
            ("remove", None)
        }
        3 => {
            set_number(&mut after[one], new.number);
            ("change a number", Some(InPlace))
        }
        4 => {
            (after[one].flag, after[one].spelling.odd_flag) = (!before[one].flag, false);
            ("change a boolean", Some(InPlace))
        }
        5 => {
            after[one].text = new.text;
            ("rename", Some(InPlace))
        }
        6 => {
            after[one] = new;
            ("replace", Some(Equal))
        }
        7 if is_list => {
            after.swap(one, other);
            ("swap two", Some(Equal))
        }
        8 if is_list => {
            let item = after.remove(one);
            after.insert(other, item);
            ("move", Some(Equal))
        }
        9 if is_list => {
            let item = Facts { text: new.text, ..after.remove(one) };
            after.insert(other, item);
            ("rename and move", None)
        }
        10 => {
            set_number(&mut after[one], before[other].number);
            set_number(&mut after[other], before[one].number);
            ("exchange two numbers", Some(InPlace))
        }
        11 => {
            for item in &mut after {
                set_number(item, item.number + 1);
            }
            ("add to every number", Some(InPlace))
        }
        12 if are_told_apart::<H::Item>(&before) => {
            after.remove(one);
            after.iter_mut().zip(0..).for_each(|(it, rank)| set_number(it, rank));
            rng.shuffle(&mut after);
            ("remove, renumber and shuffle", H::Item::TEXT.map(Items::By))
        }
        13 => {
            after.remove(one);
            after.push(new);
            ("remove one and push another", Some(Equal))
        }
        _ => return None,
    };

    let has_twins = [&before, &after].iter().any(|it| has_twins::<H::Item>(it));
    let are_told_apart = [&before, &after].iter().all(|it| are_told_apart::<H::Item>(it));
    let is_named = H::Item::TEXT == Some("name") && are_told_apart;
    let is_clear = match name {
        _ if H::SORT == Sort::Map => true,
        "assign the same" | "insert" | "remove" => !has_twins,
        "swap two" | "move" => are_told_apart,
        "rename" | "rename and move" | "replace" | "remove one and push another" => false,
        _ => is_named,
    };
    // Nothing that a caller says can tell twins apart, but for their places.
    let meaning = meaning.filter(|&it| if it == InPlace { is_list } else { !has_twins });
    let lookalike = lookalike::<H>(name, &before, &after, one != other);
    Some(Edited { name, before, after, lookalike, is_clear, meaning })
}

/// Some edits can be made in a plainer way, which the merge can't know that they weren't.
fn lookalike<H: Holder>(
    edit: &str,
    before: &[Facts],
    after: &[Facts],
    has_moved: bool,
) -> Option<Vec<Facts>> {
    let is_named = H::Item::TEXT == Some("name");
    let has_id = |list: &[Facts], id| list.iter().any(|it| it.id == id);
    let changed = after
        .iter()
        .position(|is| !before.iter().any(|was| was.id == is.id && was.text == is.text));
    let mut other = after.to_vec();
    match edit {
        // A new item with the name, or all the values, of the one that it replaces: that one was edited.
        "replace" | "remove one and push another" => {
            let (gone, new) =
                (before.iter().find(|it| !has_id(after, it.id))?, &mut other[changed?]);
            let is_alike = typed::<H::Item>(gone) == typed::<H::Item>(new);
            (is_alike || (is_named && gone.text == new.text)).then_some(())?;
            new.unknown = gone.unknown;
        }
        // An item with nothing left to know it by, in another place: one was removed, and one inserted.
        "rename and move" if has_moved => {
            let is = &mut other[changed?];
            let was = before.iter().find(|it| it.id == is.id)?;
            let [old, new] = [was, is].map(|it| values(&typed::<H::Item>(it)));
            (is_named || old.is_disjoint(&new)).then_some(())?;
            is.unknown = None;
        }
        _ => return None,
    }
    Some(other)
}

fn set_number(item: &mut Facts, number: u8) {
    item.spelling.odd_number &= item.number == number;
    item.number = number;
}

fn typed<T: Item>(facts: &Facts) -> Value {
    json!(from_value::<T>(T::stored(facts, false)).unwrap())
}

/// Whether the type shows a text of its own for each item.
fn are_told_apart<T: Item>(list: &[Facts]) -> bool {
    let is_shown = |it: &&Facts| typed::<T>(it).to_string().contains(&format!("{:?}", it.text));
    list.iter().filter(is_shown).map(|it| &it.text).collect::<HashSet<_>>().len() == list.len()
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
