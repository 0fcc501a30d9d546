//! Answers the requests of one run, and lets a disturbance in at its place.

use std::time::Duration;

use http::{Method, StatusCode};
use retry_runtime::__private::{SentOnce, with_new_keys_in_tasks};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::actor::{Actor, Asked, Outcome};
use super::change::Change;
use super::edit::Edit;
use super::failure::{Failure, FailureKind};
use super::log::{Aim, Exchange, Who, path_of};
use super::plan::{Fault, Place, Spot};
use super::played::{LOST, Played};
use super::reconcile::Journal;
use super::world::World;
use crate::json::copy;
use crate::path::Path;
use crate::server::{Unsupported, internal_error};
use crate::wire::{self, BoxError, Request, Response};

/// A rival that is idle for this long may be waiting for a lock that the call holds.
const RIVAL_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Stage<'a> {
    pub world: World<'a>,
    /// Those of the call and of the rival.
    pub names: [&'static str; 2],
    pub requests_left: usize,
    /// A rival that makes more requests than this may be polling for a lock that the call holds.
    pub head_start: usize,
    /// How many of the call's requests have counted towards the disturbance's spot.
    pub seen: usize,
    pub played: Played,
    /// Only a reconciler's run keeps one.
    pub journal: Option<Journal>,
}

