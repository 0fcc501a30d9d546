//! Operators that wait by the wall's clock, or for a socket.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::runtime::controller::Action;
use retry_testkit::FailureKind::{Undisturbed, Unsupported};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::{controller, created, fails_with, run, verdict};
use crate::kit::reconcilers::parts::{apply_configs, merge_status, status};
use crate::kit::things;
use crate::thing::Thing;

#[tokio::test(start_paused = true)]
#[ignore = "waits for over 10 s"]
async fn a_wait_by_the_walls_clock_is_refused_and_not_taken_for_a_stall() {
    let start = async |client| {
        let mut last_try = None::<std::time::Instant>;
        let pass = move |thing: Arc<Thing>, client: Client| {
            let is_too_soon = last_try.is_some_and(|it| it.elapsed() < Duration::from_secs(9));
            last_try = last_try.filter(|_| is_too_soon).or(Some(std::time::Instant::now()));
            async move {
                things(client.clone()).get("a").await?;
                if !is_too_soon {
                    apply_configs(&thing, &client).await?;
                }
                Ok(Action::requeue(Duration::from_mins(1)))
            }
        };
        run(controller(&client), client, pass).await
    };
    fails_with(created().operator(start).await, Unsupported, "`tokio::time::Instant`");
}

#[tokio::test(start_paused = true)]
#[ignore = "waits for over 10 s"]
async fn a_pass_that_calls_a_fake_over_a_socket_with_a_timeout() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for caller in listener.incoming() {
            std::thread::sleep(Duration::from_millis(2));
            _ = caller.unwrap().write_all(&[7]);
        }
    });
    let pass = async |_, client: Client, address| {
        let call = async { tokio::net::TcpStream::connect(address).await?.read_u8().await };
        let answer = timeout(Duration::from_secs(30), call)
            .await
            .map_err(|it| kube::Error::Service(it.into()))?;
        merge_status(&client, json!({"answer": answer.unwrap()}))
            .await
            .map(|()| Action::await_change())
    };
    let has_answer =
        async |client| things(client).get("a").await.map(|it| assert_eq!(status(&it)["answer"], 7));
    let start = async |client| {
        run(controller(&client), client, |thing, client| pass(thing, client, address)).await
    };
    verdict(|| created().verify(has_answer), start).await.unwrap();
}

#[tokio::test(start_paused = true)]
#[ignore = "waits for over 10 s"]
async fn a_blocking_task_that_keeps_the_clock_still_ends_the_check() {
    let start = async |_| {
        let (_alive, ended) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || ended.recv()).await
    };
    fails_with(created().operator(start).await, Undisturbed, "keeps the paused clock still");
}
