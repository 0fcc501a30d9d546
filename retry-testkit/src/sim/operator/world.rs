//! An operator at work, and all that goes on around it.
//!
//! Its requests and events each wait for the next *tick*, a millisecond away, so even a hot loop lets the
//! paused clock move. The user's other closures are *guests*, and are answered at once. The clock moves
//! only when all tasks wait, so a guest runs undisturbed unless it waits itself.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::Instant;

use super::pace::{Pace, Stuck};
use super::relay::Relay;
use super::tally::{Stop, Tally};
use crate::clock;
use crate::compare::{Rules, makes_a_difference};
use crate::sim::actor::{Actor, Reusable};
use crate::sim::client::{Asked, Clients};
use crate::sim::simulation::{Halt, MOST_REQUESTS, RIVAL_PATIENCE, Ready, Simulation};
use crate::trace::{
    Abort, Address, Answer, DELAY, Ending, Exchange, Moment, Outcome, QUIET_HOUR, Route, Who,
    path_of,
};
use crate::wire::EventKind;

const TICK: Duration = Duration::from_millis(1);

/// After so long with no difference, the rest of the cluster takes its turn.
const LULL: Duration = Duration::from_millis(500);

/// A loop that lasts only while a watch lags shows nothing new after so many requests.
const MOST_IN_A_LAG: usize = 150;

const MOST_EXITS: usize = 5;

/// After so many requests with no difference, the log keeps no bodies.
const REMEMBERED: usize = 300;

/// The user's closures.
pub(super) struct Cast<'a> {
    pub operator: Reusable<'a>,
    pub steps: Vec<Reusable<'a>>,
    pub clusters: Vec<Reusable<'a>>,
    pub rules: &'a Rules,
}

pub(super) struct World<'w, 's, 'c> {
    pub sim: &'w mut Simulation<'s>,
    cast: &'w Cast<'c>,
    pace: &'w mut Pace,
    pub tally: Tally,
    process: Process<'w>,
    exits: usize,
    relays: Vec<Relay>,
    /// The kinds whose watches the server has ended. To renew one is routine, and isn't recorded.
    expired: Vec<String>,
    requests: VecDeque<Asked>,
    tick: Option<Instant>,
    /// The routes of the present pass. A repeat is taken for the start of the next.
    pass: HashSet<Route>,
    guests: Vec<Guest<'w>>,
    cluster_turn: Option<Instant>,
    /// The fault, until it has met its request or its event.
    pub race: Option<(&'w Address, Ready<'w>)>,
    /// The request that waits for a rival, and for how long at most.
    raced: Option<(Asked, Instant)>,
    /// When a lag ends at the latest: by the clock, and by the length of the log.
    lag: Option<(Instant, usize)>,
    /// When the fault came, or its last direct effect ended.
    pub disturbed_at: Option<Instant>,
}

enum Process<'a> {
    Running(Actor<'a>),
    DownUntil(Instant),
}

struct Guest<'a> {
    role: Role,
    actor: Actor<'a>,
    deadline: Instant,
    requests: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Then,
    /// With its index.
    Cluster(usize),
    Rival,
}

enum Happening {
    /// With the guest's index.
    Guest(usize, Result<Asked, Outcome>),
    Operator(Result<Asked, Outcome>),
    Events,
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::OutOfRequests => Self::End(Ending::Stopped),
            Halt::Abort(abort) => Self::Abort(abort),
        }
    }
}

impl From<Abort> for Stop {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

impl Role {
    fn who(self) -> Who {
        match self {
            Self::Then => Who::Then,
            Self::Cluster(_) => Who::Cluster,
            Self::Rival => Who::Rival,
        }
    }
}

impl<'w, 's, 'c> World<'w, 's, 'c> {
    /// The operator starts with the first tick.
    pub(super) fn new(sim: &'w mut Simulation<'s>, cast: &'w Cast<'c>, pace: &'w mut Pace) -> Self {
        (sim.pass, sim.requests_left) = (1, usize::MAX);
        pace.start_step();
        Self {
            sim,
            cast,
            pace,
            tally: Tally::new(),
            process: Process::DownUntil(Instant::now() + TICK),
            exits: 0,
            relays: Vec::new(),
            expired: Vec::new(),
            requests: VecDeque::new(),
            tick: None,
            pass: HashSet::new(),
            guests: Vec::new(),
            cluster_turn: None,
            race: None,
            raced: None,
            lag: None,
            disturbed_at: None,
        }
    }

