//! The user's closures that run beside an operator: the `then`s, `cluster` and a rival.

use std::time::Duration;

use tokio::time::Instant;

use super::{TICK, World};
use crate::sim::actor::{Actor, Reusable};
use crate::sim::client::Asked;
use crate::sim::operator::tally::{LULL, Stop, Tally};
use crate::sim::simulation::{MOST_REQUESTS, Ready};
use crate::trace::{Abort, DELAY, Ending, Moment, Outcome, QUIET_HOUR, Who};

/// How many changes with no difference `cluster` makes before its turns get further apart.
const FREE_STAMPS: u32 = 5;

pub(super) struct Guest<'a> {
    role: Role,
    pub actor: Actor<'a>,
    pub deadline: Instant,
    requests: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Then,
    /// With its index.
    Cluster(usize),
    Rival,
}

impl Guest<'_> {
    pub(super) fn is_cluster(&self) -> bool {
        matches!(self.role, Role::Cluster(_))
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

impl<'w, 'c> World<'w, '_, 'c> {
    /// Runs the next `then` to its end. The operator goes on beside it, unless the fault is an outage.
    pub(in crate::sim::operator) async fn next_step(&mut self) -> Result<(), Stop> {
        let (step, first) = (self.sim.trace.step(), self.sim.trace.log.len());
        self.next_pass();
        self.sim.trace.history.steps.push(self.sim.pass);
        self.pace.start_step();
        // What a `cluster` that waits has read is from before the step.
        self.guests.clear();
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
    pub(in crate::sim::operator) async fn in_order(
        &mut self,
        action: Ready<'w>,
    ) -> Result<(), Stop> {
        self.next_pass();
        self.disturb();
        self.guests.clear();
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

    /// The rest of the cluster takes its turn. `cluster` takes it later if it is still at the last, if the operator
    /// only polls, or if it only writes the time, which would wake the operator for its next turn without end.
    pub(super) async fn move_cluster_on(&mut self) -> Result<(), Stop> {
        self.next_pass();
        self.sim.cluster.collect_garbage(&mut self.sim.trace.journal).await?;
        let (now, stamps) = (Instant::now(), self.tally.stamps.checked_sub(FREE_STAMPS));
        let pause = stamps.map_or(Duration::ZERO, |it| LULL * 2_u32.pow(it.min(8)));
        let pause = if self.tally.is_routine() { pause.max(DELAY) } else { pause };
        if self.guests.iter().any(Guest::is_cluster) || now < self.last_turn + pause {
            self.late_turn = Some((self.last_turn + pause).max(now + LULL));
        } else {
            (self.last_turn, self.late_turn) = (now, None);
            self.admit_cluster(0);
        }
        self.gather().await;
        Ok(())
    }

    fn actor(&self, program: &'w Reusable<'c>) -> Actor<'w> {
        let (service, requests, _) = self.sim.clients.connect();
        Actor::again(program, (service, requests), self.sim.clients.namespace.clone())
    }

    pub(super) fn admit(&mut self, role: Role, actor: Actor<'w>) {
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

    pub(super) async fn serve_guest(&mut self, index: usize, asked: Asked) -> Result<(), Stop> {
        let (guest, at) = (&mut self.guests[index], self.sim.trace.log.len());
        guest.requests += 1;
        if guest.requests > MOST_REQUESTS {
            return self.dismiss(index, Outcome::Stopped).await;
        }
        self.sim.answer(guest.role.who(), asked).await?;
        if self.tally.is_routine() {
            self.sim.trace.log[at].forget_bodies();
        }
        if !self.count_differences(at)? && self.sim.trace.journal.has_change_at(at) {
            self.tally.stamps += 1;
            self.tally.echoes.on_write(&self.sim.trace.log[at].route.object, false);
        }
        Ok(())
    }

    pub(super) async fn dismiss(&mut self, index: usize, outcome: Outcome) -> Result<(), Stop> {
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

    pub(super) fn has(&self, role: Role) -> bool {
        self.guests.iter().any(|it| it.role == role)
    }
}
