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

use edit::Edited;
use holders::{Holder, Sort};
use items::{Facts, Item, has_unknown};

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

#[derive(Debug)]
#[allow(clippy::struct_excessive_bools)]
pub struct Case {
    pub stored: Value,
    pub is_status: bool,
    pub is_cached: bool,
    /// Whether a cached copy must take one request.
    is_one_request: bool,
    pub edit: &'static str,
    edited: Value,
    /// What must be stored. There are two if defaults are optional.
    truths: Vec<Value>,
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
        let Edited { before, after, name, is_clear } = edit::random::<H>(rng);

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
        let hides = |it| has_unknown(&H::Item::stored(it, false));
        Self {
            stored: body(&before, 0, false),
            is_status,
            is_cached,
            is_one_request: is_equal && round == 1 && !(is_status && H::SORT == Sort::Map),
            edit: name,
            edited: body(&after, round, false),
            truths,
            is_in_any_order: H::SORT == Sort::Set && !is_equal,
            is_clear: is_clear || is_equal,
            may_be_refused: !is_clear && !is_equal && before.iter().any(hides),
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
    ) -> Result<(), String> {
        let comparable = |mut body: Value| {
            if let Some(Value::Array(items)) = body["items"].pointer_mut(H::LIST) {
                // After an unclear edit, an item with nothing unknown may be written anew.
                for item in items.iter_mut().filter(|it| !self.is_clear && !has_unknown(it)) {
                    *item = from_value::<H::Item>(item.take()).map_or(Value::Null, |it| json!(it));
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
                    return Ok(());
                }
                format!("slow: {requests} requests")
            }
            Err(why) if self.may_be_refused && why.contains("unclear which") => return Ok(()),
            Ok(body) => format!("wrong: {} in round {}", body["items"], body["round"]),
            Err(why) => format!("refused: {why}"),
        };
        let Self { label, edit, is_status, is_cached, stored, truths, .. } = self;
        let (stored, right) = (&stored["items"], &truths[0]["items"]);
        Err(format!(
            "{label}: {edit}, status: {is_status}, cached: {is_cached}\nstored: {stored}\nright: {right}\n{found}"
        ))
    }
}
