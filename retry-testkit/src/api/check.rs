//! The check that users build, and what it is given.

use std::cell::RefCell;
use std::fmt::{self, Debug};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use http_body::Body;

use super::closure::{self, Connect, program, with_value};
use super::failure::Failure;
use super::report::Report;
use crate::backend::Reach;
use crate::compare::{Ignored, Rules};
use crate::explain::Explanation;
use crate::faults::{Options, Part};
use crate::field;
use crate::oracle::{
    Coverage, FailureKind, REPLICAS, check_call, check_operator, check_reconciler, check_replicas,
};
use crate::sim::{Call, Controller, Operator, Process, Program, Simulator, Story};
use crate::wire::{self, BoxError, Request, Service};

/// Runs a call, a reconciler or a whole operator many times, each with one fault, and checks what is stored.
///
/// [The crate's page](crate) has examples. `C` is your `kube::Client`.
///
#[doc = include_str!("../../docs/verdicts.md")]
#[must_use = "a check does nothing until `run`, `run_replicas`, `reconcile` or `operator` is awaited"]
pub struct Check<'a, C> {
    connect: Connect<'a, C>,
    simulator: Simulator<'a>,
    faults: Options,
    story: Story<'a>,
    ignored: Vec<Ignored>,
}

impl<'a, C: 'static> Check<'a, C> {
    /// Takes `kube::Client::new`, which is how the kit works with any version of kube.
    pub fn new(connect: impl Fn(Service, String) -> C + 'a) -> Self {
        Self {
            connect: Rc::new(connect),
            simulator: Simulator::default(),
            faults: Options::default(),
            story: Story::default(),
            ignored: Vec::new(),
        }
    }

    /// Creates CRDs and other fixtures. It runs once for the check, before `setup`, and each run starts
    /// from what it left. On [a real server](Self::against) it runs for each run. Several run in order.
    pub fn install<T, E: Debug>(
        mut self,
        install: impl AsyncFnMut(C) -> Result<T, E> + 'a,
    ) -> Self {
        self.simulator.installs.push(program(&self.connect, install));
        self
    }

    /// Creates what the code needs, and resets any fake that it calls. It runs at the start of every
    /// run, on a server that has only what `install` left. Several run in order.
    pub fn setup<T, E: Debug>(mut self, setup: impl AsyncFnMut(C) -> Result<T, E> + 'a) -> Self {
        self.simulator.setups.push(program(&self.connect, setup));
        self
    }

    /// Adds a later step to the story of [a reconciler](Self::reconcile) or [an operator](Self::operator), such
    /// as an update or a delete.
    ///
    /// It runs undisturbed, once that has settled. Faults are tried after each step, and the
    /// state is compared each time that it settles. A step may also assert what the one before it left.
    ///
    /// It must work whatever your rivals did, with two exceptions, where the story goes on without it: a
    /// rival has deleted your object, or has changed one that the server then refuses it.
    pub fn then<T, E: Debug>(mut self, step: impl AsyncFnMut(C) -> Result<T, E> + 'a) -> Self {
        self.story.steps.push(program(&self.connect, step));
        self
    }

    /// Plays the rest of the cluster for [a reconciler](Self::reconcile) or [an operator](Self::operator), as by
    /// marking a child ready.
    ///
    /// It runs undisturbed before each `read`, or whenever the operator has gone quiet. So it must work in
    /// every state, and write only what isn't so yet. Several run in order.
    pub fn cluster<T, E: Debug>(
        mut self,
        cluster: impl AsyncFnMut(C) -> Result<T, E> + 'a,
    ) -> Self {
        self.story.clusters.push(program(&self.connect, cluster));
        self
    }

    /// Counts a pass of [a reconciler](Self::reconcile) as `Ok` if its error holds this text. That is for
    /// a steady state that is an error, as for a missing Secret. The text is looked for in the error's
    /// `Debug` form, which a failure shows. Case, spaces and marks don't count, so "not found" is in `NotFound`.
    ///
    /// # Panics
    ///
    /// If `text` has no letter or digit, since every error would hold it.
    #[track_caller]
    pub fn settles_on_error(mut self, text: impl Into<String>) -> Self {
        let text = text.into();
        assert!(
            text.contains(char::is_alphanumeric),
            "`settles_on_error` takes a part of the error's text, and got {text:?}"
        );
        self.story.steady_errors.push(text);
        self
    }

    /// Adds a rival of your own, such as the same function. It gets in before each request in
    /// turn, reads too.
    ///
    /// Each object must end as it does when the two run one after the other, in either order. The
    /// rival stands for another process, so it shares no `key` with the call. Each of several gets
    /// runs of its own.
    pub fn rival<T, E: Debug>(mut self, rival: impl AsyncFnMut(C) -> Result<T, E> + 'a) -> Self {
        self.add_rival(Part::Rival, program(&self.connect, rival));
        self
    }

    /// Adds a [rival](Self::rival) that minds its own fields, such as a second writer of the status.
    ///
    /// What it changed must also still be there at the end, even if it ran before the call. The
    /// call may delete an object that the bystander only changed, but not one that it created. It may
    /// also set a field that the bystander only filled in with `0`, `false` or `""`.
    pub fn bystander<T, E: Debug>(
        mut self,
        bystander: impl AsyncFnMut(C) -> Result<T, E> + 'a,
    ) -> Self {
        self.add_rival(Part::Bystander, program(&self.connect, bystander));
        self
    }

    /// Runs at the end of every run, after the last [`then`](Self::then), for what a comparison can't see, such as two random values
    /// that must agree. Several run in order.
    ///
    /// An error or a panic is [`WrongState`](FailureKind::WrongState), or
    /// [`Undisturbed`](FailureKind::Undisturbed) in a run with no rival. So check what must hold
    /// whatever the rivals did.
    pub fn verify<T, E: Debug>(mut self, verify: impl AsyncFnMut(C) -> Result<T, E> + 'a) -> Self {
        self.simulator.verifies.push(program(&self.connect, verify));
        self
    }

    /// Also sends each write twice, and shows the call only the second reply. kube does that after
    /// a 504, from version 4. The call must leave what it does undisturbed.
    ///
    /// kube never repeats a write of `retrying!`, so that one lands and gets the 504. The call may
    /// then fail. Only `verify` judges what it leaves, and only if it wrote again before it failed.
    pub fn lose_replies(mut self) -> Self {
        self.faults.loses_replies = true;
        self
    }

    /// Leaves a field of every object out of the comparison, such as `"/status/attempts"`.
    /// `"/metadata/finalizers"` also turns off the rival that adds a finalizer.
    ///
    /// # Panics
    ///
    /// If `json_pointer` is none, as when it doesn't start with a `/`.
    #[track_caller]
    pub fn ignore(mut self, json_pointer: impl Into<String>) -> Self {
        self.ignored.push(Ignored { kind: None, keys: keys("ignore", &json_pointer.into()) });
        self
    }

    /// As [`ignore`](Self::ignore), for the objects of one kind: `.ignore_in("leases", "/spec/renewTime")`.
    ///
    /// # Panics
    ///
    /// As [`ignore_kind`](Self::ignore_kind) and `ignore` do.
    #[track_caller]
    pub fn ignore_in(mut self, plural: &str, json_pointer: impl Into<String>) -> Self {
        let (kind, keys) = (kind("ignore_in", plural), keys("ignore_in", &json_pointer.into()));
        self.ignored.push(Ignored { kind: Some(kind), keys });
        self
    }

    /// Leaves every object of a kind out of the comparison, such as `"events"`. The plural may have
    /// its group, as in `"leases.coordination.k8s.io"`.
    ///
    /// # Panics
    ///
    /// If `plural` is empty, or has a character that no plural has, such as a capital.
    #[track_caller]
    pub fn ignore_kind(mut self, plural: &str) -> Self {
        self.ignored.push(Ignored { kind: Some(kind("ignore_kind", plural)), keys: Vec::new() });
        self
    }

    /// As [`Server::without_status`](crate::Server::without_status).
    pub fn without_status(mut self, plural: &str) -> Self {
        self.simulator.servers.without_status.push(plural.to_owned());
        self
    }

    /// Runs on your server in place of the one in memory:
    /// `.against(async |request| client.send(request).await)`.
    ///
    #[doc = include_str!("../../docs/real-server.md")]
    pub fn against<B, R, E>(
        mut self,
        send: impl AsyncFn(http::Request<B>) -> Result<http::Response<R>, E> + 'a,
    ) -> Self
    where
        B: From<Bytes>,
        R: Body<Error: Into<BoxError>>,
        E: Into<BoxError>,
    {
        let send = async move |request: Request| {
            wire::buffered(send(request.map(B::from)).await.map_err(Into::into)?).await
        };
        self.simulator.servers.remote = Some(Box::new(send));
        self
    }

    /// Lets a run on a real server create objects anywhere, such as CRDs. [`against`](Self::against) says
    /// what that means for the cluster. In memory it changes nothing.
    pub fn allow_outside_namespace(mut self) -> Self {
        self.simulator.servers.reach = Reach::Anywhere;
        self
    }

    /// Checks `call`, which runs several times. It must return `Ok`, and leave [the right state](Self#faults).
    ///
    /// It may fail after a rival got in before a read, if it fails as well when that rival runs first.
    /// kube's `finalizer()` may fail on the kit's finalizer, since it leaves that race to the controller.
    ///
    /// # Errors
    ///
    /// The first [`Failure`] that is found.
    pub async fn run<T, E: Debug>(
        self,
        call: impl AsyncFnMut(C) -> Result<T, E>,
    ) -> Result<Report, Failure> {
        refuse_story(&self.story, "run")?;
        let rules = Rules::new(self.ignored);
        let call = Call(Process { name: "call", program: program(&self.connect, call) });
        let coverage =
            check_call(self.simulator, call, &self.faults, &rules).await.map_err(Failure)?;
        Ok(report(coverage, &self.story.steady_errors, "run"))
    }

    /// Checks a whole reconciler, which may fail and is run again. `read` stands for the controller's
    /// cache, and `pass` gets what that has found.
    ///
    /// The two run in turn until `read` gives `None`, or a pass returns `Ok` and nothing has changed. The
    /// reconciler must settle in the same state after [each fault](Self#faults). `read` is never disturbed.
    ///
    /// # Errors
    ///
    /// The first [`Failure`] that is found.
    pub async fn reconcile<K, T, E1: Debug, E2: Debug>(
        self,
        read: impl AsyncFnMut(C) -> Result<Option<K>, E1>,
        pass: impl AsyncFnMut(Arc<K>, C) -> Result<T, E2>,
    ) -> Result<Report, Failure> {
        let (cache, rules) = (RefCell::new(None), Rules::with_history(self.ignored));
        let controller = Controller {
            read: closure::read(&self.connect, &cache, read),
            pass: closure::pass(&self.connect, &cache, pass),
            has_object: &|| cache.borrow().is_some(),
            rules: &rules,
            story: self.story,
        };
        check_reconciler(self.simulator, controller, &self.faults)
            .await
            .map(Report)
            .map_err(Failure)
    }

    /// Checks a whole operator. `start` is its own start-up, with its `Controller`s, and runs until the kit
    /// drops it. It is called again, with a new client, for each run and each restart.
    ///
    /// The operator must settle after `setup` and after each [`then`](Self::then), with no work that only a
    /// restart gets done. It must settle in the same state after [each fault](Self#operators). This needs
    /// tokio's paused clock and the in-memory server.
    ///
    /// # Errors
    ///
    /// The first [`Failure`] that is found.
    pub async fn operator<T, E: Debug>(
        mut self,
        start: impl AsyncFnMut(C) -> Result<T, E>,
    ) -> Result<Report, Failure> {
        let (rules, steady_errors) =
            (Rules::for_process(self.ignored), std::mem::take(&mut self.story.steady_errors));
        let operator = Operator::new(program(&self.connect, start), self.story, &rules);
        let coverage =
            check_operator(self.simulator, operator, &self.faults).await.map_err(Failure)?;
        Ok(report(coverage, &steady_errors, "operator"))
    }

    /// Checks code of which two copies compete, as for a lease. `replica` gets an index of 0 or 1.
    ///
    /// Each gets in before each request of the other, and nothing else disturbs them. Each object,
    /// and the pair of values, must be as when one runs after the other, in either order. Values are
    /// compared by their `Debug` text, apart from times. A replica that returns `Err` has given way,
    /// and only the other's value is compared. Where the second of a serial order returns `Err`, it may
    /// return any value in a race, except the one that it returns when it goes first.
    ///
    /// # Errors
    ///
    /// The first [`Failure`] that is found.
    pub async fn run_replicas<T: Debug, E: Debug>(
        self,
        replica: impl AsyncFn(C, usize) -> Result<T, E>,
    ) -> Result<Report, Failure> {
        refuse_story(&self.story, "run_replicas")?;
        let (rules, replica) = (Rules::new(self.ignored), &replica);
        let process = |index: usize| {
            let run = async move |client| replica(client, index).await.map(|it| format!("{it:?}"));
            Process { name: REPLICAS[index], program: with_value(&self.connect, run) }
        };
        let mut simulator = self.simulator;
        simulator.rivals = vec![process(0), process(1)];
        let replicas = [0, 1].map(|index| Call(process(index)));
        let mut coverage = check_replicas(simulator, replicas, &rules).await.map_err(Failure)?;
        if self.faults.loses_replies || !self.faults.rivals.is_empty() {
            coverage.add_unused("`rival`, `bystander` and `lose_replies`", "run_replicas");
        }
        Ok(report(coverage, &self.story.steady_errors, "run_replicas"))
    }

    fn add_rival(&mut self, part: Part, program: Box<dyn Program + 'a>) {
        self.faults.rivals.push(part);
        self.simulator.rivals.push(Process { name: part.name(), program });
    }
}

