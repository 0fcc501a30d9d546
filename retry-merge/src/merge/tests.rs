//! The gate, with the merge broken so that it starts each item from the wrong stored one.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Debug;

use fastrand::Rng;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

use super::{Trace, merge_with};
use crate::ask::Origins;
use crate::json::{items, retype};
use crate::{Part, Refusal, Views};

const BROKEN: [Trace; 3] = [
    |list| Origins::in_place(items(list.seen).len()),
    |list| {
        let mut origins = Origins::of(list);
        origins.homes.reverse();
        origins
    },
    |list| Origins { homes: vec![vec![0]; items(list.seen).len()], ..Origins::default() },
];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Object<List> {
    status: List,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Grant {
    #[serde(flatten)]
    subject: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    days: Option<u8>,
    #[serde(default)]
    is_paused: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Subject {
    User(u8),
    Group(u8),
    Anyone,
    Nobody,
}

fn grant(rng: &mut Rng) -> Value {
    let id = rng.u8(..3);
    let subjects = [
        json!({"User": id}),
        json!({"Group": id}),
        json!({"Anyone": null}),
        json!({"Nobody": null}),
    ];
    let mut grant = rng.choice(subjects).unwrap();
    if rng.bool() {
        grant["days"] = rng.u8(..3).into();
    }
    grant
}

/// How many of these broken merges the gate refused. The rest must be right.
fn refusals<List: Debug + PartialEq + Serialize + DeserializeOwned>(rounds: usize) -> usize {
    let is_refused = |seed| {
        let rng = &mut Rng::with_seed(seed as u64);
        let mut grants: Vec<_> = (0..4).map(|_| grant(rng)).collect();
        let stored = &json!({"status": grants});
        match rng.u8(..3) {
            0 => drop(grants.remove(rng.usize(..4))),
            1 => grants[rng.usize(..4)] = grant(rng),
            _ => {}
        }
        let made: Object<List> = from_value(json!({"status": grants})).unwrap();
        let (before, after) = (&retype::<Object<List>>(stored).unwrap(), &json!(made));
        let part = if rng.bool() { Part::Status } else { Part::Object };
        let meaning = &mut None.into();
        let trace = rng.choice(BROKEN).unwrap();
        let merged = merge_with(
            Views { stored, before, after },
            part,
            meaning,
            retype::<Object<List>>,
            trace,
        );
        match merged.and_then(|merged| merged.confirmed(stored, &[], meaning)) {
            Ok(merged) => {
                assert_eq!(
                    from_value::<Object<List>>(merged.unwrap()).unwrap(),
                    made,
                    "seed {seed}"
                );
                false
            }
            Err(refusal) => matches!(refusal, Refusal::NotReadBack(_) | Refusal::Unparsable(_)),
        }
    };
    (0..rounds).filter(|&seed| is_refused(seed)).count()
}

#[test]
fn the_gate_lets_nothing_wrong_through_when_items_are_paired_wrongly() {
    let counts = [refusals::<Vec<Grant>>, refusals::<BTreeSet<Grant>>, refusals::<HashSet<Grant>>];
    let rounds = std::env::var("MERGE_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let counts = counts.map(|count| count(rounds));
    assert!(counts.iter().all(|&count| count > rounds / 6), "{counts:?}");
}
