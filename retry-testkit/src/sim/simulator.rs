//! One run from its start to its end: a server of its own, `install`, `setup`, the subject, and `verify`.

use std::sync::Arc;

use tokio::time::Instant;

use super::actor::{Actor, Process, Program};
use super::client::{Clients, Misuse};
use super::cluster::Cluster;
use super::progress::Progress;
use super::simulation::{Ready, Simulation};
use super::watchdog::Watchdog;
use crate::backend::Servers;
use crate::trace::{Abort, Action, Journal, Place, Plan, Trace, Who};

/// Runs the subject's own closures.
pub(crate) trait Driver {
    /// The subject's, in a list of requests.
    fn name(&self) -> &'static str;

    /// Plays the subject's part, with the fault at its place, and records the ending and the state.
    async fn play(
        &mut self,
        sim: &mut Simulation<'_>,
        fault: Option<(&Place, Ready<'_>)>,
    ) -> Result<Next, Abort>;

    /// Whether that run may have gone wrong for a shortcut of the driver's, and is to be played again without it.
    fn takes_back(&mut self, _run: &Trace) -> bool {
        false
    }
}

/// What follows the subject's part.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    Verify,
    Nothing,
}

/// Plays the runs of one check.
#[derive(Default)]
pub(crate) struct Simulator<'a> {
    pub servers: Servers<'a>,
    pub installs: Vec<Box<dyn Program + 'a>>,
    pub setups: Vec<Box<dyn Program + 'a>>,
    pub rivals: Vec<Process<'a>>,
    pub verifies: Vec<Box<dyn Program + 'a>>,
    /// Each sound run has a seed of its own, so that versions, UIDs and generated names differ.
    seed: u64,
    /// What `install` left, on a server that can be forked.
    installed: Option<(Cluster<'static>, Journal)>,
    pub progress: Progress,
    watchdog: Watchdog,
    misuse: Arc<Misuse>,
}

/// A run that was given up.
pub(crate) struct Aborted {
    pub why: Abort,
    pub trace: Trace,
    /// A line for each object that is left on a real server.
    pub left: Vec<String>,
}

impl Simulator<'_> {
    /// `usual_requests` is for a run with a race: how many requests all make when there is none.
    pub(crate) async fn play(
        &mut self,
        driver: &mut impl Driver,
        plan: &Plan,
        usual_requests: Option<usize>,
    ) -> Result<Trace, Box<Aborted>> {
        self.progress.start_run(usual_requests.is_some());
        loop {
            let run = self.play_once(driver, plan, usual_requests).await?;
            if !driver.takes_back(&run) {
                return Ok(run);
            }
        }
    }

    async fn play_once(
        &mut self,
        driver: &mut impl Driver,
        plan: &Plan,
        usual_requests: Option<usize>,
    ) -> Result<Trace, Box<Aborted>> {
        self.watchdog.start_run();
        self.seed += u64::from(usual_requests.is_none());
        let seed = if usual_requests.is_none() { self.seed } else { 0 };
        let forked = self.installed.as_ref().and_then(|it| Some((it.0.fork(seed)?, it.1.clone())));
        let (cluster, journal) = forked
            .unwrap_or_else(|| (Cluster::new(self.servers.for_run(seed)), Journal::default()));
        let (namespace, misuse) = (cluster.backend.namespace().into(), Arc::clone(&self.misuse));
        let mut sim = Simulation {
            cluster,
            clients: Clients { namespace, misuse },
            watchdog: &self.watchdog,
            plan,
            trace: Trace { journal, ..Trace::default() },
            names: [driver.name(), "rival"],
            usual_requests,
            requests_left: 0,
            pass: 0,
            seen: 0,
            began: Instant::now(),
        };

        let ended = Box::pin(async {
            sim.cluster.backend.open().await.map_err(Abort::Backend)?;
            if self.installed.is_none() && !self.installs.is_empty() {
                prepare(&mut sim, Who::Install, &mut self.installs).await?;
                sim.trace.log.clear();
                self.installed = sim.cluster.fork(0).map(|it| (it, sim.trace.journal.clone()));
            }
            prepare(&mut sim, Who::Setup, &mut self.setups).await?;
            let fault = match &plan.fault {
                Some((place, Action::Rival(index))) => {
                    let Process { name, program } = &mut self.rivals[*index];
                    sim.names[1] = name;
                    Some((place, Ready::Rival(Actor::new(&mut **program, &sim.clients))))
                }
                Some((place, Action::Edit(edit))) => Some((place, Ready::Edit(edit))),
                Some((place, Action::Intercept(how))) => Some((place, Ready::Intercept(*how))),
                Some((place, Action::HoldWatch)) => Some((place, Ready::HoldWatch)),
                Some((place, Action::Outage)) => Some((place, Ready::Outage)),
                None => None,
            };
            if driver.play(&mut sim, fault).await? == Next::Verify {
                let (logged, journal) =
                    (sim.trace.log.len(), std::mem::take(&mut sim.trace.journal));
                for verify in self.verifies.chunks_mut(1) {
                    sim.trace.failed_verify = sim.first_failure(Who::Verify, verify).await?;
                    if sim.trace.failed_verify.is_some() {
                        break;
                    }
                    sim.trace.verified += 1;
                }
                sim.trace.log.truncate(logged);
                sim.trace.journal = journal;
            }
            Ok(())
        })
        .await;

        let left = sim.cluster.backend.close().await;
        match ended {
            Ok(()) if left.is_empty() => Ok(sim.trace),
            Ok(()) => Err(Box::new(Aborted { why: Abort::Leftovers, trace: sim.trace, left })),
            Err(why) => Err(Box::new(Aborted { why, trace: sim.trace, left })),
        }
    }
}

async fn prepare(
    sim: &mut Simulation<'_>,
    who: Who,
    programs: &mut [Box<dyn Program + '_>],
) -> Result<(), Abort> {
    sim.first_failure(who, programs)
        .await?
        .map_or(Ok(()), |outcome| Err(Abort::Setup(who, outcome)))
}
