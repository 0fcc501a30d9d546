//! The requests of an undisturbed run in its last step, as the places at which a fault can come.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use retry_runtime::Class;
use serde_json::Value;

use crate::json::meta;
use crate::trace::{Address, Exchange, Names, Route, Trace, Who};

/// How often a route is a trigger while nothing makes a difference. The rest are repeats on a timer.
const REPEATS: usize = 2;

/// A request of the subject, an event for it, or the write of a step.
pub(crate) struct Trigger<'a> {
    pub exchange: &'a Exchange,
    pub address: Address,
    /// As "write 2 of pass 1".
    name: String,
    /// The requests before it, everyone's.
    earlier: &'a [Exchange],
}

pub(crate) struct Script<'a> {
    pub run: &'a Trace,
    pub requests: Vec<Trigger<'a>>,
    pub events: Vec<Trigger<'a>>,
    /// The first write of the step's `then`.
    pub step: Option<Trigger<'a>>,
}

impl<'a> Script<'a> {
    /// `others` are more runs of the same plan, which show the names that change.
    pub(crate) fn of(run: &'a Trace, others: &[&Trace]) -> Self {
        let stable = stable_routes(run, others);
        let mut requests: Vec<Trigger<'_>> = Vec::new();
        for (at, exchange) in
            run.log.iter().enumerate().filter(|it| it.1.is_subjects_in(run.step()))
        {
            let in_pass = requests.iter().rev().take_while(|it| it.exchange.pass == exchange.pass);
            let index = in_pass.filter(|it| it.is_write() == exchange.route.is_write).count();
            let pass = if exchange.pass == 0 {
                String::new()
            } else {
                format!(" of pass {}", exchange.pass)
            };
            requests.push(Trigger::new(
                run,
                at,
                &stable,
                format!("{} {}{pass}", noun(exchange), index + 1),
            ));
        }
        Self { run, requests, events: Vec::new(), step: None }
    }

    /// For an operator, whose passes can't be seen, and which goes on for an hour.
    pub(crate) fn of_operator(run: &'a Trace, twin: &Trace) -> Self {
        // The twin may have ended a step before a timer's requests, so any of its requests can show a name.
        let named: HashSet<_> = twin.log.iter().map(|it| &it.route.object).collect();
        let own = run.log.iter().filter(|it| it.step == run.step()).map(|it| &it.route);
        let stable: HashSet<_> = own.filter(|it| named.contains(&it.object)).collect();
        let mut script = Self { run, requests: Vec::new(), events: Vec::new(), step: None };
        let (mut repeats, mut numbers) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
        for (at, exchange) in run.log.iter().enumerate().filter(|it| it.1.step == run.step()) {
            if run.life.differences.binary_search(&at).is_ok() {
                repeats.clear();
            }
            if exchange.who == Who::Then && exchange.has_landed() && script.step.is_none() {
                script.step = Some(Trigger::new(run, at, &stable, "the step".into()));
            }
            let list = match exchange.who {
                Who::Subject => &mut script.requests,
                Who::Watch => &mut script.events,
                _ => continue,
            };
            let route = &exchange.route;
            let object = if stable.contains(route) { &route.object } else { route.kind() };
            let [repeat, number] = [
                repeats.entry((&route.method, object, &route.subresource)).or_default(),
                numbers.entry(noun(exchange)).or_default(),
            ]
            .map(|count| {
                *count += 1;
                *count
            });
            if repeat <= REPEATS + usize::from(exchange.is_survey()) {
                list.push(Trigger::new(run, at, &stable, format!("{} {number}", noun(exchange))));
            }
        }
        script
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = &Trigger<'a>> {
        self.requests.iter().filter(|it| it.is_write())
    }

