//! Searches for the schedule of `Policy::CONTENDED` on a model of the API server.
//! `benches/contention` confirms the choice on a real one.
//!
//!     cargo bench -p benches --bench simulation

mod backoff;
mod model;

use backoff::{Adaptive, Backoff};
use model::{Score, Server};

const SIZES: [u32; 4] = [4, 16, 64, 256];

/// The first two are rough models of the set-ups of `benches/contention`. The third never queues
/// a request, so an attempt's time says nothing there of how many writers race.
const SERVERS: [Server; 3] = [
    Server { name: "two cores", cores: 2, work: 1.0, commit: 1.2, one_way: 0.1 },
    Server { name: "20 ms away", cores: 2, work: 1.0, commit: 1.2, one_way: 11.0 },
    Server { name: "many cores", cores: 256, work: 0.5, commit: 3.0, one_way: 0.5 },
];

struct Race {
    server: Server,
    writers: u32,
    backon: Score,
}

impl Race {
    fn meets_targets(&self, score: Score) -> bool {
        let time = score.time / self.backon.time;
        if self.writers == 64 && self.server.name == SERVERS[0].name {
            time <= 0.6 && score.attempts_per_update <= 3.0
        } else {
            time <= 1.2
        }
    }
}

fn main() {
    let race = |server: Server, writers| Race {
        server,
        writers,
        backon: server.score(writers, Backoff::Backon),
    };
    let races: Vec<_> =
        SERVERS.iter().flat_map(|&server| SIZES.map(|writers| race(server, writers))).collect();

    let grid = Adaptive::grid();
    let mut passed: Vec<(Adaptive, Vec<Score>)> = grid
        .iter()
        .filter_map(|&schedule| {
            let scores = races.iter().map(|race| {
                let score = race.server.score(race.writers, Backoff::Adaptive(schedule));
                race.meets_targets(score).then_some(score)
            });
            Some((schedule, scores.collect::<Option<_>>()?))
        })
        .collect();
    let load = |scores: &[Score]| scores.iter().map(|it| it.attempts_per_update.ln()).sum::<f64>();
    passed.sort_by(|a, b| load(&a.1).total_cmp(&load(&b.1)));

    println!(
        "{} of {} schedules meet the targets. Those with the fewest attempts come first.",
        passed.len(),
        grid.len()
    );
    println!("A cell is attempts per update, and time as a multiple of backon's.\n");
    let columns = races.iter().map(|race| format!("{}, {}", race.server.name, race.writers));
    println!("| Schedule | {} |", columns.collect::<Vec<_>>().join(" | "));
    println!("|---|{}", "--:|".repeat(races.len()));
    print_row("backon", &races, &races.iter().map(|race| race.backon).collect::<Vec<_>>());
    for (schedule, scores) in &passed {
        print_row(&schedule.to_string(), &races, scores);
    }
}

fn print_row(label: &str, races: &[Race], scores: &[Score]) {
    print!("| {label:<40} |");
    for (race, score) in races.iter().zip(scores) {
        print!(" {:4.1}, {:.2} |", score.attempts_per_update, score.time / race.backon.time);
    }
    println!();
}
