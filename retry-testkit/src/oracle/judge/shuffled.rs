//! Tries the faults again, for a subject whose order of requests differs from run to run. The kit
//! can't choose that order, so it repeats a run until it has met each.

use std::collections::BTreeSet;

use super::Judge;
use crate::faults::{Options, Script, Shuffle};
use crate::oracle::finding::Finding;
use crate::oracle::subject::Subject;
use crate::trace::{Trace, Who};

/// Two orders look like one in so many runs once in 2,000 times.
const RUNS_TO_NOTICE: usize = 12;

/// So many show nearly all the orders of four requests.
const RUNS_TO_COUNT: usize = 40;

/// A fault is tried after at most so many lead-ups to a request, which is all that four requests have.
const MOST_WAYS: usize = 8;

impl<S: Subject> Judge<'_, S> {
    pub(in crate::oracle) async fn try_other_orders(
        &mut self,
        options: &Options,
    ) -> Result<(), Finding> {
        if self.baselines[0].runs[0].requests(Who::Subject).count() < 2 {
            return Ok(());
        }
        self.sample(RUNS_TO_NOTICE).await?;
        for step in 0..=self.baselines[0].runs[0].step() {
            let runs = self.samples(step);
            if !runs[0].is_repeat_of_last_step() && Shuffle::of(&runs).varies() {
                self.try_orders_of(step, options).await?;
            }
        }
        Ok(())
    }

    async fn try_orders_of(&mut self, step: usize, options: &Options) -> Result<(), Finding> {
        self.sample(RUNS_TO_COUNT).await?;
        let runs: Vec<_> = self.samples(step).into_iter().cloned().collect();
        let runs: Vec<_> = runs.iter().collect();
        let (shuffle, script) = (Shuffle::of(&runs), Script::of(runs[0], &runs));
        for fault in S::FAULTS(&script, options, self.rules) {
            let each = fault.triggers.iter().map(|&it| (it, shuffle.ways_to(&it.address)));
            let triggers: Vec<_> = each.filter(|it| it.1 > 1).collect();
            if triggers.is_empty() || self.prepare(&fault).await?.is_some() {
                continue;
            }
            self.coverage.add_shuffle(MOST_WAYS);
            for (trigger, ways) in triggers {
                let (ways, mut tried) = (ways.min(MOST_WAYS), BTreeSet::new());
                for _ in 0..RUNS_TO_NOTICE + 6 * ways {
                    let raced = self.race(&fault, trigger).await?;
                    self.judge(&fault, trigger, &raced).await?;
                    tried.extend(raced.at(step).and_then(|it| shuffle.lead_up(it)));
                    if tried.len() >= ways {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    async fn sample(&mut self, runs: usize) -> Result<(), Finding> {
        while self.baselines[0].runs.len() < runs {
            self.play_undisturbed().await?;
        }
        Ok(())
    }

    fn samples(&self, step: usize) -> Vec<&Trace> {
        self.baselines[0].at(step).into_iter().filter(|run| run.has_succeeded()).collect()
    }
}
