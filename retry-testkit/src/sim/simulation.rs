//! Answers the requests of one run, and lets a fault in at its place.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use retry_runtime::__private::{SentOnce, with_new_keys_in_tasks};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::actor::{Actor, Program};
use super::client::{Asked, Clients};
use super::cluster::Cluster;
use super::watchdog::Watchdog;
use crate::json::{copy, meta};
use crate::path::Path;
use crate::server::{Unsupported, internal_error};
use crate::trace::{
    Abort, Address, Answer, Change, Edit, Exchange, Interception, LOST_REPLY, Outcome, Plan, Route,
    Sender, State, Trace, Who, path_of,
};
use crate::wire::{self, BoxError, Request, Response};

/// How many requests a closure may make where there is no race to go by.
pub(super) const MOST_REQUESTS: usize = 2000;

/// A rival that is idle for this long may be waiting for a lock that the subject holds.
pub(super) const RIVAL_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Simulation<'a> {
    pub(super) cluster: Cluster<'a>,
    pub(super) clients: Clients,
    pub(super) watchdog: &'a Watchdog,
    pub(super) plan: &'a Plan,
    pub(super) trace: Trace,
    /// Those of the subject and of the rival.
    pub(super) names: [&'static str; 2],
    /// How many requests all make when there is no race. `None` in a run that has none.
    pub(super) usual_requests: Option<usize>,
    pub(super) requests_left: usize,
    /// The number of the pass that is under way. It is 0 outside passes.
    pub(super) pass: usize,
    /// How many of the subject's requests have counted towards the fault's address.
    pub(super) seen: usize,
    pub(super) began: Instant,
}

