//! What a check that passed has covered.

use std::fmt::{self, Debug, Display};

use retry_runtime::Class;

use super::disturbance::Disturbance;
use super::log::{Aim, Exchange, Who};
use super::plan::Action;

/// Says which writes were raced, and which never met a refusal. Print it to see.
#[derive(Clone)]
pub struct Report(Vec<(Aim, Vec<Race>)>);

#[derive(Clone)]
pub(super) struct Race {
    rival: &'static str,
    is_users: bool,
    refusal: Option<Class>,
}

impl Race {
    /// `None` if the write never came, or the rival wrote nothing.
    pub(super) fn of(disturbance: &Disturbance<'_>, log: &[Exchange]) -> Option<Self> {
        let raced = log.iter().find(|it| it.is_raced)?;
        let has_written =
            log.iter().any(|it| matches!(it.who, Who::Rival | Who::Lost) && it.aim.is_write);
        let is_users = matches!(disturbance.action, Action::Run(_));
        has_written.then_some(Self { rival: disturbance.name, is_users, refusal: raced.class })
    }
}

impl Report {
    pub(super) fn new(writes: impl Iterator<Item = Aim>) -> Self {
        Self(writes.map(|aim| (aim, Vec::new())).collect())
    }

    pub(super) fn add(&mut self, write: usize, race: Option<Race>) {
        self.0[write].1.extend(race);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, races)| races.is_empty())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (aim, races)) in self.0.iter().enumerate() {
            let describe = |&Race { rival, refusal, .. }: &Race| {
                refusal.map_or_else(|| rival.to_owned(), |class| format!("{rival} ({class})"))
            };
            let raced = races.iter().map(describe).collect::<Vec<_>>().join(", ");
            write!(f, "{}write {}, {aim}: ", if index == 0 { "" } else { "\n" }, index + 1)?;
            if races.is_empty() {
                f.write_str(
                    "not raced, since there was no object to annotate. `.rival` can race it",
                )?;
            } else if races.iter().any(|race| race.refusal.is_some()) {
                write!(f, "raced by {raced}")?;
            } else if races.iter().any(|race| race.is_users) {
                write!(f, "raced by {raced}, and never refused")?;
            } else {
                write!(
                    f,
                    "raced by {raced}, and never refused. Only `.rival` checks a write with no version"
                )?;
            }
        }
        Ok(())
    }
}

impl Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
