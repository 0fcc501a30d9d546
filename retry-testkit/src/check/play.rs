//! One run: the setup, then the call, with whatever is to disturb it.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::Check;
use super::actor::{Actor, Asked, Outcome, Step};
use super::failure::{Failure, FailureKind};
use super::log::{Aim, Exchange, Who, path_of};
use super::state::{Mark, State};
use super::world::World;
use crate::path::Path;
use crate::server::Unsupported;
use crate::wire::{self, BoxError, Request, Response};

/// How long a run may take by the wall's clock, and by tokio's, which may be paused.
const LONGEST: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(24 * 60 * 60));

/// A rival that is idle for this long may be waiting for a lock that the call holds.
const RIVAL_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rival {
    Annotation,
    Users(usize),
    LostReply,
}

/// A write of the call: the nth with this aim, or the nth of all if its name changes from run to run.
#[derive(Clone)]
pub(super) struct Write {
    pub aim: Option<Aim>,
    pub nth: usize,
}

#[derive(Clone)]
pub(super) enum Plan {
    Undisturbed,
    Race(Rival, Write),
    AnnotationFirst(Path),
    RivalFirst(usize),
    RivalLast(usize),
}

pub(super) struct Played {
    pub log: Vec<Exchange>,
    /// `None` if it was stopped at a bound.
    pub call: Option<Outcome>,
    pub rival: Option<Outcome>,
    pub mark: Option<Mark>,
    pub state: State,
}

struct Stage<'a> {
    world: World<'a>,
    log: Vec<Exchange>,
    requests_left: usize,
    call: Option<Outcome>,
    rival: Option<Outcome>,
    mark: Option<Mark>,
}

/// Why a run ended early.
enum Halt {
    OutOfRequests,
    Failed(FailureKind, String),
}

pub(super) async fn play<C>(
    check: &mut Check<'_, C>,
    call: &mut dyn Step<C>,
    plan: &Plan,
    seed: u64,
    most_requests: usize,
) -> Result<Played, Failure> {
    let Check { connect, setups, rivals, remote, without_status, .. } = check;
    let broken = |why| Failure::new(FailureKind::Undisturbed, why);
    let is_in_memory = remote.is_none();
    let world = match remote {
        Some(remote) => World::remote(&**remote).await.map_err(broken)?,
        None => World::in_memory(seed, without_status),
    };
    let namespace = world.namespace.clone();
    let connect = |service| connect(service, namespace.clone());
    let mut stage = Stage {
        world,
        log: Vec::new(),
        requests_left: most_requests,
        call: None,
        rival: None,
        mark: None,
    };

    let mut is_set_up = false;
    let ended = bounded(async {
        for setup in setups {
            if let Err(error) = stage.alone(Who::Setup, Actor::new(&mut **setup, connect)).await? {
                return Err(Halt::Failed(
                    FailureKind::Undisturbed,
                    format!("`setup` failed:\n  {error}"),
                ));
            }
        }
        is_set_up = true;
        let rival = match *plan {
            Plan::Race(Rival::Users(it), _) | Plan::RivalFirst(it) | Plan::RivalLast(it) => {
                Some(Actor::new(&mut *rivals[it], connect))
            }
            Plan::Race(..) | Plan::Undisturbed | Plan::AnnotationFirst(_) => None,
        };
        stage.act(plan, Actor::new(call, connect), rival).await
    })
    .await;

    let Stage { world, log, call, rival, mark, .. } = stage;
    let left = world.close().await;
    match ended {
        Some(Err(Halt::Failed(kind @ FailureKind::Unsupported, why))) if is_in_memory => {
            let cause = "the call needs a real server. Give the check one with `.against`.";
            Err(Failure::new(kind, why).with_requests(&log).with_cause(cause))
        }
        Some(Err(Halt::Failed(kind, why))) => Err(Failure::new(kind, why).with_requests(&log)),
        _ if !is_set_up => Err(broken("`setup` never ended".to_owned()).with_requests(&log)),
        _ => Ok(Played { log, call, rival, mark, state: left.map_err(broken)? }),
    }
}

