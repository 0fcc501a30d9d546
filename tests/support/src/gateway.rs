//! A gateway that answers some requests with an error, whether or not they reached the server.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use kube::client::retry::RetryPolicy;
use kube::{Client, Config};
use tokio::net::TcpListener;
use tower::retry::Retry;

/// What the gateway does with a request.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    /// It passes the request on, and the reply back.
    Passed,
    /// It answers with this code, and the server never sees the request.
    Refused(u16),
    /// It passes the request on, and answers with this code.
    Hidden(u16),
    /// It passes the request on, and drops the connection.
    Cut,
}

type Rule = Box<dyn FnMut(&Method) -> Fate + Send>;

/// Its errors are plain text, as a proxy's are.
#[derive(Clone)]
pub struct Gateway {
    server: Client,
    rule: Arc<Mutex<Rule>>,
    writes: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Gateway {
    /// One that asks `rule` about each request.
    pub fn new(server: Client, rule: impl FnMut(&Method) -> Fate + Send + 'static) -> Self {
        Self { server, rule: Arc::new(Mutex::new(Box::new(rule))), writes: Arc::default() }
    }

    /// One whose first writes have these fates. It passes all else.
    pub fn for_writes(server: Client, fates: &[Fate]) -> Self {
        let mut fates = Vec::from(fates).into_iter();
        Self::new(server, move |method| {
            let fate = if method == Method::GET { None } else { fates.next() };
            fate.unwrap_or(Fate::Passed)
        })
    }

    /// The body of each write so far.
    pub fn writes(&self) -> Vec<Vec<u8>> {
        self.writes.lock().unwrap().clone()
    }

    /// A client with kube's retry layer, as a default one has. It has no socket, so it works on a
    /// paused clock.
    pub fn client(&self) -> Client {
        let gateway = self.clone();
        let service =
            tower::service_fn(move |request: Request<Body>| gateway.clone().pass(request));
        let service = Retry::new(RetryPolicy::server_retry(), service);
        Client::new(service, self.server.default_namespace())
    }

    /// kube's default client, which reaches the gateway on loopback for as long as the runtime runs.
    pub async fn serve(&self) -> Result<Client> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let mut config = Config::new(format!("http://{}", listener.local_addr()?).parse()?);
        self.server.default_namespace().clone_into(&mut config.default_namespace);
        let gateway = self.clone();
        let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
            request.headers_mut().remove("host");
            gateway.clone().pass(request)
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stream = TokioIo::new(stream);
                tokio::spawn(http1::Builder::new().serve_connection(stream, service.clone()));
            }
        });
        Ok(config.try_into()?)
    }

    async fn pass<B>(self, request: Request<B>) -> Result<Response<Body>, tower::BoxError>
    where
        B: BodyExt<Error: Into<tower::BoxError>>,
    {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(Into::into)?.to_bytes().to_vec();
        self.writes.lock().unwrap().extend((head.method != Method::GET).then(|| body.clone()));
        let fate = self.rule.lock().unwrap()(&head.method);
        let error = |code| Response::builder().status(code).body(b"gateway".to_vec().into());
        if let Fate::Refused(code) = fate {
            return Ok(error(code)?);
        }
        let reply = self.server.send(Request::from_parts(head, body.into())).await?;
        match fate {
            Fate::Passed | Fate::Refused(_) => Ok(reply),
            Fate::Hidden(code) => Ok(error(code)?),
            Fate::Cut => Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into()),
        }
    }
}
