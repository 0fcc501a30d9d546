//! Drives a closure that runs once.

use super::actor::{Actor, Process};
use super::simulation::{Halt, Ready, Simulation};
use super::simulator::{Driver, Next};
use crate::trace::{Abort, Ending, Place};

pub(crate) struct Call<'a>(pub Process<'a>);

impl Driver for Call<'_> {
    fn name(&self) -> &'static str {
        self.0.name
    }

    async fn play(
        &mut self,
        sim: &mut Simulation<'_>,
        fault: Option<(&Place, Ready<'_>)>,
    ) -> Result<Next, Abort> {
        let call = Actor::new(&mut *self.0.program, &sim.clients);
        sim.bounded(async |sim| run(sim, call, fault).await).await?;
        sim.trace.state = sim.cluster.state().await?;
        Ok(Next::Verify)
    }
}

async fn run(
    sim: &mut Simulation<'_>,
    mut call: Actor<'_>,
    fault: Option<(&Place, Ready<'_>)>,
) -> Result<(), Halt> {
    let outcome = match fault {
        None => sim.finish(call).await?,
        Some((Place::At(address), action)) => match sim.up_to(address, &mut call).await? {
            Some(asked) => sim.race(call, asked, action).await?,
            None => sim.finish(call).await?,
        },
        Some((Place::First, action)) => {
            sim.in_order(action).await?;
            sim.finish(call).await?
        }
        Some((Place::Last, action)) => {
            sim.trace.ending = Ending::Call(sim.finish(call).await?);
            return sim.in_order(action).await;
        }
    };
    sim.trace.ending = Ending::Call(outcome);
    Ok(())
}
