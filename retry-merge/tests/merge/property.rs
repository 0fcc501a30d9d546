//! Runs the model's cases. `MERGE_ROUNDS=20000` makes it a million.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use retry_merge::Part;

use crate::model::holders::{Holder, Nested};
use crate::model::items::{self, Item};
use crate::model::{Body, Case, Ending, seeds};
use crate::server::write_as;

/// How often each edit ended in each way, with `match_items` and without.
type Tally = BTreeMap<(bool, &'static str, Ending), u32>;

fn check<H: Holder>(tally: &mut Tally, faults: &mut Vec<String>) {
    for seed in seeds(30) {
        let case = Case::new::<H>(seed);
        let part = if case.is_status { Part::Status } else { Part::Object };
        let change = |it: &mut Body<H>| case.apply(it);
        let written = write_as(case.meaning, &case.stored, part, case.is_cached, change);
        match case.judge::<H>(written.result, written.requests) {
            Ok(ending) => {
                *tally.entry((case.meaning.is_some(), case.edit, ending)).or_default() += 1;
            }
            Err(fault) => faults.push(fault),
        }
    }
}

fn in_each_holder<T: Item>(tally: &mut Tally, faults: &mut Vec<String>) {
    check::<Vec<T>>(tally, faults);
    check::<BTreeSet<T>>(tally, faults);
    check::<HashSet<T>>(tally, faults);
    check::<BTreeMap<String, T>>(tally, faults);
    check::<Nested<T>>(tally, faults);
}

#[test]
fn an_edit_stores_the_full_items_or_is_refused_as_the_rules_allow() {
    let (mut tally, mut faults) = (Tally::new(), Vec::new());
    let items = [
        in_each_holder::<items::Named>,
        in_each_holder::<items::Aliased>,
        in_each_holder::<items::Counts>,
        in_each_holder::<items::Address>,
        in_each_holder::<items::External>,
        in_each_holder::<items::Internal>,
        in_each_holder::<items::Adjacent>,
        in_each_holder::<items::Untagged>,
        in_each_holder::<items::Flattened>,
        in_each_holder::<items::Defaulted>,
    ];
    for check in items {
        check(&mut tally, &mut faults);
    }
    for ((is_told, edit, ending), count) in tally {
        println!(
            "{count:>7} {ending:?}: {edit}{}",
            if is_told { ", with `match_items`" } else { "" }
        );
    }
    let count = faults.len();
    faults.sort_by_key(String::len);
    faults.truncate(8);
    assert!(count == 0, "{count} faults, of which the shortest:\n\n{}", faults.join("\n\n"));
}
