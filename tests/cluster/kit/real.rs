//! What a check may do to a real server that others use, and what it leaves there.

use std::cell::Cell;

use http::{Request, Response};
use kube::Client;
use kube::client::Body;
use retry_testkit::Check;
use retry_testkit::FailureKind::Unsupported;

/// Whether the request gets past the guard, to a mock that answers all alike. `NS` is the run's.
async fn passes(method: &str, url: &str, header: &str) -> bool {
    let has_passed = Cell::new(false);
    let mock = async |request: Request<Body>| {
        has_passed.set(has_passed.get() || request.headers().contains_key(header));
        anyhow::Ok(Response::new(Body::from(b"{}".to_vec())))
    };
    let call = async |client: Client| {
        let url = url.replace("NS", client.default_namespace());
        let request = Request::builder().method(method).uri(url).header(header, "websocket");
        anyhow::Ok(client.send(request.body(Body::empty())?).await?)
    };
    let verdict = Check::new(Client::new).against(mock).run(call).await;
    assert_eq!(verdict.is_err_and(|it| it.kind() == Unsupported), !has_passed.get(), "{url}");
    has_passed.get()
}

#[tokio::test]
async fn a_way_into_a_workload_or_an_endless_reply_is_refused() {
    for url in [
        "/api/v1/namespaces/other/pods/a/exec?command=true",
        "/api/v1/namespaces/NS/pods/a/attach",
        "/api/v1/namespaces/NS/pods/a/portforward",
        "/api/v1/namespaces/NS/pods/a/%65xec",
        "/api/v1/namespaces/NS/pods/a%2Fexec",
        "/api/v1/namespaces/NS/pods/a/exec/",
        "/api/v1/namespaces/NS/services/a/proxy/b//c",
        "/api/v1/nodes/a/proxy/metrics",
        "/api/v1/proxy/nodes/a",
        "/api/v1/watch/namespaces/NS/pods",
        "/api/v1/pods?watch=True",
        "/api/v1/pods?w%61tch",
        "/api/v1/namespaces/NS/pods/a/log?follow=1",
    ] {
        for method in ["GET", "POST"] {
            assert!(!passes(method, url, "x-test").await, "{method} {url}");
        }
    }
    assert!(!passes("GET", "/api/v1/namespaces/NS/pods/a", "upgrade").await);
}

#[tokio::test]
async fn discovery_reads_and_reviews_are_served() {
    for url in [
        "/api",
        "/apis/",
        "/apis/apps/v1",
        "/version",
        "/openapi/v3/apis/apps/v1",
        "/api/v1/namespaces/proxy/configmaps/exec",
        "/api/v1/namespaces/NS/pods?watch=False&labelSelector=watch%3Dtrue",
        "/api/v1/namespaces/NS/pods/a/log",
    ] {
        assert!(passes("GET", url, "x-test").await, "{url}");
    }
    assert!(passes("POST", "/apis/authentication.k8s.io/v1/tokenreviews", "x-test").await);
    assert!(!passes("POST", "/apis/example.com/v1/tokenreviews", "x-test").await);
    assert!(!passes("DELETE", "/api/v1/nodes/a?dryRun=All", "x-test").await);
}
