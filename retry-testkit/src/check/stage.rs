//! Answers the requests of one run, and lets a disturbance in at its place.

use std::time::Duration;

use http::Method;
use serde_json::Value;
use tokio::time::timeout;

use super::actor::{Actor, Asked, Outcome};
use super::edit::Edit;
use super::failure::FailureKind;
use super::log::{Aim, Exchange, Who, path_of};
use super::plan::{Place, Spot};
use super::state::Mark;
use super::world::World;
use crate::path::Path;
use crate::server::Unsupported;
use crate::wire::{self, BoxError, Request, Response};

/// A rival that is idle for this long may be waiting for a lock that the call holds.
const RIVAL_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Stage<'a> {
    pub world: World<'a>,
    pub requests_left: usize,
    pub record: Record,
}

/// What has happened so far.
#[derive(Default)]
pub(super) struct Record {
    pub log: Vec<Exchange>,
    /// `None` if it was stopped at a bound.
    pub call: Option<Outcome>,
    pub rival: Option<Outcome>,
    pub mark: Option<Mark>,
}

/// An action that is ready to be taken.
pub(super) enum Rival<'a> {
    Actor(Actor<'a>),
    Edit(&'a Edit),
    Resend,
}

/// Why a run ended early.
pub(super) enum Halt {
    OutOfRequests,
    Failed(FailureKind, String),
}

impl Stage<'_> {
    pub(super) async fn act(
        &mut self,
        call: Actor<'_>,
        disturbance: Option<(&Place, Rival<'_>)>,
    ) -> Result<(), Halt> {
        match disturbance {
            None => self.finish(call, None).await,
            Some((Place::Before(spot), rival)) => self.race(call, spot, rival).await,
            Some((Place::First, rival)) => {
                self.rival_alone(rival).await?;
                self.finish(call, None).await
            }
            Some((Place::Last, rival)) => {
                self.finish(call, None).await?;
                self.rival_alone(rival).await
            }
        }
    }

    pub(super) async fn alone(&mut self, who: Who, mut actor: Actor<'_>) -> Result<Outcome, Halt> {
        while let Some(asked) = actor.next().await {
            self.answer(who, asked).await?;
        }
        Ok(actor.outcome.expect("it has ended"))
    }

    async fn rival_alone(&mut self, rival: Rival<'_>) -> Result<(), Halt> {
        match rival {
            Rival::Actor(rival) => self.record.rival = Some(self.alone(Who::Rival, rival).await?),
            Rival::Edit(edit) => {
                let path = edit.target.among(&self.world.written, &self.world.namespace);
                self.edit(path, edit).await?;
            }
            Rival::Resend => {}
        }
        Ok(())
    }

    async fn race(
        &mut self,
        mut call: Actor<'_>,
        spot: &Spot,
        mut rival: Rival<'_>,
    ) -> Result<(), Halt> {
        let mut seen = 0;
        while let Some(asked) = call.next().await {
            seen += usize::from(spot.counts(&Aim::of(&asked.request, &self.world.namespace)));
            if seen <= spot.nth {
                self.answer(Who::Call, asked).await?;
                continue;
            }
            match &mut rival {
                Rival::Actor(rival) => self.head_start(rival).await?,
                Rival::Edit(edit) => {
                    if let Some(path) = path_of(&asked.request) {
                        self.edit(path, edit).await?;
                    }
                }
                Rival::Resend => _ = self.send(Who::Lost, asked.request.clone()).await?,
            }
            self.answer(Who::Call, asked).await?;
            self.record.log.last_mut().expect("it was just logged").is_raced = true;
            let rival = if let Rival::Actor(rival) = rival { Some(rival) } else { None };
            return self.finish(call, rival).await;
        }
        self.record.call = call.outcome;
        Ok(())
    }

    /// Runs the rival until it ends, or seems to wait for the call.
    async fn head_start(&mut self, rival: &mut Actor<'_>) -> Result<(), Halt> {
        while let Ok(Some(asked)) = timeout(RIVAL_PATIENCE, rival.next()).await {
            self.answer(Who::Rival, asked).await?;
        }
        Ok(())
    }

    /// Runs both to their ends.
    async fn finish(&mut self, mut call: Actor<'_>, rival: Option<Actor<'_>>) -> Result<(), Halt> {
        if let Some(mut rival) = rival {
            while rival.outcome.is_none() {
                let (who, asked) = tokio::select! {
                    biased;
                    Some(asked) = call.next() => (Who::Call, Some(asked)),
                    asked = rival.next() => (Who::Rival, asked),
                };
                if let Some(asked) = asked {
                    self.answer(who, asked).await?;
                }
            }
            self.record.rival = Some(self.alone(Who::Rival, rival).await?);
        }
        self.record.call = Some(self.alone(Who::Call, call).await?);
        Ok(())
    }

    async fn edit(&mut self, path: Path, edit: &Edit) -> Result<(), Halt> {
        let broken = |why| Halt::Failed(FailureKind::Undisturbed, why);
        if path.id.name.is_empty() {
            return Ok(());
        }
        let Some(object) =
            self.world.own(Method::GET, &path, &Value::Null).await.map_err(broken)?
        else {
            return Ok(());
        };
        let request = wire::request(Method::PATCH, &path.object_url(), &edit.patch());
        if !self.send(Who::Rival, request).await?.is_ok_and(|reply| reply.status().is_success()) {
            let why = format!("the server refused the rival's annotation of {}", path.id);
            return Err(broken(why));
        }
        self.record.mark = Some(Mark { id: path.id, uid: object["metadata"]["uid"].clone() });
        Ok(())
    }

    async fn answer(&mut self, who: Who, Asked { request, reply }: Asked) -> Result<(), Halt> {
        _ = reply.send(self.send(who, request).await?);
        Ok(())
    }

    async fn send(
        &mut self,
        who: Who,
        request: Request,
    ) -> Result<Result<Response, BoxError>, Halt> {
        self.requests_left = self.requests_left.checked_sub(1).ok_or(Halt::OutOfRequests)?;
        let reply = self.world.send(request.clone()).await;
        self.record.log.push(Exchange::new(who, &request, &self.world.namespace, &reply));
        match reply.as_ref().ok().and_then(|reply| reply.extensions().get()) {
            Some(Unsupported(why)) => Err(Halt::Failed(FailureKind::Unsupported, why.clone())),
            None => Ok(reply),
        }
    }
}