    /// Whether nothing is under way but the operator's own waits.
    pub(super) fn is_quiet(&self) -> bool {
        matches!(self.process, Process::Running(_))
            && self.guests.is_empty()
            && self.due().is_none()
    }

    /// Runs the next `then` to its end. The operator goes on beside it, unless the fault is an outage.
    pub(super) async fn next_step(&mut self) -> Result<(), Stop> {
        let (step, first) = (self.sim.trace.step(), self.sim.trace.log.len());
        self.next_pass();
        self.sim.trace.history.steps.push(self.sim.pass);
        self.pace.start_step();
        (self.tally, self.exits) = (Tally::new(), 0);
        self.admit(Role::Then, self.actor(&self.cast.steps[step]));
        let is_outage = self.race.take_if(|it| matches!(it.1, Ready::Outage)).is_some();
        if is_outage {
            self.disturb();
            self.stop(Moment::Stopped, DELAY);
        }
        let ended = self.until_gone(Role::Then).await;
        if let Some(request) = self.sim.trace.log[first..].iter_mut().find(|it| it.has_landed()) {
            request.is_raced |= is_outage;
        }
        ended
    }

    /// Takes the action with no race.
    pub(super) async fn in_order(&mut self, action: Ready<'w>) -> Result<(), Stop> {
        self.next_pass();
        self.disturb();
        match action {
            Ready::Rival(rival) => {
                self.admit(Role::Rival, rival);
                self.until_gone(Role::Rival).await
            }
            action => {
                self.sim.in_order(action).await?;
                self.stir().await;
                Ok(())
            }
        }
    }

    pub(super) fn restart(&mut self) {
        self.next_pass();
        self.stop(Moment::Restarted, TICK);
    }

    /// Waits for one thing to happen, but not past `until`, and deals with it. `is_done` is whether
    /// the operator is known to have no work left.
    pub(super) async fn turn(&mut self, until: Option<Instant>, is_done: bool) -> Result<(), Stop> {
        let (now, holds_events) = (Instant::now(), self.tally.holds_events());
        let until = until.filter(|it| *it > now).into_iter().chain(self.due()).min();
        let Self { process, guests, relays, tick, pace, .. } = self;
        let wants_events = tick.is_none() && !holds_events;
        let next =
            poll_fn(|context| poll(context, process, guests, wants_events.then_some(relays)));
        let happening = tokio::select! {
            biased;
            waited = pace.wait(until.unwrap_or(now + QUIET_HOUR), is_done) => {
                waited.map_err(|Stuck| Stop::End(Ending::Stopped))?;
                return self.on_time().await;
            }
            happening = next => happening,
        };
        if !matches!(happening, Happening::Events) {
            self.pace.on_activity();
        }
        match happening {
            Happening::Guest(index, Ok(asked)) => return self.serve_guest(index, asked).await,
            Happening::Guest(index, Err(outcome)) => return self.dismiss(index, outcome).await,
            Happening::Operator(Err(outcome)) => return self.on_exit(outcome),
            Happening::Operator(Ok(asked)) => self.requests.push_back(asked),
            Happening::Events => {}
        }
        self.tick.get_or_insert_with(|| Instant::now() + TICK);
        Ok(())
    }

    fn due(&self) -> Option<Instant> {
        let start = if let Process::DownUntil(time) = self.process { Some(time) } else { None };
        let (raced, lag) = (self.raced.as_ref().map(|it| it.1), self.lag.map(|it| it.0));
        let own = [self.tick, start, raced, lag, self.cluster_turn, self.tally.due()];
        own.into_iter().flatten().chain(self.guests.iter().map(|it| it.deadline)).min()
    }

