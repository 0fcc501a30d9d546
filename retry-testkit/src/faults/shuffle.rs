//! Tells apart the ways in which a subject gets to a request, if its order differs from run to run.
//!
//! A loop over a `HashSet` of `x` and `y` may write `y` first, or after `x`. A fault at `y` is
//! another case each time, and a bug may show in only one. So a request's *lead-up* is the set of those
//! up to it, and a fault is tried after each lead-up that undisturbed runs show.

use std::collections::{BTreeSet, HashSet};

use super::script::stable_routes;
use crate::compare::masked;
use crate::trace::{Address, Exchange, Route, Trace};

type LeadUp = BTreeSet<String>;

pub(crate) struct Shuffle<'a> {
    stable: HashSet<&'a Route>,
    /// The words that each run has in its requests for objects with no stable name.
    words: HashSet<String>,
    /// Each undisturbed run, with the key of each of its requests.
    runs: Vec<(&'a Trace, Vec<String>)>,
}

impl<'a> Shuffle<'a> {
    /// `runs` are undisturbed, and there is at least one.
    pub(crate) fn of(runs: &[&'a Trace]) -> Self {
        let mut shuffle =
            Self { stable: stable_routes(runs[0], runs), words: HashSet::new(), runs: Vec::new() };
        let each = runs.iter().map(|run| {
            let unnamed = run.requests_of_step().filter(|it| !shuffle.is_named(it));
            unnamed.flat_map(|it| words(it, run)).collect::<HashSet<_>>()
        });
        shuffle.words = each.reduce(|all, words| &all & &words).unwrap_or_default();
        shuffle.runs = runs.iter().map(|&run| (run, shuffle.keys(run))).collect();
        shuffle
    }

    pub(crate) fn varies(&self) -> bool {
        self.runs.iter().any(|it| it.1 != self.runs[0].1)
    }

    /// How many lead-ups the undisturbed runs have to the request at `address`.
    pub(crate) fn ways_to(&self, address: &Address) -> usize {
        let each = self.runs.iter().filter_map(|(run, keys)| {
            let counted =
                run.requests_of_step().enumerate().filter(|it| address.counts(&it.1.route));
            Some(lead_up(&keys[..=counted.map(|it| it.0).nth(address.nth)?]))
        });
        each.collect::<BTreeSet<_>>().len()
    }

    /// That of the raced request, if the fault met one.
    pub(crate) fn lead_up(&self, raced: &Trace) -> Option<LeadUp> {
        let at = raced.requests_of_step().position(|it| it.is_raced)?;
        Some(lead_up(&self.keys(raced)[..=at]))
    }

    /// What tells each request from the others, and is the same in each run.
    fn keys(&self, run: &Trace) -> Vec<String> {
        let key = |request: &Exchange| {
            if self.is_named(request) {
                return request.route.to_string();
            }
            let mut words = words(request, run);
            words.retain(|word| self.words.contains(word));
            format!("{} {} {words:?}", request.route.method, request.route.kind())
        };
        run.requests_of_step().map(key).collect()
    }

    /// A create whose name the server makes up has none.
    fn is_named(&self, request: &Exchange) -> bool {
        let is_generated =
            request.route.is_write && request.id().is_some_and(|it| it.name.is_empty());
        self.stable.contains(&request.route) && !is_generated
    }
}

/// The last one also counts as itself, since an address may stand for any of several objects.
fn lead_up(keys: &[String]) -> LeadUp {
    keys.iter().cloned().chain(keys.last().map(|it| format!("at {it}"))).collect()
}

fn words(request: &Exchange, run: &Trace) -> BTreeSet<String> {
    let text = masked(&format!("{} {}", request.route, request.body()), &run.state.namespace);
    text.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}
