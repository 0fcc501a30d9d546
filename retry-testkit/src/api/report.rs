//! What a check that passed has covered, and what it hasn't.

use std::fmt::{self, Debug, Display};

use crate::explain::counted;
use crate::oracle::{Coverage, Race, Section, Write};

/// How many rivals a write's line names.
const MOST_RACES: usize = 8;

/// What a check that passed has covered. Print it to see.
///
/// It says what raced each write, and which write was never refused. It then lists the races that
/// were left out, each change of a rival's that a serial order excused, and the fields that were
/// not compared. For a reconciler or an operator, it starts with what that did undisturbed, and the runs
/// of each fault.
#[derive(Clone)]
pub struct Report(pub(super) Coverage);

impl Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, route, races } = self;
        write!(f, "{label}, {route}: ")?;
        if races.is_empty() {
            return f.write_str(
                "not raced, since no rival wrote before it. `.rival` can race a create",
            );
        }
        for (index, Race { rival, refusal, .. }) in races.iter().take(MOST_RACES).enumerate() {
            write!(f, "{}{rival}", if index == 0 { "raced by " } else { ", " })?;
            refusal.iter().try_for_each(|class| write!(f, " ({class})"))?;
        }
        if races.len() > MOST_RACES {
            write!(f, " and {} more", races.len() - MOST_RACES)?;
        }
        if races.iter().all(|race| race.refusal.is_none()) {
            f.write_str(", and never refused")?;
            if !races.iter().any(|race| race.is_users) {
                f.write_str(". Only `.rival` checks a new value in a write with no version")?;
            }
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Coverage { writes, overview, runs, notes } = &self.0;
        if let Some((title, lines)) = overview {
            write!(f, "{title}:")?;
            lines.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
            f.write_str("\n\nIt settled in the right state after:")?;
            for (fault, count) in runs {
                write!(f, "\n  {fault}: {}", counted(*count, "run"))?;
            }
        }
        for (index, write) in writes.iter().enumerate() {
            write!(f, "{}{write}", if index == 0 { "" } else { "\n" })?;
        }
        for (section, lines) in notes {
            f.write_str(match section {
                Section::Unchecked => "\n\nNot checked:",
                Section::Exits => "\n\nIt exited, and was started again, after:",
                Section::Excused => {
                    "\n\nChanges that the call erased, and that a serial order excused:"
                }
                Section::Uncompared => "\n\nLeft out of the comparison:",
            })?;
            lines.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}

impl Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
