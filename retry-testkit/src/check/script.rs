//! The requests of an undisturbed run, as places to disturb.

use std::fmt::{self, Display};

use retry_runtime::Class;
use serde_json::Value;

use super::log::{Exchange, Who};
use super::plan::Spot;
use super::played::Played;
use crate::json::meta;

/// A request of the call.
pub(super) struct Cue<'a> {
    pub exchange: &'a Exchange,
    pub spot: Spot,
    /// Among the writes of its call or pass, or among the reads.
    index: usize,
    /// The requests before it, everyone's.
    earlier: &'a [Exchange],
}

pub(super) struct Script<'a> {
    pub run: &'a Played,
    pub writes: Vec<Cue<'a>>,
    pub reads: Vec<Cue<'a>>,
}

impl<'a> Script<'a> {
    /// `twin` is another run of the same plan, which shows the names that change.
    pub(super) fn of(run: &'a Played, twin: &Played) -> Self {
        let [writes, reads] = [true, false].map(|is_write| cues(&run.log, &twin.log, is_write));
        Self { run, writes, reads }
    }

    /// Whether the object that `write` finds is there at the end, and not made anew.
    pub(super) fn keeps_object_of(&self, write: &Cue<'_>) -> bool {
        let Some(id) = write.exchange.id() else { return false };
        let mut seen = write.earlier.iter().chain([write.exchange]).rev();
        let both = seen.find_map(|it| it.shown(id)).zip(self.run.state.objects.get(id));
        both.is_some_and(|(then, end)| then["metadata"]["uid"] == end["metadata"]["uid"])
    }
}

fn cues<'a>(log: &'a [Exchange], twin: &[Exchange], is_write: bool) -> Vec<Cue<'a>> {
    let is_wanted = |it: &&Exchange| it.who == Who::Call && it.aim.is_write == is_write;
    let all: Vec<_> = log.iter().enumerate().filter(|it| is_wanted(&it.1)).collect();
    let cues = all.iter().enumerate().map(|(index, &(at, exchange))| {
        let aim = &exchange.aim;
        let spot = if twin.iter().filter(is_wanted).any(|it| it.aim == *aim) {
            let nth = all[..index].iter().filter(|it| it.1.aim == *aim).count();
            Spot { aim: Some(aim.clone()), is_write, nth }
        } else {
            Spot { aim: None, is_write, nth: index }
        };
        let index = all[..index].iter().filter(|it| it.1.pass == exchange.pass).count();
        Cue { exchange, spot, index, earlier: &log[..at] }
    });
    cues.collect()
}

impl<'a> Cue<'a> {
    /// Its index in the log.
    pub(super) fn at(&self) -> usize {
        self.earlier.len()
    }

    /// Its spot, whatever it is aimed at.
    pub(super) fn by_position(&self) -> Spot {
        let is_write = self.spot.is_write;
        let earlier =
            self.earlier.iter().filter(|it| it.who == Who::Call && it.aim.is_write == is_write);
        Spot { aim: None, is_write, nth: earlier.count() }
    }

    /// The request in which the call or the pass last saw its object.
    pub(super) fn last_showing(&self) -> Option<&'a Exchange> {
        let id = self.exchange.id()?;
        self.earlier.iter().rfind(|it| it.informs(self.exchange) && it.shown(id).is_some())
    }

    /// Its object, as that showed it.
    pub(super) fn last_read(&self) -> Option<&'a Value> {
        self.last_showing()?.shown(self.exchange.id()?)
    }

    /// Whether it would make anew an object that the call has deleted, and that hasn't gone yet.
    pub(super) fn is_too_soon(&self) -> bool {
        let Exchange { applier, class, reply, .. } = self.exchange;
        let is_dying = applier.is_some() && meta(reply, "deletionTimestamp").is_some();
        let mut calls = self.earlier.iter().filter(|it| it.who == Who::Call);
        (is_dying || *class == Some(Class::AlreadyExists))
            && self.exchange.id().is_some_and(|id| calls.any(|it| it.has_deleted(id)))
    }

    /// As "write 1 (PUT configmaps/a)", with the name that it had in the raced run.
    pub(super) fn told_in(&self, log: &[Exchange]) -> String {
        let raced = log.iter().find(|it| it.is_raced).unwrap_or(self.exchange);
        format!("{self} ({})", raced.aim)
    }
}

impl Display for Cue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.spot.is_write { "write" } else { "read" }, self.index + 1)?;
        match self.exchange.pass {
            0 => Ok(()),
            pass => write!(f, " of pass {pass}"),
        }
    }
}
