//! Starts the writers together, and checks the stored count against what they were told.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use test_cluster::{Cluster, counter};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::sleep;

use crate::schedule::{Schedule, Update};

#[derive(Clone, Copy, PartialEq, Debug, clap::ValueEnum)]
pub enum Setup {
    /// Tasks of one process
    Tasks,
    /// A process for each writer
    Processes,
    /// Tasks, with 20 ms added to each request
    Latency,
}

pub struct Run {
    pub landed: u32,
    pub attempts: u32,
    pub time: Duration,
}

/// The writers, ready to race.
pub struct Field {
    api: Api<ConfigMap>,
    writers: u32,
    children: Vec<(Child, Lines<BufReader<ChildStdout>>)>,
}

impl Field {
    pub fn new(cluster: &Cluster, setup: Setup, writers: u32) -> Result<Self> {
        let client =
            if setup == Setup::Latency { delayed(cluster.client()) } else { cluster.client() };
        let mut children = Vec::new();
        for _ in 0..if setup == Setup::Processes { writers } else { 0 } {
            let mut child = Command::new(std::env::current_exe()?)
                .args(["--child", cluster.namespace()])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()?;
            let replies = BufReader::new(child.stdout.take().context("no pipe")?).lines();
            children.push((child, replies));
        }
        Ok(Self { api: Api::default_namespaced(client), writers, children })
    }

    pub async fn race(&mut self, schedule: Schedule) -> Result<Run> {
        let name = &format!("counter-{}", fastrand::u64(..));
        counter::create(&self.api, name).await?;
        self.all(None, name).await?;

        let started = Instant::now();
        let mut updates = Vec::new();
        if schedule == Schedule::Single {
            for _ in 0..self.writers {
                updates.push(schedule.update(&self.api, name).await?);
            }
        } else {
            updates = self.all(Some(schedule), name).await?;
        }
        let time = started.elapsed();

        let landed = updates.iter().map(|update| u32::from(update.landed)).sum();
        ensure!(counter::read(&self.api, name).await? == landed, "an update was lost or doubled");
        Ok(Run { landed, attempts: updates.iter().map(|update| update.attempts).sum(), time })
    }

    async fn all(&mut self, schedule: Option<Schedule>, name: &str) -> Result<Vec<Update>> {
        if self.children.is_empty() {
            let spawn = |_| tokio::spawn(write(self.api.clone(), schedule, name.to_owned()));
            return try_join_all((0..self.writers).map(spawn)).await?.into_iter().collect();
        }
        let order = &(serde_json::to_string(&(schedule, name))? + "\n");
        try_join_all(self.children.iter_mut().map(async |(child, replies)| {
            child.stdin.as_mut().context("no pipe")?.write_all(order.as_bytes()).await?;
            Ok(serde_json::from_str(&replies.next_line().await?.context("a writer died")?)?)
        }))
        .await
    }
}

/// With no schedule it only reads, which opens its connection before the clock starts.
async fn write(api: Api<ConfigMap>, schedule: Option<Schedule>, name: String) -> Result<Update> {
    Ok(match schedule {
        Some(schedule) => schedule.update(&api, &name).await?,
        None => api.get(&name).await.map(|_| Update { landed: false, attempts: 0 })?,
    })
}

/// A writer in its own process: an order on each line of its input, and the result on its output.
#[tokio::main(flavor = "current_thread")]
pub async fn child(namespace: &str) -> Result<()> {
    let api = Api::namespaced(test_cluster::config("admin").await?.try_into()?, namespace);
    for order in std::io::stdin().lines() {
        let (schedule, name) = serde_json::from_str(&order?)?;
        println!("{}", serde_json::to_string(&write(api.clone(), schedule, name).await?)?);
    }
    Ok(())
}

fn delayed(inner: Client) -> Client {
    const ONE_WAY: Duration = Duration::from_millis(10);
    let namespace = inner.default_namespace().to_owned();
    let service = tower::service_fn(move |request| {
        let inner = inner.clone();
        async move {
            sleep(ONE_WAY).await;
            let response = inner.send(request).await;
            sleep(ONE_WAY).await;
            response
        }
    });
    Client::new(service, namespace)
}
