//! The real API server that `scripts/with-apiserver` runs, and spare ones on its etcd.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tokio::process::{Child, Command};

pub(crate) fn folder() -> Result<PathBuf> {
    let folder = std::env::var_os("RETRY_TEST_CLUSTER");
    folder
        .map(PathBuf::from)
        .context("this needs a real API server: run it under scripts/with-apiserver")
}

/// How to reach the script's server as "admin", or as "nobody", who may do nothing.
pub async fn config(user: &str) -> Result<Config> {
    let kubeconfig = Kubeconfig::read_from(folder()?.join("kubeconfig"))?;
    let options = KubeConfigOptions { context: Some(user.to_owned()), ..Default::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
    config.proxy_url = None;
    Ok(config)
}

/// A second API server with its own data, which a test may kill without troubling the others.
pub struct SpareServer {
    port: u16,
    process: Child,
}

impl SpareServer {
    /// Starts one, and waits until it is ready.
    pub async fn start() -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let server = Self { port, process: launch(port)? };
        server.ready().await?;
        Ok(server)
    }

    /// How to reach it, as an admin.
    pub async fn config(&self) -> Result<Config> {
        let mut config = config("admin").await?;
        config.cluster_url = format!("https://127.0.0.1:{}", self.port).parse()?;
        Ok(config)
    }

    /// Kills it with no warning, starts it again, and waits until it is ready.
    pub async fn crash_and_restart(&mut self) -> Result<()> {
        self.process.kill().await?;
        self.process = launch(self.port)?;
        self.ready().await
    }

    async fn ready(&self) -> Result<()> {
        let client = Client::try_from(self.config().await?)?;
        let poll = async {
            while client
                .request_text(http::Request::get("/readyz").body(Vec::new())?)
                .await
                .is_err()
            {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        tokio::time::timeout(Duration::from_secs(90), poll)
            .await
            .context("the spare server did not start")?
    }
}

fn launch(port: u16) -> Result<Child> {
    let mut command = Command::new("bash");
    command.arg(folder()?.join("apiserver"));
    command.args([format!("--secure-port={port}"), format!("--etcd-prefix=/spare-{port}")]);
    Ok(command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn()?)
}
