//! Picks the server, and gives each user a namespace of its own there.

use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, Client, Config, CustomResourceExt, Resource, ResourceExt};
use tower::ServiceExt;

use crate::{Tap, server};

/// Makes the in-memory server slow enough for writers to race as they do on a network.
const LATENCY: Duration = Duration::from_millis(1);

/// Runs on an in-memory API server, or on a real one under scripts/with-apiserver.
#[derive(clap::Parser)]
#[command(name = "example")]
pub struct ClusterArgs {
    /// Use the current context of your own kubeconfig, in a namespace that is deleted afterwards
    #[arg(long)]
    cluster: bool,
}

/// A client, and a fresh namespace that is its default.
pub struct Cluster {
    client: Client,
    kind: Kind,
    installed: Vec<String>,
}

#[derive(PartialEq)]
enum Kind {
    InMemory,
    Throwaway,
    Users,
}

impl Cluster {
    /// The script's server if there is one, and else one in memory.
    pub async fn start() -> Result<Self> {
        if server::folder().is_ok() {
            return Self::real().await;
        }
        Self::in_memory().await
    }

    /// The test kit's server.
    pub async fn in_memory() -> Result<Self> {
        let server = retry_testkit::Server::new();
        let slowed = tower::service_fn(move |request| {
            let server = server.clone();
            async move {
                tokio::time::sleep(LATENCY).await;
                server.oneshot(request).await
            }
        });
        Self::open(Client::new(slowed, fresh_name()), Kind::InMemory).await
    }

    /// The script's server, or an error that says how to get it.
    pub async fn real() -> Result<Self> {
        Self::at(server::config("admin").await?).await
    }

    /// A throwaway server that `config` reaches.
    pub async fn at(config: Config) -> Result<Self> {
        Self::connect(config, Kind::Throwaway).await
    }

    /// The user's own cluster if they asked for it, and else as [`start`](Self::start).
    pub async fn from_args(args: &ClusterArgs) -> Result<Self> {
        if args.cluster {
            Self::connect(Config::infer().await?, Kind::Users).await
        } else {
            Self::start().await
        }
    }

    /// For an example that takes no other flags: [`from_args`](Self::from_args) on its command line.
    pub async fn for_example() -> Result<Self> {
        Self::from_args(&clap::Parser::parse()).await
    }

    async fn connect(mut config: Config, kind: Kind) -> Result<Self> {
        config.default_namespace = fresh_name();
        Self::open(config.try_into()?, kind).await
    }

    async fn open(client: Client, kind: Kind) -> Result<Self> {
        let name = Some(client.default_namespace().to_owned());
        let namespace =
            Namespace { metadata: ObjectMeta { name, ..Default::default() }, ..Default::default() };
        let created = Api::all(client.clone()).create(&PostParams::default(), &namespace).await;
        created.context("can't create a namespace to work in")?;
        Ok(Self { client, kind, installed: Vec::new() })
    }

    /// The client, whose default namespace is this cluster's own.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// This cluster's own namespace.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Objects in that namespace.
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType: Default>>(&self) -> Api<K> {
        Api::default_namespaced(self.client())
    }

    /// A way to this cluster that records its requests, and can be made to lose races.
    pub fn tap(&self) -> Tap {
        Tap::new(self.client())
    }

    /// Whether this is the in-memory server, which has no admission.
    pub fn is_in_memory(&self) -> bool {
        self.kind == Kind::InMemory
    }

    /// Defines a custom resource, and waits until it is served.
    pub async fn install<K: CustomResourceExt>(&mut self) -> Result<()> {
        match Api::all(self.client()).create(&PostParams::default(), &K::crd()).await {
            Ok(crd) => self.installed.push(crd.name_any()),
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            Err(error) => return Err(error.into()),
        }
        let api = Api::<kube::api::DynamicObject>::default_namespaced_with(
            self.client(),
            &K::api_resource(),
        );
        let served = async {
            while api.list(&ListParams::default()).await.is_err() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), served).await.context("the CRD is not served")
    }

    /// Removes what this added to the user's own cluster. The other kinds vanish whole.
    pub async fn finish(self) -> Result<()> {
        if self.kind == Kind::Users {
            let params = DeleteParams::default();
            Api::<Namespace>::all(self.client()).delete(self.namespace(), &params).await?;
            for name in &self.installed {
                Api::<CustomResourceDefinition>::all(self.client()).delete(name, &params).await?;
            }
        }
        Ok(())
    }
}

impl Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            Kind::InMemory => "an in-memory API server",
            Kind::Throwaway => "a real kube-apiserver",
            Kind::Users => "your own cluster",
        })
    }
}

fn fresh_name() -> String {
    format!("retry-{:08x}", fastrand::u32(..))
}
