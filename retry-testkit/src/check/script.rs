//! The requests of an undisturbed run, as places to disturb.

use std::fmt::{self, Display};

use super::log::{Exchange, Who};
use super::plan::Spot;
use super::play::Played;

/// A request of the call.
pub(super) struct Cue<'a> {
    pub exchange: &'a Exchange,
    pub spot: Spot,
    /// Among the call's writes, or among its reads.
    pub index: usize,
}

pub(super) struct Script<'a> {
    pub run: &'a Played,
    pub writes: Vec<Cue<'a>>,
}

impl<'a> Script<'a> {
    /// `twin` is another run of the same plan, which shows the names that change.
    pub(super) fn of(run: &'a Played, twin: &Played) -> Self {
        Self { run, writes: cues(&run.log, &twin.log, true) }
    }
}

fn cues<'a>(log: &'a [Exchange], twin: &[Exchange], is_write: bool) -> Vec<Cue<'a>> {
    let is_wanted = |it: &&Exchange| it.who == Who::Call && it.aim.is_write == is_write;
    let all: Vec<_> = log.iter().filter(is_wanted).collect();
    let cues = all.iter().enumerate().map(|(index, &exchange)| {
        let aim = &exchange.aim;
        let spot = if twin.iter().filter(is_wanted).any(|it| it.aim == *aim) {
            let nth = all[..index].iter().filter(|it| it.aim == *aim).count();
            Spot { aim: Some(aim.clone()), is_write, nth }
        } else {
            Spot { aim: None, is_write, nth: index }
        };
        Cue { exchange, spot, index }
    });
    cues.collect()
}

impl Display for Cue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.spot.is_write { "write" } else { "read" }, self.index + 1)
    }
}
