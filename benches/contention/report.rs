//! The table, in Markdown.

use crate::race::{Run, Setup};
use crate::schedule::Schedule;

pub struct Row {
    pub schedule: Schedule,
    pub writers: u32,
    pub runs: Vec<Run>,
}

impl Row {
    pub fn new(schedule: Schedule, writers: u32) -> Self {
        Self { schedule, writers, runs: Vec::new() }
    }

    /// Over all runs.
    pub fn percent_landed(&self) -> f64 {
        100.0 * self.sum(|run| run.landed) / self.sum(|_| self.writers)
    }

    /// The median.
    pub fn millis(&self) -> f64 {
        let mut times: Vec<_> = self.runs.iter().map(|run| run.time).collect();
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    }

    fn sum(&self, figure: impl Fn(&Run) -> u32) -> f64 {
        self.runs.iter().map(figure).sum::<u32>().into()
    }
}

pub fn heading(setup: Setup) {
    println!("\n{setup:?}\n");
    println!(
        "| Writers | Schedule | Landed | Attempts per landed update | Time | × backon | × single |"
    );
    println!("|--:|---|--:|--:|--:|--:|--:|");
}

/// Prints the rows of one number of writers.
pub fn print(rows: &[Row]) {
    for row in rows {
        let ratio = |peer| {
            let peer = rows.iter().find(|row| row.schedule == peer);
            peer.map_or_else(String::new, |peer| format!("{:.2}", row.millis() / peer.millis()))
        };
        println!(
            "| {} | {} | {:.0}% | {:.2} | {:.0} ms | {} | {} |",
            row.writers,
            row.schedule.label(),
            row.percent_landed().floor(),
            row.sum(|run| run.attempts) / row.sum(|run| run.landed),
            row.millis(),
            ratio(Schedule::Backon),
            ratio(Schedule::Single),
        );
    }
}
