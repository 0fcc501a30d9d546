//! Shows on a terminal that a long check is alive.

use std::io::{IsTerminal, Write, stderr};
use std::time::Duration;

use crate::clock::Stopwatch;

const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Progress {
    start: Option<Stopwatch>,
    lines: u32,
    faults_tried: usize,
    /// How many runs with a fault the check has planned. It may need more.
    pub faults: usize,
}

impl Progress {
    pub(super) fn start_run(&mut self, has_fault: bool) {
        let elapsed = self.start.get_or_insert_with(Stopwatch::start).elapsed();
        if let (Some(line), true) = (self.line(elapsed), stderr().is_terminal()) {
            // The thread has the test's name. The harness would keep back what `eprintln!` writes.
            let test = std::thread::current();
            _ = writeln!(stderr(), "retry-testkit: {}: {line}", test.name().unwrap_or("a check"));
        }
        self.faults_tried += usize::from(has_fault);
    }

    /// `None` unless one is due.
    fn line(&mut self, elapsed: Duration) -> Option<String> {
        let due = u32::try_from(elapsed.as_secs() / INTERVAL.as_secs()).ok()?;
        if std::mem::replace(&mut self.lines, due) == due {
            return None;
        }
        let Self { faults_tried, faults, .. } = *self;
        let of = if faults_tried <= faults && faults > 0 {
            format!(" of {faults}")
        } else {
            String::new()
        };
        Some(format!("{faults_tried}{of} faults tried in {} s", elapsed.as_secs()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_due_every_ten_seconds() {
        let mut progress = Progress { faults_tried: 30, faults: 120, ..Progress::default() };
        let lines = [9, 10, 19, 41].map(|seconds| progress.line(Duration::from_secs(seconds)));
        let [first, second] = ["30 of 120 faults tried in 10 s", "30 of 120 faults tried in 41 s"];
        assert_eq!(lines.each_ref().map(Option::as_deref), [None, Some(first), None, Some(second)]);
    }
}
