//! Code that waits for something other than the API server.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use retry_runtime::retry;
use retry_testkit::FailureKind::{Undisturbed, Unsupported};
use test_cluster::counter;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::task::block_in_place;
use tokio::time::{interval, sleep, timeout};

use super::sound::increment;
use super::{check, maps};

/// An HTTP service on a thread of its own, which takes a moment over each reply.
fn fake_service() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            std::thread::sleep(Duration::from_millis(10));
            _ = stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n");
        }
    });
    address
}

async fn ask(service: SocketAddr) -> Result<()> {
    let (mut stream, mut reply) = (TcpStream::connect(service).await?, String::new());
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await?;
    stream.read_to_string(&mut reply).await?;
    anyhow::ensure!(reply.contains("204"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_call_to_a_fake_service_passes_on_the_paused_clock() {
    let service = fake_service();
    let call = async |client| {
        ask(service).await?;
        anyhow::Ok(increment(client, "a").await?)
    };
    let report = check().rival(call).run(call).await.unwrap().to_string();
    assert!(!report.contains("it waited for the call"), "{report}");
    let read = async |client| maps(client).get_opt("a").await;
    let pass = async |_, client| ask(service).await.and(Ok(read(client).await?));
    check().reconcile(read, pass).await.unwrap();
}

/// An HTTP client has timers of its own: a limit for each request, and one for idle connections.
#[tokio::test(start_paused = true)]
async fn the_wait_for_a_fake_service_fires_no_timeout() {
    let service = fake_service();
    tokio::spawn(async {
        let mut idle_connections = interval(Duration::from_secs(90));
        loop {
            idle_connections.tick().await;
        }
    });
    let call = async |client: Client| {
        let attempts = retry!(timeout = "2s", steps = 3, async {
            for _ in 0..3 {
                timeout(Duration::from_secs(5), ask(service)).await??;
            }
            anyhow::Ok(counter::increment(&maps(client.clone()), "a").await?)
        });
        attempts.await
    };
    check().run(call).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_short_timeout_a_ticker_and_earlier_sleeps_let_the_reply_arrive() {
    let service = fake_service();
    let short = async || timeout(Duration::from_millis(900), ask(service)).await?;
    let beside_a_ticker = async || {
        let ticks = async {
            loop {
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! { () = ticks => unreachable!(), reply = timeout(Duration::from_secs(5), ask(service)) => reply? }
    };
    let after = async |client, reply: Result<()>| reply.and(Ok(increment(client, "a").await?));
    check().run(async |client| after(client, short().await).await).await.unwrap();
    check().run(async |client| after(client, beside_a_ticker().await).await).await.unwrap();

    let has_slept = Cell::new(false);
    let call = async |client| {
        for _ in 0..if has_slept.replace(true) { 0 } else { 6 } {
            sleep(Duration::from_secs(1)).await;
        }
        after(client, timeout(Duration::from_secs(30), ask(service)).await?).await
    };
    check().run(call).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlives_a_call_is_reported() {
    let call = async |client: Client| {
        let kept = client.clone();
        tokio::spawn(async move {
            sleep(Duration::from_secs(1)).await;
            drop(kept);
        });
        increment(client, "a").await
    };
    let report = check().run(call).await.unwrap().to_string();
    assert!(report.contains("one outlives the call"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_sleep_of_over_a_day_is_stopped() {
    let call = async |client| {
        sleep(Duration::from_hours(48)).await;
        increment(client, "a").await
    };
    let failure = check().run(call).await.unwrap_err();
    assert!(failure.kind() == Undisturbed && failure.to_string().contains("never ended"));
}

/// The test's own thread would hang with the check, so this watches from another.
#[test]
fn a_call_that_blocks_on_its_client_is_named() {
    let (sender, verdicts) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let block = |it| block_in_place(|| Handle::current().block_on(increment(it, "a")));
        let blocks = async |it| block(it);
        let in_task = async |it| tokio::spawn(async move { block(it) }).await.unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            _ = sender.send((check().run(blocks).await, check().run(in_task).await));
        });
    });
    let (blocks, in_task) = verdicts.recv_timeout(Duration::from_secs(20)).unwrap();
    let failure = blocks.unwrap_err();
    assert_eq!(failure.kind(), Unsupported, "{failure}");
    assert!(failure.to_string().contains("`block_in_place`"), "{failure}");
    in_task.unwrap();
}
