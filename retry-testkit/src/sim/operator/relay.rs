//! Stands between one of the server's watches and the operator, so that the kit decides when each event arrives.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Context, Poll};

use tokio::sync::mpsc;

use crate::json::meta;
use crate::path::Path;
use crate::sim::client::kill_task;
use crate::wire::{self, Event, Events, Response};

pub(super) struct Relay {
    pub collection: Path,
    /// `None` once the server has ended the watch.
    source: Option<Box<dyn Events>>,
    /// What the server has sent, and the operator hasn't got yet.
    pub waiting: VecDeque<Event>,
    /// It sends `None` for the end.
    sink: mpsc::UnboundedSender<Option<Event>>,
    pub is_lagging: bool,
}

impl Relay {
    /// Takes over the events of `reply`, if it has any.
    pub(super) fn of(reply: &mut Response, collection: &Path) -> Option<Self> {
        let (source, (sink, relayed)) =
            (Some(wire::take_events(reply)?), mpsc::unbounded_channel());
        *reply = wire::streaming(Relayed(Some(relayed)));
        Some(Self {
            collection: collection.clone(),
            source,
            waiting: VecDeque::new(),
            sink,
            is_lagging: false,
        })
    }

    /// Takes what the server has, and says whether there is anything to pass on.
    fn gather(&mut self, context: &mut Context<'_>) -> bool {
        while let Some(Poll::Ready(next)) = self.source.as_mut().map(|it| it.poll_next(context)) {
            match next {
                Some(event) => self.waiting.push_back(event),
                None => self.source = None,
            }
        }
        !self.is_lagging && (!self.waiting.is_empty() || self.source.is_none())
    }

    /// Puts the objects whose events are waiting in a random order. Each keeps the order of its own.
    pub(super) fn shuffle(&mut self) {
        let mut places = BTreeMap::new();
        self.waiting.make_contiguous().sort_by_cached_key(|event| {
            let name = ["namespace", "name"].map(|key| meta(&event.object, key).map(str::to_owned));
            // A bookmark has none, and stays last.
            if name[1].is_none() {
                u64::MAX
            } else {
                *places.entry(name).or_insert_with(|| fastrand::u64(..u64::MAX))
            }
        });
    }

    pub(super) fn pass_on(&self, event: Event) {
        _ = self.sink.send(Some(event));
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.sink.is_closed()
    }

    /// Passes the end on if that comes next, and says so.
    pub(super) fn ends(&self) -> bool {
        self.source.is_none() && self.waiting.is_empty() && self.sink.send(None).is_ok()
    }
}

/// Whether any of them has something to pass on.
pub(super) fn gather(context: &mut Context<'_>, relays: &mut [Relay]) -> bool {
    relays.iter_mut().fold(false, |any, relay| relay.gather(context) | any)
}

/// The operator's end. It holds `None` once the watch has ended.
struct Relayed(Option<mpsc::UnboundedReceiver<Option<Event>>>);

impl Events for Relayed {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Event>> {
        let Some(relayed) = &mut self.0 else { return Poll::Ready(None) };
        let next = relayed.poll_recv(context).map(|sent| sent.unwrap_or_else(|| kill_task()));
        if matches!(next, Poll::Ready(None)) {
            self.0 = None;
        }
        next
    }
}
