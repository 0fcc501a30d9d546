//! Admission webhooks on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;

use crate::{Cluster, counter};

/// What the webhook answers.
pub enum Verdict {
    /// Let the create through.
    Allow,
    /// Refuse it, with this code and message.
    Deny(u16, &'static str),
}

/// A webhook that the server knows of, and that refuses connections until it is told to serve.
pub struct Webhook {
    socket: TcpSocket,
    tls: TlsAcceptor,
}

impl Webhook {
    /// Binds a port, and gives the `clientConfig` that leads to it.
    fn bind() -> Result<(Self, Value)> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let key = identity.signing_key.serialize_der().try_into().map_err(anyhow::Error::msg)?;
        #[allow(
            deprecated,
            reason = "kube builds rustls with ring, and a second provider is slow to build"
        )]
        let tls = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key)?;
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let config = json!({
            "url": format!("https://{}/", socket.local_addr()?),
            "caBundle": ByteString(identity.cert.pem().into_bytes()),
        });
        Ok((Self { socket, tls: Arc::new(tls).into() }, config))
    }

    /// Registers one for the config maps of the cluster's namespace, and waits until the server
    /// tries to call it.
    pub async fn register(cluster: &Cluster) -> Result<Self> {
        let (webhook, config) = Self::bind()?;
        let configuration: ValidatingWebhookConfiguration = serde_json::from_value(json!({
            "metadata": {"name": cluster.namespace()},
            "webhooks": [{
                "name": "check.example.com",
                "clientConfig": config,
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace()}},
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
            }],
        }))?;
        Api::all(cluster.client()).create(&PostParams::default(), &configuration).await?;
        until_called(cluster, "probe").await?;
        Ok(webhook)
    }

    /// Serves one that refuses to create any object named as the cluster's namespace is. Its message
    /// is the object's JSON, as the server has decoded it and before it has validated it.
    pub async fn echo(cluster: &Cluster) -> Result<JoinHandle<Result<()>>> {
        let ((webhook, config), name) = (Self::bind()?, cluster.namespace());
        let configuration: MutatingWebhookConfiguration = serde_json::from_value(json!({
            "metadata": {"name": name},
            "webhooks": [{
                "name": "echo.example.com",
                "clientConfig": config,
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]}],
                "matchConditions": [{"name": "named", "expression": format!("has(request.name) && request.name == '{name}'")}],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
            }],
        }))?;
        let serving = webhook.serve(Duration::ZERO, |it| Some((400, it["object"].to_string())));
        Api::all(cluster.client()).create(&PostParams::default(), &configuration).await?;
        until_called(cluster, name).await?;
        Ok(serving)
    }

    /// Starts to serve after `delay`, asking `decide` about each object's name.
    pub fn serve_after(
        self,
        delay: Duration,
        decide: fn(&str) -> Verdict,
    ) -> JoinHandle<Result<()>> {
        self.serve(delay, move |request| {
            match decide(request["name"].as_str().unwrap_or_default()) {
                Verdict::Allow => None,
                Verdict::Deny(code, message) => Some((code, message.to_owned())),
            }
        })
    }

    fn serve(self, delay: Duration, decide: impl Deny) -> JoinHandle<Result<()>> {
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let listener = self.socket.listen(64)?;
            loop {
                let handshake = self.tls.accept(listener.accept().await?.0);
                tokio::spawn(async move {
                    let service = hyper::service::service_fn(|request| review(request, decide));
                    let stream = TokioIo::new(handshake.await?);
                    anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
                });
            }
        })
    }
}

/// From an admission request to the code and message of its refusal, if any.
trait Deny: Fn(&Value) -> Option<(u16, String)> + Copy + Send + Sync + 'static {}

impl<F: Fn(&Value) -> Option<(u16, String)> + Copy + Send + Sync + 'static> Deny for F {}

/// Waits until a config map of that name is refused.
async fn until_called(cluster: &Cluster, name: &str) -> Result<()> {
    let dry_run = PostParams { dry_run: true, ..Default::default() };
    let called = async {
        while cluster.api::<ConfigMap>().create(&dry_run, &counter::new(name)).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), called).await.context("the webhook is not called")
}

async fn review(request: Request<Incoming>, decide: impl Deny) -> Result<Response<String>> {
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let uid = &review["request"]["uid"];
    let response = match decide(&review["request"]) {
        None => json!({"uid": uid, "allowed": true}),
        Some((code, message)) => {
            json!({"uid": uid, "allowed": false, "status": {"code": code, "message": message}})
        }
    };
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Response::builder().header("content-type", "application/json").body(review.to_string())?)
}