    async fn on_time(&mut self) -> Result<(), Stop> {
        let now = Instant::now();
        self.tally.on_time(now);
        if matches!(self.process, Process::DownUntil(time) if time <= now) {
            self.start();
        }
        if self.lag.take_if(|it| it.0 <= now || it.1 <= self.sim.trace.log.len()).is_some() {
            self.relays.iter_mut().for_each(|it| it.is_lagging = false);
            self.note(Moment::CaughtUp);
            self.disturbed_at = Some(now);
            self.tally = Tally::new();
            self.tick = Some(now);
        }
        if let Some((asked, _)) = self.raced.take_if(|it| it.1 <= now) {
            self.sim.trace.has_waited = self.has(Role::Rival);
            self.reply(asked, true).await?;
        }
        if self.tick.take_if(|it| *it <= now).is_some() {
            self.deliver().await;
            while let Some(asked) = self.requests.pop_front() {
                self.serve(asked).await?;
                // A rival has come in, and the other requests wait for it too.
                if self.tick.is_some() && self.has(Role::Rival) {
                    break;
                }
            }
        }
        if let Some(index) = self.guests.iter().position(|it| it.deadline <= now) {
            self.dismiss(index, Outcome::Stopped).await?;
        }
        let is_due = self.cluster_turn.take_if(|it| *it <= now).is_some()
            | std::mem::take(&mut self.tally.owes_a_turn);
        if is_due && !self.guests.iter().any(|it| matches!(it.role, Role::Cluster(_))) {
            self.next_pass();
            self.sim.cluster.collect_garbage(&mut self.sim.trace.journal).await?;
            self.admit_cluster(0);
            self.gather().await;
        }
        Ok(())
    }

    fn start(&mut self) {
        let (connection, namespace) =
            (Clients::connect_process(), self.sim.clients.namespace.clone());
        self.process = Process::Running(Actor::again(&self.cast.operator, connection, namespace));
        if self.sim.trace.life.moments.last().is_some_and(|it| it.1 != Moment::Restarted) {
            self.note(Moment::StartedAgain);
            self.disturbed_at = Some(Instant::now());
        }
        self.tally.stir();
        self.on_work();
    }

    /// A controller's own task must end before those of its passes, or it would print their panics.
    fn stop(&mut self, moment: Moment, length: Duration) {
        self.relays.clear();
        self.process = Process::DownUntil(Instant::now() + length);
        (self.raced, self.lag) = (None, None);
        self.requests.clear();
        self.expired.clear();
        self.note(moment);
        // The next start may have another name, and would wait for these by the wall's clock.
        let writes =
            self.sim.trace.requests(Who::Subject).chain(self.sim.trace.requests(Who::Lost));
        let leases =
            writes.filter(|it| it.has_landed()).filter_map(Exchange::id).filter(|id| id.is_lease());
        for id in leases.collect::<BTreeSet<_>>() {
            self.sim.cluster.backend.expire_lease(id);
        }
    }

    fn on_exit(&mut self, outcome: Outcome) -> Result<(), Stop> {
        self.stop(Moment::Exited(outcome), DELAY);
        self.exits += 1;
        if self.disturbed_at.is_none() || self.exits > MOST_EXITS {
            return Err(Stop::End(Ending::Exited));
        }
        Ok(())
    }

    async fn serve(&mut self, asked: Asked) -> Result<(), Stop> {
        let route = Route::of(&asked.request, &self.sim.clients.namespace);
        if let Some(index) =
            self.expired.iter().position(|it| route.is_watch() && *it == route.object)
        {
            self.expired.swap_remove(index);
            let mut replied = self.sim.cluster.backend.send(asked.request.clone()).await;
            let watched = replied.as_mut().ok().zip(path_of(&asked.request));
            self.relays.extend(watched.and_then(|(reply, path)| Relay::of(reply, &path)));
            _ = asked.reply.send(replied);
            return Ok(());
        }
        if self.pass.contains(&route) {
            self.next_pass();
        }
        let action = self.meet(&route);
        self.pass.insert(route);
        let Some(action) = action else { return self.reply(asked, false).await };
        match self.sim.strike(&asked.request, action).await? {
            Some(rival) => {
                self.admit(Role::Rival, rival);
                self.raced = Some((asked, Instant::now() + RIVAL_PATIENCE));
                Ok(())
            }
            None => self.reply(asked, true).await,
        }
    }

    /// The fault, if it comes at this request or event. Nobody changes anything in the middle of a step.
    fn meet(&mut self, route: &Route) -> Option<Ready<'w>> {
        let (address, action) = self.race.as_ref().filter(|it| it.0.counts(route))?;
        self.sim.seen += 1;
        let is_change = matches!(action, Ready::Rival(_) | Ready::Edit(_));
        if self.sim.seen <= address.nth || (is_change && self.has(Role::Then)) {
            return None;
        }
        self.disturb();
        self.race.take().map(|it| it.1)
    }

    fn disturb(&mut self) {
        self.sim.trace.history.disturbed = Some(self.sim.pass);
        self.sim.trace.life.has_met_step = self.has(Role::Then);
        (self.disturbed_at, self.tally) = (Some(Instant::now()), Tally::new());
    }

