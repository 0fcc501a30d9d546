//! Brings an operator the events of its watches, late if that is the fault.

use std::future::poll_fn;
use std::task::Poll;

use tokio::time::Instant;

use super::{TICK, World};
use crate::sim::operator::relay::gather;
use crate::trace::{DELAY, Exchange, Moment, Who};
use crate::wire::EventKind;

/// A loop that lasts only while a watch lags shows nothing new after so many requests.
const MOST_IN_A_LAG: usize = 150;

impl World<'_, '_, '_> {
    /// Passes on what the watches have. Says whether that was any change.
    pub(super) async fn deliver(&mut self) -> bool {
        self.relays.retain(|it| !it.is_abandoned());
        if !self.has_events().await {
            return false;
        }
        let (logged, mut relays) = (self.sim.trace.log.len(), std::mem::take(&mut self.relays));
        for relay in &mut relays {
            if self.shuffles {
                relay.shuffle();
            }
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
        !self.tally.echoes.holds_events()
            && poll_fn(|context| Poll::Ready(gather(context, &mut self.relays))).await
    }

    /// Has the next tick bring what others have changed.
    pub(super) async fn gather(&mut self) {
        if self.has_events().await {
            self.tick.get_or_insert_with(|| Instant::now() + TICK);
        }
    }
}
