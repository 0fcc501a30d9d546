//! One run from its start to its end: a server of its own, `setup`, the subject, and `verify`.

use std::sync::Arc;

use super::actor::{Actor, Process, Program};
use super::client::{Clients, Misuse};
use super::cluster::Cluster;
use super::simulation::{Ready, Simulation};
use super::watchdog::Watchdog;
use crate::backend::Servers;
use crate::trace::{Abort, Action, Place, Plan, Trace, Who};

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
    pub setups: Vec<Box<dyn Program + 'a>>,
    pub rivals: Vec<Process<'a>>,
    pub verifies: Vec<Box<dyn Program + 'a>>,
    /// Each sound run has a seed of its own, so that versions, UIDs and generated names differ.
    seed: u64,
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
        self.seed += u64::from(usual_requests.is_none());
        let backend = self.servers.for_run(if usual_requests.is_none() { self.seed } else { 0 });
        let (namespace, misuse) = (backend.namespace().into(), Arc::clone(&self.misuse));
        let mut sim = Simulation {
            cluster: Cluster::new(backend),
            clients: Clients { namespace, misuse },
            watchdog: &self.watchdog,
            trace: Trace::default(),
            names: [driver.name(), "rival"],
            usual_requests,
            requests_left: 0,
            pass: 0,
            seen: 0,
        };

        let ended = Box::pin(async {
            sim.cluster.backend.open().await.map_err(Abort::Backend)?;
            if let Some(outcome) = sim.first_failure(Who::Setup, &mut self.setups).await? {
                return Err(Abort::Setup(outcome));
            }
            let fault = match &plan.fault {
                Some((place, Action::Rival(index))) => {
                    let Process { name, program } = &mut self.rivals[*index];
                    sim.names[1] = name;
                    Some((place, Ready::Rival(Actor::new(&mut **program, &sim.clients))))
                }
                Some((place, Action::Edit(edit))) => Some((place, Ready::Edit(edit))),
                Some((place, Action::Intercept(how))) => Some((place, Ready::Intercept(*how))),
                None => None,
            };
            if driver.play(&mut sim, fault).await? == Next::Verify {
                let (logged, journal) =
                    (sim.trace.log.len(), std::mem::take(&mut sim.trace.journal));
                sim.trace.failed_verify =
                    sim.first_failure(Who::Verify, &mut self.verifies).await?;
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