    /// The events of a write arrive before its reply, so no cache is stale unless a fault makes it so.
    async fn reply(&mut self, Asked { request, reply }: Asked, is_raced: bool) -> Result<(), Stop> {
        let first = self.sim.trace.log.len();
        let mut replied = if is_raced {
            self.sim.send_raced(request).await?
        } else {
            self.sim.send(Who::Subject, request).await?
        };
        let at = self.sim.trace.log.len() - 1;
        let exchange = &mut self.sim.trace.log[at];
        exchange.is_cached = exchange.is_survey();
        let watched = replied.as_mut().ok().zip(exchange.path.as_ref());
        self.relays.extend(watched.and_then(|(reply, path)| Relay::of(reply, path)));

        let has_made_a_difference =
            self.count_differences(first.saturating_sub(usize::from(is_raced)))?;
        if self.sim.trace.runs_away(&self.sim.trace.log[at]) {
            return Err(Stop::End(Ending::Outgrown));
        } else if is_raced && self.sim.trace.answer() == Some(Answer::Crash) {
            self.stop(Moment::Crashed, DELAY);
            return Ok(());
        }
        let is_shown = self.deliver().await || self.tally.holds_events();
        let has_echoed = is_shown && self.sim.trace.journal.has_change_at(at);
        if !has_made_a_difference {
            self.count_idle(at, has_echoed)?;
        }
        self.on_work();
        _ = reply.send(replied);
        Ok(())
    }

    /// Of the writes from that index of the log on. Says whether there was any.
    fn count_differences(&mut self, first: usize) -> Result<bool, Stop> {
        let trace = &mut self.sim.trace;
        let first = first.max(trace.life.differences.last().map_or(0, |it| it + 1));
        let (known, revisions) = (trace.life.differences.len(), &trace.journal.revisions);
        for revision in &revisions[revisions.partition_point(|it| it.at < first)..] {
            if makes_a_difference(revision, self.cast.rules) {
                trace.life.differences.push(revision.at);
                self.cluster_turn = Some(Instant::now() + LULL);
                self.tally.on_difference(revision.pass)?;
            }
        }
        Ok(trace.life.differences.len() > known)
    }

