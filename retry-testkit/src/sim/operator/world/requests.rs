//! Answers an operator's requests, and counts what they change.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::World;
use super::guests::Role;
use crate::clock;
use crate::compare::makes_a_difference;
use crate::json::{items, items_mut};
use crate::sim::client::Asked;
use crate::sim::operator::relay::Relay;
use crate::sim::operator::tally::{LULL, Stop};
use crate::sim::simulation::RIVAL_PATIENCE;
use crate::trace::{Answer, DELAY, Ending, Moment, Route, Who, path_of};
use crate::wire::{self, Response};

impl World<'_, '_, '_> {
    pub(super) async fn serve(&mut self, asked: Asked) -> Result<(), Stop> {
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
        let is_list = !(route.is_write || route.object.contains('/'));
        if let Some(lists) =
            self.slow_lists.as_mut().filter(|it| is_list && it.kinds.contains(route.kind()))
        {
            lists.waiting.push(asked);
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

    /// The events of a write arrive before its reply, so no cache is stale unless a fault makes it so.
    pub(super) async fn reply(
        &mut self,
        Asked { request, reply }: Asked,
        is_raced: bool,
    ) -> Result<(), Stop> {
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

        if let Ok(reply) = &mut replied {
            self.shuffle_first_list(at, reply);
        }

        let has_made_a_difference =
            self.count_differences(first.saturating_sub(usize::from(is_raced)))?;
        if self.sim.trace.runs_away(&self.sim.trace.log[at]) {
            return Err(Stop::End(Ending::Outgrown));
        } else if is_raced && self.sim.trace.answer() == Some(Answer::Crash) {
            self.stop(Moment::Crashed, DELAY);
            return Ok(());
        }
        let is_shown = self.deliver().await || self.tally.echoes.holds_events();
        let has_echoed = is_shown && self.sim.trace.journal.has_change_at(at);
        if !has_made_a_difference {
            self.count_idle(at, has_echoed)?;
        }
        self.on_work();
        _ = reply.send(replied);
        Ok(())
    }

    /// If the request with that index in the log is the list that a watcher starts with.
    fn shuffle_first_list(&self, at: usize, reply: &mut Response) {
        let (earlier, list) = (&self.sim.trace.log[..at], &self.sim.trace.log[at]);
        let is_watched =
            || earlier.iter().any(|it| it.route.is_watch() && it.route.object == list.route.object);
        if self.shuffles
            && list.is_survey()
            && items(&list.reply["items"]).len() > 1
            && !is_watched()
        {
            let mut body = Value::clone(&list.reply);
            fastrand::shuffle(items_mut(&mut body, "/items"));
            *reply = wire::response(reply.status(), &body);
        }
    }

    /// Of the writes from that index of the log on. Says whether there was any.
    pub(super) fn count_differences(&mut self, first: usize) -> Result<bool, Stop> {
        let trace = &mut self.sim.trace;
        let first = first.max(trace.life.differences.last().map_or(0, |it| it + 1));
        let (known, revisions) = (trace.life.differences.len(), &trace.journal.revisions);
        for revision in &revisions[revisions.partition_point(|it| it.at < first)..] {
            if makes_a_difference(revision, self.cast.rules) {
                trace.life.differences.push(revision.at);
                self.lull = Some(Instant::now() + LULL);
                self.tally.on_difference(revision)?;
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
        if self.tally.is_routine() {
            exchange.forget_bodies();
        } else if has_echoed {
            // In a cluster, the next pass would never come within the same millisecond.
            clock::wait(Duration::from_millis(1));
        }
        Ok(())
    }
}
