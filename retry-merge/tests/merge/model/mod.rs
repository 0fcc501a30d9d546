//! Random cases whose truth is known by construction. The cluster tests run them too.
//!
//! A case is a list of facts, and one edit to it. The facts on each side give the full JSON that is
//! stored and that must be stored, and the closure assigns the typed view of the second.

mod edit;
pub mod holders;
pub mod items;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

use crate::Items;
use edit::Edited;
use holders::{Holder, Sort};
use items::{Facts, Item, unknown};

/// The number in that environment variable, if it is set.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

/// The seeds to run for each type: `MERGE_ROUNDS` of them, from `MERGE_SEED`.
pub fn seeds(rounds: u64) -> std::ops::Range<u64> {
    let first = setting("MERGE_SEED", 0);
    first..first + setting("MERGE_ROUNDS", rounds)
}

/// A spec, or a status.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Body<H> {
    items: H,
    round: u8,
    /// Required, and at times too large to leave in a sample.
    notes: BTreeMap<String, u8>,
}

/// How a sound write ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Stored,
    Refused,
    /// It was taken for another edit with the same result.
    Mistaken,
}

#[derive(Debug)]
#[allow(clippy::struct_excessive_bools)]
pub struct Case {
    pub stored: Value,
    pub is_status: bool,
    pub is_cached: bool,
    /// Whether a cached copy must take one request.
    is_one_request: bool,
    pub edit: &'static str,
    /// For `match_items`.
    pub meaning: Option<Items>,
    edited: Value,
    /// What must be stored. There are two if defaults are optional.
    truths: Vec<Value>,
    /// What another edit with the same result must store.
    lookalike: Option<Value>,
    is_in_any_order: bool,
    is_clear: bool,
    may_be_refused: bool,
    label: String,
}

impl Case {
    pub fn new<H: Holder>(seed: u64) -> Self {
        let label = format!("{}, seed {seed}", std::any::type_name::<H>());
        let rng = &mut Rng::with_seed(
            label.bytes().fold(seed, |sum, it| sum.rotate_left(7) ^ u64::from(it)),
        );
        let (is_status, is_cached) = (rng.u8(..3) == 0, rng.bool());
        let Edited { name, before, after, lookalike, is_clear, meaning } = edit::random::<H>(rng);
        let meaning = meaning.filter(|_| rng.u8(..3) == 0);

        let notes: Value = (0..rng.u8(..2) * 30).map(|it| (it.to_string(), it)).collect();
        let body = |facts: &[Facts], round: u8, is_filled| {
            let items = H::stored(facts.iter().map(|it| (it.id, H::Item::stored(it, is_filled))));
            json!({"items": items, "round": round, "notes": notes, "unknown": [null]})
        };
        let typed = |facts| from_value::<Body<H>>(body(facts, 0, false)).unwrap().items;
        let is_equal = typed(&before) == typed(&after);
        let round = u8::from(rng.bool());
        let truth = |is_filled| body(if is_equal { &before } else { &after }, round, is_filled);
        let mut truths = vec![truth(is_status)];
        if is_status && is_cached && is_equal && H::SORT != Sort::Map {
            truths.push(truth(false));
        }
        let hides = |it| unknown(&H::Item::stored(it, false)).is_some();
        Self {
            stored: body(&before, 0, false),
            is_status,
            is_cached,
            is_one_request: is_equal && round == 1 && !(is_status && H::SORT == Sort::Map),
            edit: name,
            meaning,
            lookalike: lookalike.filter(|_| !is_equal).map(|it| body(&it, round, is_status)),
            edited: body(&after, round, false),
            truths,
            is_in_any_order: H::SORT == Sort::Set && !is_equal,
            is_clear: is_clear || is_equal,
            may_be_refused: !is_clear && !is_equal && meaning.is_none() && before.iter().any(hides),
            label,
        }
    }

    /// The closure.
    pub fn apply<H: Holder>(&self, body: &mut Body<H>) {
        *body = from_value(self.edited.clone()).unwrap();
    }

    /// Checks what was stored, or the refusal. An error says what is wrong.
    pub fn judge<H: Holder>(
        &self,
        result: Result<Value, String>,
        requests: usize,
    ) -> Result<Ending, String> {
        let comparable = |mut body: Value| {
            if let Some(Value::Array(items)) = body["items"].pointer_mut(H::LIST) {
                // After an unclear edit, what the type knows of an item may be in another spelling.
                for item in items.iter_mut().filter(|_| !self.is_clear) {
                    let typed = from_value::<H::Item>(item.clone()).ok();
                    *item = json!([typed, unknown(item)]);
                }
                if self.is_in_any_order {
                    items.sort_by_key(Value::to_string);
                }
            }
            body
        };
        let found = match result.map(comparable) {
            Ok(body) if self.truths.iter().any(|it| comparable(it.clone()) == body) => {
                if !(self.is_cached && self.is_one_request && requests > 1) {
                    return Ok(Ending::Stored);
                }
                format!("slow: {requests} requests")
            }
            Ok(body) if self.lookalike.clone().map(comparable).as_ref() == Some(&body) => {
                return Ok(Ending::Mistaken);
            }
            Err(why) if self.may_be_refused && why.contains("unclear which") => {
                return Ok(Ending::Refused);
            }
            Ok(body) => format!("wrong: {} in round {}", body["items"], body["round"]),
            Err(why) => format!("refused: {why}"),
        };
        let Self { label, edit, meaning, is_status, is_cached, stored, truths, .. } = self;
        let (stored, right) = (&stored["items"], &truths[0]["items"]);
        Err(format!(
            "{label}: {edit}, {meaning:?}, status: {is_status}, cached: {is_cached}\nstored: {stored}\nright: {right}\n{found}"
        ))
    }
}
