//! An operator at work, and all that goes on around it.
//!
//! Its requests and events each wait for the next *tick*, a millisecond away, so even a hot loop lets the
//! paused clock move. The user's other closures are *guests*, and are answered at once. The clock moves
//! only when all tasks wait, so a guest runs undisturbed unless it waits itself.

mod events;
mod guests;
mod requests;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::Instant;

use super::pace::{Pace, Stuck};
use super::relay::{Relay, gather};
use super::tally::{LULL, Stop, Tally};
use crate::compare::Rules;
use crate::sim::actor::{Actor, Reusable};
use crate::sim::client::{Asked, Clients};
use crate::sim::simulation::{Ready, Simulation};
use crate::trace::{Address, DELAY, Ending, Exchange, Moment, Outcome, QUIET_HOUR, Route, Who};
use guests::{Guest, Role};

const TICK: Duration = Duration::from_millis(1);

/// After a crash or an outage, the lists of all but the controller's own kinds take this long. So the
/// first pass meets a `Store` of children that isn't ready, unless the code waits for it.
const SLOW_LIST: Duration = Duration::from_millis(100);

const MOST_EXITS: usize = 5;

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
    /// When the operator will have gone quiet, after its latest work.
    lull: Option<Instant>,
    /// When `cluster` gets a turn that it couldn't take then, and when it last began one.
    late_turn: Option<Instant>,
    last_turn: Instant,
    slow_lists: Option<SlowLists>,
    /// Whether objects that come together reach the operator in a random order. A fault can change the order
    /// in which it takes them, so what follows from that must show as chance in the sound runs.
    pub shuffles: bool,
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

struct SlowLists {
    kinds: BTreeSet<String>,
    until: Instant,
    waiting: Vec<Asked>,
}

enum Happening {
    /// With the guest's index.
    Guest(usize, Result<Asked, Outcome>),
    Operator(Result<Asked, Outcome>),
    Events,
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
            lull: None,
            late_turn: None,
            last_turn: Instant::now(),
            slow_lists: None,
            shuffles: false,
            race: None,
            raced: None,
            lag: None,
            disturbed_at: None,
        }
    }

    /// Whether nothing is under way but the waits of the operator and of `cluster`.
    pub(super) fn is_quiet(&self) -> bool {
        matches!(self.process, Process::Running(_))
            && self.guests.iter().all(Guest::is_cluster)
            && self.due().is_none()
    }

    pub(super) fn restart(&mut self) {
        self.next_pass();
        self.stop(Moment::Restarted, TICK);
    }

    /// Waits for one thing to happen, but not past `until`, and deals with it. `is_done` is whether
    /// the operator is known to have no work left.
    pub(super) async fn turn(&mut self, until: Option<Instant>, is_done: bool) -> Result<(), Stop> {
        let (now, holds_events) = (Instant::now(), self.tally.echoes.holds_events());
        let deadlines = self.guests.iter().map(|it| it.deadline);
        let until = [until.filter(|it| *it > now), self.due(), self.late_turn]
            .into_iter()
            .flatten()
            .chain(deadlines)
            .min();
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
        let lists = self.slow_lists.as_ref().map(|it| it.until);
        [self.tick, start, raced, lag, lists, self.lull, self.tally.echoes.due()]
            .into_iter()
            .flatten()
            .min()
    }

    async fn on_time(&mut self) -> Result<(), Stop> {
        let now = Instant::now();
        self.tally.echoes.on_time(now);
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
        if let Some(lists) = self.slow_lists.take_if(|it| it.until <= now) {
            self.requests.extend(lists.waiting);
            self.tick.get_or_insert(now);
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
        let [is_lull, is_late] =
            [&mut self.lull, &mut self.late_turn].map(|it| it.take_if(|it| *it <= now).is_some());
        if is_lull {
            self.tally.forget_flip(&mut self.sim.trace, self.cast.rules);
        }
        if std::mem::take(&mut self.tally.owes_a_turn) || is_lull || is_late {
            self.move_cluster_on().await?;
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
            let (kinds, until) = (self.sim.trace.secondary_kinds(), Instant::now() + SLOW_LIST);
            self.slow_lists = Some(SlowLists { kinds, until, waiting: Vec::new() });
        }
        self.tally.stir();
        self.on_work();
    }

    /// A controller's own task must end before those of its passes, or it would print their panics.
    fn stop(&mut self, moment: Moment, length: Duration) {
        self.relays.clear();
        self.process = Process::DownUntil(Instant::now() + length);
        (self.raced, self.lag, self.slow_lists) = (None, None, None);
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

    /// The operator has got something to work on, so the cluster will get a turn after it.
    fn on_work(&mut self) {
        self.lull.get_or_insert_with(|| Instant::now() + LULL);
        self.pace.stir();
    }

    /// The same, where it may have missed a change.
    async fn stir(&mut self) {
        self.tally.stir();
        self.on_work();
        self.gather().await;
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