/// For a subject that runs once, and so never settles.
fn refuse_story(story: &Story<'_>, subject: &str) -> Result<(), Failure> {
    let method = match (&story.steps[..], &story.clusters[..]) {
        ([], []) => return Ok(()),
        ([], _) => "cluster",
        _ => "then",
    };
    let why = format!(
        "`.{method}` needs `reconcile` or `operator`, and this check ends with `{subject}`. Do that in `setup`."
    );
    Err(Failure(FailureKind::Unsupported.because(Explanation::new(why))))
}

/// For a subject that has no passes whose errors the kit sees.
fn report(mut coverage: Coverage, steady_errors: &[String], subject: &str) -> Report {
    if !steady_errors.is_empty() {
        coverage.add_unused("`settles_on_error`", subject);
    }
    Report(coverage)
}

#[track_caller]
fn keys(method: &str, pointer: &str) -> Vec<String> {
    let Some(keys) = field::keys(pointer).filter(|keys| !keys.is_empty()) else {
        panic!("`{method}` takes a JSON pointer, such as \"/status/attempts\", and got {pointer:?}")
    };
    keys
}

#[track_caller]
fn kind(method: &str, plural: &str) -> String {
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    assert!(
        !plural.is_empty() && plural.chars().all(is_allowed),
        "`{method}` takes a plural in lower case, such as \"events\", and got {plural:?}"
    );
    plural.to_owned()
}

impl<C> Debug for Check<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check").finish_non_exhaustive()
    }
}