    fn count_idle(&mut self, at: usize, has_echoed: bool) -> Result<(), Stop> {
        self.tally.on_idle_request()?;
        let exchange = &mut self.sim.trace.log[at];
        if exchange.route.is_write && self.lag.is_none() {
            self.tally.on_idle_write(exchange, has_echoed)?;
        }
        if self.tally.idle > REMEMBERED {
            exchange.forget_bodies();
        } else if has_echoed {
            // In a cluster, the next pass would never come within the same millisecond.
            clock::wait(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Passes on what the watches have. Says whether that was any change.
    async fn deliver(&mut self) -> bool {
        self.relays.retain(|it| !it.is_abandoned());
        if !self.has_events().await {
            return false;
        }
        let (logged, mut relays) = (self.sim.trace.log.len(), std::mem::take(&mut self.relays));
        for relay in &mut relays {
            while let Some(event) = (!relay.is_lagging).then(|| relay.waiting.pop_front()).flatten()
            {
                if event.kind != EventKind::Bookmark {
                    let (sender, namespace) =
                        (self.sim.sender(Who::Watch), &self.sim.clients.namespace);
                    relay.is_lagging = self.record(Exchange::of_event(
                        sender,
                        &relay.collection,
                        namespace,
                        &event,
                    ));
                }
                if relay.is_lagging {
                    relay.waiting.push_front(event);
                } else {
                    relay.pass_on(event);
                }
            }
        }
        relays.retain(|relay| {
            let has_ended = relay.ends();
            self.expired
                .extend(has_ended.then(|| relay.collection.id.label(&self.sim.clients.namespace)));
            !has_ended
        });
        self.relays = relays;
        self.sim.trace.log.len() > logged
    }

    /// Says whether its watch starts to lag with it. It is then recorded again when it arrives.
    fn record(&mut self, mut event: Exchange) -> bool {
        event.is_raced = self.meet(&event.route).is_some();
        let lags = event.is_raced;
        if lags {
            self.next_pass();
            self.disturb();
            self.note(Moment::Lagged);
            self.lag = Some((Instant::now() + DELAY, self.sim.trace.log.len() + MOST_IN_A_LAG));
        }
        self.sim.trace.log.push(event);
        self.on_work();
        lags
    }

    async fn has_events(&mut self) -> bool {
        !self.tally.holds_events()
            && poll_fn(|context| Poll::Ready(gather(context, &mut self.relays))).await
    }

    /// Has the next tick bring what others have changed.
    async fn gather(&mut self) {
        if self.has_events().await {
            self.tick.get_or_insert_with(|| Instant::now() + TICK);
        }
    }

    /// The operator has got something to work on, so the cluster will get a turn after it.
    fn on_work(&mut self) {
        self.cluster_turn.get_or_insert_with(|| Instant::now() + LULL);
        self.pace.stir();
    }

    /// The same, where it may have missed a change.
    async fn stir(&mut self) {
        self.tally.stir();
        self.on_work();
        self.gather().await;
    }

    fn actor(&self, program: &'w Reusable<'c>) -> Actor<'w> {
        let (service, requests, _) = self.sim.clients.connect();
        Actor::again(program, (service, requests), self.sim.clients.namespace.clone())
    }

    fn admit(&mut self, role: Role, actor: Actor<'w>) {
        let now = Instant::now();
        self.guests.push(Guest { role, actor, deadline: now + 2 * QUIET_HOUR, requests: 0 });
        self.tick = Some(now + TICK);
        if role.who() != Who::Cluster {
            self.pace.stir();
        }
    }

    fn admit_cluster(&mut self, index: usize) {
        if let Some(program) = self.cast.clusters.get(index) {
            self.admit(Role::Cluster(index), self.actor(program));
        }
    }

    async fn serve_guest(&mut self, index: usize, asked: Asked) -> Result<(), Stop> {
        let (guest, at) = (&mut self.guests[index], self.sim.trace.log.len());
        guest.requests += 1;
        if guest.requests > MOST_REQUESTS {
            return self.dismiss(index, Outcome::Stopped).await;
        }
        self.sim.answer(guest.role.who(), asked).await?;
        if self.tally.idle > REMEMBERED {
            self.sim.trace.log[at].forget_bodies();
        }
        self.count_differences(at).map(drop)
    }

    async fn dismiss(&mut self, index: usize, outcome: Outcome) -> Result<(), Stop> {
        let role = self.guests.remove(index).role;
        match role {
            Role::Rival if outcome == Outcome::Stopped => return Err(Abort::RivalHangs.into()),
            Role::Rival => {
                self.sim.trace.rival = Some(outcome);
                self.raced.iter_mut().for_each(|it| it.1 = Instant::now());
                self.stir().await;
            }
            Role::Then | Role::Cluster(_) if !outcome.is_ok() => {
                return Err(Stop::End(Ending::Failed(role.who(), outcome)));
            }
            Role::Then => self.stir().await,
            Role::Cluster(index) => self.admit_cluster(index + 1),
        }
        Ok(())
    }

    async fn until_gone(&mut self, role: Role) -> Result<(), Stop> {
        while self.has(role) {
            self.turn(None, false).await?;
        }
        Ok(())
    }

    fn has(&self, role: Role) -> bool {
        self.guests.iter().any(|it| it.role == role)
    }

    fn next_pass(&mut self) {
        self.sim.pass += 1;
        self.pass.clear();
    }

    fn note(&mut self, moment: Moment) {
        self.sim.trace.life.moments.push((self.sim.trace.log.len(), moment));
    }
}

impl Drop for World<'_, '_, '_> {
    fn drop(&mut self) {
        // As in `stop`, these go first.
        self.relays.clear();
    }
}

fn gather(context: &mut Context<'_>, relays: &mut [Relay]) -> bool {
    relays.iter_mut().fold(false, |any, relay| relay.gather(context) | any)
}

fn poll(
    context: &mut Context<'_>,
    process: &mut Process<'_>,
    guests: &mut [Guest<'_>],
    relays: Option<&mut Vec<Relay>>,
) -> Poll<Happening> {
    for (index, guest) in guests.iter_mut().enumerate() {
        if let Poll::Ready(next) = guest.actor.poll(context) {
            return Poll::Ready(Happening::Guest(index, next));
        }
    }
    if let Process::Running(actor) = process {
        if let Poll::Ready(next) = actor.poll(context) {
            return Poll::Ready(Happening::Operator(next));
        }
    }
    if relays.is_some_and(|relays| gather(context, relays)) {
        Poll::Ready(Happening::Events)
    } else {
        Poll::Pending
    }
}