/// An action that is ready to be taken.
pub(super) enum Upset<'a> {
    Actor(Actor<'a>),
    Edit(&'a Edit),
    Resend,
    Fault(Fault),
}

/// Why a run ended early.
pub(super) enum Halt {
    OutOfRequests,
    Failed(Failure),
}

impl Stage<'_> {
    pub(super) async fn act(
        &mut self,
        mut call: Actor<'_>,
        disturbance: Option<(&Place, Upset<'_>)>,
    ) -> Result<(), Halt> {
        match disturbance {
            None => self.finish(call, None).await,
            Some((Place::Before(spot), rival)) => match self.up_to(spot, &mut call).await? {
                Some(asked) => self.race(call, asked, rival).await,
                None => self.finish(call, None).await,
            },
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

    pub(super) async fn alone(&mut self, who: Who, actor: &mut Actor<'_>) -> Result<Outcome, Halt> {
        while let Some(asked) = actor.next().await {
            self.answer(who, asked).await?;
        }
        Ok(actor.outcome.clone().expect("it has ended"))
    }

    pub(super) async fn rival_alone(&mut self, rival: Upset<'_>) -> Result<(), Halt> {
        match rival {
            Upset::Actor(mut rival) => {
                self.played.rival = Some(self.alone(Who::Rival, &mut rival).await?);
            }
            Upset::Edit(edit) => {
                let path = edit.target.among(&self.world.written, &self.world.namespace);
                self.edit(path, edit).await?;
            }
            Upset::Resend | Upset::Fault(_) => {}
        }
        Ok(())
    }

    /// Answers the call's requests before the one at `spot`, and returns that. `None` if it ends first.
    pub(super) async fn up_to(
        &mut self,
        spot: &Spot,
        call: &mut Actor<'_>,
    ) -> Result<Option<Asked>, Halt> {
        while let Some(asked) = call.next().await {
            self.seen += usize::from(spot.counts(&Aim::of(&asked.request, &self.world.namespace)));
            if self.seen > spot.nth {
                return Ok(Some(asked));
            }
            self.answer(Who::Call, asked).await?;
        }
        Ok(None)
    }

    /// Takes the action at the request `asked`, and runs all to their ends, unless the call crashes.
    pub(super) async fn race(
        &mut self,
        mut call: Actor<'_>,
        asked: Asked,
        mut rival: Upset<'_>,
    ) -> Result<(), Halt> {
        match &mut rival {
            Upset::Actor(rival) => with_new_keys_in_tasks(self.head_start(rival)).await?,
            Upset::Edit(edit) => {
                let named = path_of(&asked.request).filter(|it| !it.id.name.is_empty());
                let path = named.unwrap_or_else(|| {
                    edit.target.among(&self.world.written, &self.world.namespace)
                });
                self.edit(path, edit).await?;
            }
            Upset::Resend => _ = self.send(Who::Lost, asked.request.clone()).await?,
            Upset::Fault(_) => {}
        }
        call.decision = None;
        let Asked { request, reply } = asked;
        let failed = match rival {
            Upset::Fault(Fault::Failure) => Some(internal_error("the kit failed this request")),
            Upset::Resend if request.extensions().get::<SentOnce>().is_some() => Some(lost_reply()),
            Upset::Actor(_) | Upset::Edit(_) | Upset::Resend | Upset::Fault(_) => None,
        };
        let replied = if let Some(failed) = failed.map(Ok) {
            self.played.log.push(self.exchange(Who::Call, &request, &failed));
            failed
        } else {
            self.send(Who::Call, request).await?
        };
        self.played.log.last_mut().expect("it was just logged").is_raced = true;
        if let Upset::Fault(Fault::Crash) = rival {
            return Ok(());
        }
        _ = reply.send(replied);
        let rival = if let Upset::Actor(rival) = rival { Some(rival) } else { None };
        self.finish(call, rival).await
    }

    /// Runs the rival until it ends, or seems to wait for the call.
    async fn head_start(&mut self, rival: &mut Actor<'_>) -> Result<(), Halt> {
        for _ in 0..self.head_start {
            let Ok(Some(asked)) = timeout(RIVAL_PATIENCE, rival.next()).await else { break };
            self.answer(Who::Rival, asked).await?;
        }
        self.played.has_waited = rival.outcome.is_none();
        Ok(())
    }

    /// Runs both to their ends.
    pub(super) async fn finish(
        &mut self,
        mut call: Actor<'_>,
        rival: Option<Actor<'_>>,
    ) -> Result<(), Halt> {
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
            self.played.rival = Some(self.alone(Who::Rival, &mut rival).await?);
        }
        self.played.call = Some(self.alone(Who::Call, &mut call).await?);
        self.played.decision = call.decision;
        Ok(())
    }

    async fn edit(&mut self, path: Path, edit: &Edit) -> Result<(), Halt> {
        let object = self.stored(&path).await?;
        let Some(body) = edit.patch(&object).filter(|_| !object.is_null()) else { return Ok(()) };
        let request = wire::request(Method::PATCH, &path.object_url(), &body);
        match self.send(Who::Rival, request).await?.map(|reply| reply.status()) {
            Ok(status) if status.is_success() => {}
            Ok(status) if status.is_client_error() => self.played.refused_edit = Some(path.id),
            _ => {
                let why = format!("the kit's own change to {} failed", path.id);
                return Err(Halt::Failed(Failure::undisturbed(why)));
            }
        }
        Ok(())
    }

    /// `Null` if it doesn't exist, or has no name yet.
    async fn stored(&mut self, path: &Path) -> Result<Value, Halt> {
        if path.id.name.is_empty() {
            return Ok(Value::Null);
        }
        let object = self.world.own(Method::GET, path, &Value::Null).await;
        Ok(object.map_err(|why| Halt::Failed(Failure::undisturbed(why)))?.unwrap_or_default())
    }

    async fn answer(&mut self, who: Who, Asked { request, reply }: Asked) -> Result<(), Halt> {
        _ = reply.send(self.send(who, request).await?);
        Ok(())
    }

    pub(super) async fn send(
        &mut self,
        who: Who,
        request: Request,
    ) -> Result<Result<Response, BoxError>, Halt> {
        self.requests_left = self.requests_left.checked_sub(1).ok_or(Halt::OutOfRequests)?;
        let is_change = who == Who::Rival && request.method() != Method::GET;
        let changed = match is_change.then(|| path_of(&request)).flatten() {
            Some(path) => Some((self.stored(&path).await?, path)),
            None => None,
        };
        let reply = self.world.send(request.clone()).await;
        let exchange = self.exchange(who, &request, &reply);
        if let Some((before, path)) = changed.filter(|_| exchange.has_landed()) {
            self.record_change(path, before, &exchange.reply).await?;
            for (path, item) in exchange.collection_deleted() {
                self.record_change(path, item.clone(), item).await?;
            }
        }
        if let Some(journal) = &mut self.journal {
            let recorded = journal.record(&mut self.world, &exchange, self.played.log.len()).await;
            recorded.map_err(|why| Halt::Failed(Failure::undisturbed(why)))?;
        }
        self.played.log.push(exchange);
        match reply.as_ref().ok().and_then(|reply| reply.extensions().get()) {
            Some(Unsupported(why)) => {
                Err(Halt::Failed(Failure::new(FailureKind::Unsupported, why)))
            }
            None => Ok(reply),
        }
    }

    fn exchange(
        &self,
        who: Who,
        request: &Request,
        reply: &Result<Response, BoxError>,
    ) -> Exchange {
        let name = match who {
            Who::Setup => "setup",
            Who::Read => "read",
            Who::Verify => "verify",
            Who::Call | Who::Lost => self.names[0],
            Who::Rival => self.names[1],
        };
        let pass = self.journal.as_ref().map_or(0, |it| it.pass);
        Exchange::new((who, name, pass), request, &self.world.namespace, reply)
    }

    async fn record_change(
        &mut self,
        mut path: Path,
        mut before: Value,
        reply: &Value,
    ) -> Result<(), Halt> {
        if path.id.name.is_empty() {
            path.id.name = reply["metadata"]["name"].as_str().unwrap_or_default().into();
        }
        let mut after = self.stored(&path).await?;
        if !before.is_null() && !after.is_null() {
            // An item of a list may lack these.
            copy(&mut before, &after, &["apiVersion", "kind"]);
        }
        for object in [&mut before, &mut after] {
            self.world.mask(&path.id, object);
        }
        Change { path, before, after }.add_to(&mut self.played.changes);
        Ok(())
    }
}

/// What a write gets that kube wouldn't send again.
fn lost_reply() -> Response {
    let status = json!({"status": "Failure", "code": 504, "reason": "Timeout", "message": LOST});
    wire::response(StatusCode::GATEWAY_TIMEOUT, &status)
}
