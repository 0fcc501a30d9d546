//! Writers race on one object of a real API server, under each schedule in turn.
//!
//!     scripts/with-apiserver cargo bench -p benches --bench contention

mod chart;
mod race;
mod report;
mod schedule;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use test_cluster::Cluster;

use race::Setup;
use report::Row;
use schedule::Schedule;

/// Writers race on one object of a real API server. Run it under scripts/with-apiserver.
#[derive(Parser)]
struct Args {
    /// The numbers of writers
    #[arg(long, value_delimiter = ',', default_value = "4,16,64,256", value_parser = clap::value_parser!(u32).range(1..=1000))]
    writers: Vec<u32>,
    /// Where the writers run
    #[arg(long, value_delimiter = ',', default_value = "tasks,processes,latency")]
    setups: Vec<Setup>,
    /// The schedules to run [default: all]
    #[arg(long, value_delimiter = ',')]
    schedules: Vec<Schedule>,
    /// How often to run each race. Those of up to 16 writers run five times as often
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Where to write an SVG chart of the first set-up
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Be one writer of the `processes` set-up, in this namespace
    #[arg(long, hide = true)]
    child: Option<String>,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    match &args.child {
        Some(namespace) => race::child(namespace),
        None => run(&args),
    }
}

#[tokio::main]
async fn run(args: &Args) -> Result<()> {
    let cluster = Cluster::real().await?;
    let chosen =
        if args.schedules.is_empty() { Schedule::value_variants() } else { &args.schedules };
    for (index, &setup) in args.setups.iter().enumerate() {
        // Turns are taken inside one process.
        let schedules =
            chosen.iter().filter(|&&it| (setup, it) != (Setup::Processes, Schedule::Key));
        let mut table = Vec::new();
        report::heading(setup);
        for &writers in &args.writers {
            let mut rows: Vec<_> =
                schedules.clone().map(|&schedule| Row::new(schedule, writers)).collect();
            let mut field = race::Field::new(&cluster, setup, writers)?;
            // The schedules alternate, so that a slow spell of the machine hits them all.
            for _ in 0..args.rounds * if writers <= 16 { 5 } else { 1 } {
                for row in &mut rows {
                    row.runs.push(field.race(row.schedule).await?);
                }
            }
            report::print(&rows);
            table.extend(rows);
        }
        if let (0, Some(path)) = (index, &args.chart) {
            chart::draw(path, &table)?;
        }
    }
    Ok(())
}