impl Stage<'_> {
    async fn act(
        &mut self,
        plan: &Plan,
        call: Actor<'_>,
        rival: Option<Actor<'_>>,
    ) -> Result<(), Halt> {
        match (plan, rival) {
            (Plan::Race(kind, write), rival) => return self.race(call, *kind, write, rival).await,
            (Plan::RivalLast(_), Some(rival)) => {
                self.call = Some(self.alone(Who::Call, call).await?);
                self.rival = Some(self.alone(Who::Rival, rival).await?);
                return Ok(());
            }
            (_, Some(rival)) => self.rival = Some(self.alone(Who::Rival, rival).await?),
            (Plan::AnnotationFirst(path), None) => {
                let mut path = path.clone();
                // Only a run in memory can write in another namespace, and there it keeps its name.
                if self.world.namespace != "default" {
                    path.id.namespace = Some(self.world.namespace.clone());
                }
                self.annotate(path).await?;
            }
            (_, None) => {}
        }
        self.call = Some(self.alone(Who::Call, call).await?);
        Ok(())
    }

    async fn alone(&mut self, who: Who, mut actor: Actor<'_>) -> Result<Outcome, Halt> {
        while let Some(asked) = actor.next().await {
            self.answer(who, asked).await?;
        }
        Ok(actor.outcome.expect("it has ended"))
    }

    async fn race(
        &mut self,
        mut call: Actor<'_>,
        kind: Rival,
        write: &Write,
        mut rival: Option<Actor<'_>>,
    ) -> Result<(), Halt> {
        let mut seen = 0;
        while let Some(asked) = call.next().await {
            let aim = Aim::of(&asked.request, &self.world.namespace);
            seen += usize::from(aim.is_write && write.aim.as_ref().is_none_or(|it| *it == aim));
            if seen <= write.nth {
                self.answer(Who::Call, asked).await?;
                continue;
            }
            match (kind, &mut rival, path_of(&asked.request)) {
                (_, Some(rival), _) => {
                    while let Ok(Some(asked)) = timeout(RIVAL_PATIENCE, rival.next()).await {
                        self.answer(Who::Rival, asked).await?;
                    }
                }
                (Rival::LostReply, ..) => _ = self.send(Who::Lost, asked.request.clone()).await?,
                (_, _, Some(path)) => self.annotate(path).await?,
                (_, _, None) => {}
            }
            self.answer(Who::Call, asked).await?;
            self.log.last_mut().expect("it was just logged").is_raced = true;
            return self.finish(call, rival).await;
        }
        self.call = call.outcome;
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
            self.rival = Some(self.alone(Who::Rival, rival).await?);
        }
        self.call = Some(self.alone(Who::Call, call).await?);
        Ok(())
    }

    async fn annotate(&mut self, path: Path) -> Result<(), Halt> {
        let broken = |why| Halt::Failed(FailureKind::Undisturbed, why);
        if path.id.name.is_empty() {
            return Ok(());
        }
        let Some(object) =
            self.world.own(Method::GET, &path, &Value::Null).await.map_err(broken)?
        else {
            return Ok(());
        };
        let change = json!({"metadata": {"annotations": {Mark::KEY: Mark::VALUE}}});
        let request = wire::request(Method::PATCH, &path.object_url(), &change);
        let reply = self.send(Who::Rival, request).await?;
        if !reply.is_ok_and(|reply| reply.status().is_success()) {
            return Err(broken(format!(
                "the server refused the rival's annotation of {}",
                path.id
            )));
        }
        self.mark = Some(Mark { path, uid: object["metadata"]["uid"].clone() });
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
        let (aim, body) = (Aim::of(&request, &self.world.namespace), wire::json(request.body()));
        let reply = self.world.send(request).await;
        self.log.push(Exchange::new(who, aim, body, &reply));
        match reply.as_ref().ok().and_then(|reply| reply.extensions().get()) {
            Some(Unsupported(why)) => Err(Halt::Failed(FailureKind::Unsupported, why.clone())),
            None => Ok(reply),
        }
    }
}

/// `None` if it runs out of time. The wall's clock is read at each poll, since code that only
/// yields keeps a paused clock still.
async fn bounded<T>(run: impl Future<Output = T>) -> Option<T> {
    let (wall, tokios) = (std::time::Instant::now(), Instant::now());
    let (mut run, mut alarm) = (pin!(run), pin!(sleep(Duration::from_secs(1))));
    poll_fn(|context| {
        if let Poll::Ready(output) = run.as_mut().poll(context) {
            return Poll::Ready(Some(output));
        }
        while alarm.as_mut().poll(context).is_ready() {
            alarm.as_mut().reset(Instant::now() + tokios.elapsed() / 8);
        }
        if wall.elapsed() > LONGEST.0 || tokios.elapsed() > LONGEST.1 {
            Poll::Ready(None)
        } else {
            Poll::Pending
        }
    })
    .await
}
