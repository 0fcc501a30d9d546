//! A TCP proxy on loopback that drops its connections when told to.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use kube::Config;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// Stands between a client and a throwaway server, until it is dropped.
pub struct Proxy {
    config: Config,
    cuts: watch::Sender<bool>,
    listening: JoinHandle<()>,
}

impl Proxy {
    /// Starts one in front of the loopback server that `config` reaches.
    pub async fn start(mut config: Config) -> Result<Self> {
        let port = config.cluster_url.port_u16().context("the server's URL has no port")?;
        let server = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        config.cluster_url = format!("https://{}", listener.local_addr()?).parse()?;
        let cuts = watch::Sender::new(false);
        let sender = cuts.clone();
        let listening = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server, sender.subscribe()));
            }
        });
        Ok(Self { config, cuts, listening })
    }

    /// How to reach the server through this proxy.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    /// Drops every open connection: with a reset, or else with an orderly close.
    pub fn cut(&self, reset: bool) {
        self.cuts.send_replace(reset);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    mut cuts: watch::Receiver<bool>,
) -> Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
        _ = cuts.changed() => {}
    }
    if *cuts.borrow() {
        client.set_zero_linger()?;
    }
    Ok(())
}