    pub(crate) fn landed(&self) -> impl Iterator<Item = &Trigger<'a>> {
        self.requests.iter().filter(|it| it.exchange.has_landed())
    }

    /// A race before a write says more, so those come first.
    pub(crate) fn writes_then_reads(&self) -> impl Iterator<Item = &Trigger<'a>> {
        self.writes().chain(self.requests.iter().filter(|it| !it.is_write()))
    }

    /// Whether the object that `write` finds is there at the end, and not made anew.
    pub(crate) fn keeps_object_of(&self, write: &Trigger<'_>) -> bool {
        let Some(id) = write.exchange.id() else { return false };
        let mut seen = write.earlier.iter().chain([write.exchange]).rev();
        let both = seen.find_map(|it| it.shown(id)).zip(self.run.state.objects.get(id));
        both.is_some_and(|(then, end)| then["metadata"]["uid"] == end["metadata"]["uid"])
    }
}

fn noun(exchange: &Exchange) -> &'static str {
    match (exchange.who, exchange.route.is_write) {
        (Who::Watch, _) => "event",
        (_, true) => "write",
        (_, false) => "read",
    }
}

/// The subject's routes that each run has.
pub(super) fn stable_routes<'a>(run: &'a Trace, others: &[&Trace]) -> HashSet<&'a Route> {
    fn routes(run: &Trace) -> HashSet<&Route> {
        run.requests_of_step().map(|it| &it.route).collect()
    }
    let mut stable = routes(run);
    for other in others.iter().copied().map(routes) {
        stable.retain(|route| other.contains(route));
    }
    stable
}

fn address(request: &Exchange, names: Names, earlier: &[Exchange]) -> Address {
    let address = Address { route: request.route.clone(), names, nth: 0 };
    let nth = earlier
        .iter()
        .filter(|it| (it.who, it.step) == (request.who, request.step) && address.counts(&it.route))
        .count();
    Address { nth, ..address }
}

impl<'a> Trigger<'a> {
    /// For what has the index `at` in the log.
    fn new(run: &'a Trace, at: usize, stable: &HashSet<&Route>, name: String) -> Self {
        let (exchange, earlier) = (&run.log[at], &run.log[..at]);
        let names = if stable.contains(&exchange.route) {
            Names::Same
        } else {
            let named = stable.iter().filter(|it| it.is_like(&exchange.route));
            Names::AllBut(named.map(|it| it.object.clone()).collect())
        };
        Self { exchange, address: address(exchange, names, earlier), name, earlier }
    }

    pub(crate) fn is_write(&self) -> bool {
        self.exchange.route.is_write
    }

    /// Its index in the log.
    pub(crate) fn at(&self) -> usize {
        self.earlier.len()
    }

    /// Its address among all objects of its kind.
    pub(crate) fn by_kind(&self) -> Address {
        address(self.exchange, Names::AllBut(Vec::new()), self.earlier)
    }

    /// The request in which the call or the pass last saw its object.
    pub(crate) fn last_showing(&self) -> Option<&'a Exchange> {
        let id = self.exchange.id()?;
        self.earlier.iter().rfind(|it| it.informs(self.exchange) && it.shown(id).is_some())
    }

    /// Its object, as that showed it.
    pub(crate) fn last_read(&self) -> Option<&'a Value> {
        self.last_showing()?.shown(self.exchange.id()?)
    }

    /// Whether it would make anew an object that the call has deleted, and that hasn't gone yet.
    pub(crate) fn is_too_soon(&self) -> bool {
        let Exchange { applier, class, reply, .. } = self.exchange;
        let is_dying = applier.is_some() && meta(reply, "deletionTimestamp").is_some();
        let mut calls = self.earlier.iter().filter(|it| it.who == Who::Subject);
        (is_dying || *class == Some(Class::AlreadyExists))
            && self.exchange.id().is_some_and(|id| calls.any(|it| it.has_deleted(id)))
    }

    /// As "write 1 (PUT configmaps/a)", with the name that it had in the raced run.
    pub(crate) fn told_in(&self, raced: &Trace) -> String {
        let raced = raced.raced().unwrap_or(self.exchange);
        format!("{self} ({})", raced.route)
    }
}

impl Display for Trigger<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