/// A fault's action, ready to be taken.
pub(crate) enum Ready<'a> {
    Rival(Actor<'a>),
    Edit(&'a Edit),
    Intercept(Interception),
    HoldWatch,
    Outage,
}

/// Why a closure was cut short.
pub(super) enum Halt {
    OutOfRequests,
    Abort(Abort),
}

impl From<Abort> for Halt {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

impl Simulation<'_> {
    /// Gives `work` a new allowance of time and requests. `None` if it runs out of either.
    pub(super) async fn bounded<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<Option<T>, Abort> {
        self.requests_left = self.usual_requests.map_or(MOST_REQUESTS, |usual| 200 + 10 * usual);
        let watchdog = self.watchdog;
        let ended = watchdog.in_time(Box::pin(work(self))).await;
        match ended {
            _ if self.clients.misuse.has_blocked() => Err(Abort::Blocked),
            Some(Ok(output)) => Ok(Some(output)),
            None | Some(Err(Halt::OutOfRequests)) => Ok(None),
            Some(Err(Halt::Abort(abort))) => Err(abort),
        }
    }

    /// Runs each of `programs` alone until one fails, and says how that one ended.
    pub(super) async fn first_failure(
        &mut self,
        who: Who,
        programs: &mut [Box<dyn Program + '_>],
    ) -> Result<Option<Outcome>, Abort> {
        for program in programs {
            let mut actor = Actor::new(&mut **program, &self.clients);
            let outcome = self.bounded(async |sim| {
                sim.requests_left = MOST_REQUESTS;
                sim.alone(who, &mut actor).await
            });
            match outcome.await?.unwrap_or(Outcome::Stopped) {
                Outcome::Returned(_) => {}
                failure => return Ok(Some(failure)),
            }
        }
        Ok(None)
    }

    pub(super) async fn alone(&mut self, who: Who, actor: &mut Actor<'_>) -> Result<Outcome, Halt> {
        while let Some(asked) = actor.next().await {
            self.answer(who, asked).await?;
        }
        Ok(actor.outcome.clone().expect("it has ended"))
    }

    /// Takes the action with no race.
    pub(super) async fn in_order(&mut self, action: Ready<'_>) -> Result<(), Halt> {
        match action {
            Ready::Rival(mut rival) => {
                self.trace.rival = Some(self.alone(Who::Rival, &mut rival).await?);
            }
            Ready::Edit(edit) => self.edit(None, edit).await?,
            Ready::Intercept(_) | Ready::HoldWatch | Ready::Outage => {}
        }
        Ok(())
    }

    /// Answers the subject's requests before the one at `address`, and returns that. `None` if the
    /// subject ends first.
    pub(super) async fn up_to(
        &mut self,
        address: &Address,
        subject: &mut Actor<'_>,
    ) -> Result<Option<Asked>, Halt> {
        while let Some(asked) = subject.next().await {
            let route = Route::of(&asked.request, &self.clients.namespace);
            self.seen += usize::from(address.counts(&route));
            if self.seen > address.nth {
                return Ok(Some(asked));
            }
            self.answer(Who::Subject, asked).await?;
        }
        Ok(None)
    }

    /// Takes the action at the request `asked`, and runs all to their ends. Returns the subject's.
    pub(super) async fn race(
        &mut self,
        mut subject: Actor<'_>,
        Asked { request, reply }: Asked,
        action: Ready<'_>,
    ) -> Result<Outcome, Halt> {
        let mut rival = self.strike(&request, action).await?;
        if let Some(rival) = &mut rival {
            with_new_keys_in_tasks(self.head_start(rival)).await?;
        }
        subject.decision = None;
        let replied = self.send_raced(request).await?;
        if self.trace.answer() == Some(Answer::Crash) {
            return Ok(Outcome::Crashed);
        }
        _ = reply.send(replied);
        if let Some(rival) = rival {
            self.side_by_side(&mut subject, rival).await?;
        }
        self.finish(subject).await
    }

    /// Takes the action just before `request`. But a user's rival is handed back, for the caller to run.
    pub(super) async fn strike<'r>(
        &mut self,
        request: &Request,
        action: Ready<'r>,
    ) -> Result<Option<Actor<'r>>, Halt> {
        match action {
            Ready::Rival(rival) => return Ok(Some(rival)),
            Ready::Edit(edit) => self.edit(path_of(request), edit).await?,
            Ready::Intercept(interception) => {
                self.trace.interception = Some(interception);
                if interception.lands_unseen {
                    _ = self.send(Who::Lost, request.clone()).await?;
                }
            }
            Ready::HoldWatch | Ready::Outage => {
                unreachable!("neither comes at a request of the subject")
            }
        }
        Ok(None)
    }

    /// As `send`, for the request at which the fault has struck.
    pub(super) async fn send_raced(
        &mut self,
        request: Request,
    ) -> Result<Result<Response, BoxError>, Halt> {
        let replied = match self.trace.answer().and_then(|answer| made_up(answer, &request)).map(Ok)
        {
            Some(made_up) => {
                self.trace.log.push(self.exchange(Who::Subject, &request, &made_up));
                made_up
            }
            None => self.send(Who::Subject, request).await?,
        };
        self.trace.log.last_mut().expect("it was just logged").is_raced = true;
        Ok(replied)
    }

    pub(super) async fn finish(&mut self, mut subject: Actor<'_>) -> Result<Outcome, Halt> {
        let outcome = self.alone(Who::Subject, &mut subject).await?;
        self.trace.decision = subject.decision;
        self.trace.has_kept_client |= subject.is_abandoned;
        Ok(outcome)
    }

    /// Runs the rival until it ends, or seems to wait for the subject. One that makes many more
    /// requests than usual may be polling for a lock.
    async fn head_start(&mut self, rival: &mut Actor<'_>) -> Result<(), Halt> {
        for _ in 0..self.usual_requests.unwrap_or_default() + 5 {
            let Ok(Some(asked)) = timeout(RIVAL_PATIENCE, rival.next()).await else { break };
            self.answer(Who::Rival, asked).await?;
        }
        self.trace.has_waited = rival.outcome.is_none();
        Ok(())
    }

    /// Runs both until the rival has ended.
    async fn side_by_side(
        &mut self,
        subject: &mut Actor<'_>,
        mut rival: Actor<'_>,
    ) -> Result<(), Halt> {
        while rival.outcome.is_none() {
            let (who, asked) = tokio::select! {
                biased;
                Some(asked) = subject.next() => (Who::Subject, Some(asked)),
                asked = rival.next() => (Who::Rival, asked),
            };
            if let Some(asked) = asked {
                self.answer(who, asked).await?;
            }
        }
        self.in_order(Ready::Rival(rival)).await
    }

    /// `raced` is the path of the request that it comes before.
    async fn edit(&mut self, raced: Option<Path>, edit: &Edit) -> Result<(), Halt> {
        let path = raced
            .filter(|it| !it.id.name.is_empty())
            .unwrap_or_else(|| edit.target.among(&self.cluster.written, &self.clients.namespace));
        let object = self.cluster.stored(&path).await?;
        let Some(body) = edit.patch(&object) else { return Ok(()) };
        let request = wire::request(Method::PATCH, &path.object_url(), &body);
        match self.send(Who::Rival, request).await?.map(|reply| reply.status()) {
            Ok(status) if status.is_success() => {}
            Ok(status) if status.is_client_error() => self.trace.refused_edit = Some(path.id),
            Ok(_) | Err(_) => {
                return Err(
                    Abort::Backend(format!("the kit's own change to {} failed", path.id)).into()
                );
            }
        }
        Ok(())
    }

    pub(super) async fn answer(
        &mut self,
        who: Who,
        Asked { request, reply }: Asked,
    ) -> Result<(), Halt> {
        _ = reply.send(self.send(who, request).await?);
        Ok(())
    }

    /// Has the server answer a request, and records that.
    pub(super) async fn send(
        &mut self,
        who: Who,
        request: Request,
    ) -> Result<Result<Response, BoxError>, Halt> {
        self.requests_left = self.requests_left.checked_sub(1).ok_or(Halt::OutOfRequests)?;
        let is_change = who == Who::Rival && request.method() != Method::GET;
        let changed = match is_change.then(|| path_of(&request)).flatten() {
            Some(path) => Some((self.cluster.stored(&path).await?, path)),
            None => None,
        };
        let reply = self.cluster.backend.send(request.clone()).await;
        let exchange = self.exchange(who, &request, &reply);
        if let Some((before, path)) = changed.filter(|_| exchange.has_landed()) {
            self.record_change(path, before, &exchange.reply).await?;
            for (path, item) in exchange.collection_deleted() {
                self.record_change(path, item.clone().into(), item).await?;
            }
        }
        self.cluster.follow(&exchange, self.trace.log.len(), &mut self.trace.journal).await?;
        self.trace.log.push(exchange);
        match reply.as_ref().ok().and_then(|reply| reply.extensions().get()).cloned() {
            Some(Unsupported::InMemory(why)) => Err(Abort::Unserved(why).into()),
            Some(Unsupported::OnRealServer(why)) => Err(Abort::Refused(why).into()),
            None => Ok(reply),
        }
    }

    fn exchange(
        &self,
        who: Who,
        request: &Request,
        reply: &Result<Response, BoxError>,
    ) -> Exchange {
        Exchange::new(self.sender(who), request, &self.clients.namespace, reply)
    }

    /// Without the objects whose owners have all gone. Only a finalizer still holds such a one, and a
    /// cluster would see to that.
    pub(super) async fn settled_state(&mut self) -> Result<State, Abort> {
        let mut state = self.cluster.state().await?;
        state.objects.retain(|_, object| !self.trace.journal.is_ownerless(object));
        Ok(state)
    }

    pub(super) fn sender(&self, who: Who) -> Sender {
        let name = match who {
            Who::Subject | Who::Lost => self.names[0],
            Who::Rival => self.names[1],
            other => other.name(),
        };
        Sender { who, name, step: self.trace.step(), pass: self.pass, time: self.began.elapsed() }
    }

    async fn record_change(
        &mut self,
        mut path: Path,
        mut before: Arc<Value>,
        reply: &Value,
    ) -> Result<(), Abort> {
        if path.id.name.is_empty() {
            path.id.name = meta(reply, "name").unwrap_or_default().into();
        }
        let after = self.cluster.stored(&path).await?;
        // An item of a list may lack these.
        if before.is_object() && before["kind"].is_null() && !after.is_null() {
            copy(Arc::make_mut(&mut before), &after, &["apiVersion", "kind"]);
        }
        Change { path, before, after }.add_to(&mut self.trace.changes);
        Ok(())
    }
}

/// The kit's own reply, if the request doesn't go on to the server.
fn made_up(answer: Answer, request: &Request) -> Option<Response> {
    match answer {
        Answer::Error => Some(internal_error("the kit failed this request")),
        Answer::Resend if request.extensions().get::<SentOnce>().is_some() => {
            let status = json!({"status": "Failure", "code": 504, "reason": "Timeout", "message": LOST_REPLY});
            Some(wire::response(StatusCode::GATEWAY_TIMEOUT, &status))
        }
        Answer::Resend | Answer::Crash | Answer::Lag => None,
    }
}
