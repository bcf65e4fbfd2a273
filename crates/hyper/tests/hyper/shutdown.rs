//! Graceful shutdown, its deadline, and dropping the server.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use filch::net::TcpStream;
use filch::sync::{mpsc, oneshot};
use filch::task::JoinHandle;
use filch_hyper::serve;
use hyper::Version;

use crate::support::{GET, VERSIONS, closed, exchange, fetch, listen, run, start};

/// A server with an idle connection, and a request whose handler waits for its answer.
struct Busy {
    addr: SocketAddr,
    server: JoinHandle<io::Result<()>>,
    stop: oneshot::Sender<()>,
    idle: TcpStream,
    request: JoinHandle<anyhow::Result<String>>,
    answer: oneshot::Sender<&'static str>,
}

async fn busy(version: Version, shutdown_timeout: Duration) -> Busy {
    let (listener, addr) = listen().await;
    let (arrived, mut arrivals) = mpsc::unbounded_channel();
    let handler = move || async move {
        let (answer, answered) = oneshot::channel::<&'static str>();
        arrived.send(answer).unwrap();
        answered.await.unwrap()
    };
    let (stop, stopped) = oneshot::channel();
    let server = serve(listener, Router::new().route("/", get(handler)))
        .with_graceful_shutdown(async { stopped.await.unwrap() })
        .shutdown_timeout(shutdown_timeout);
    let server = start(server);
    let mut idle = TcpStream::connect(addr).await.unwrap();
    exchange(&mut idle, &GET.replace("GET", "PUT"), "\r\n\r\n").await;
    Busy {
        addr,
        server,
        stop,
        idle,
        request: filch::spawn(fetch(addr, version)),
        answer: arrivals.recv().await.unwrap(),
    }
}

#[test]
fn a_request_in_flight_survives_and_is_waited_for() {
    run(async {
        for version in VERSIONS {
            let busy = busy(version, Duration::MAX).await;
            let silent = TcpStream::connect(busy.addr).await.unwrap();
            busy.stop.send(()).unwrap();
            closed(busy.idle).await;
            closed(silent).await;
            assert!(!busy.server.is_finished());
            busy.answer.send("late").unwrap();
            assert_eq!(busy.request.await.unwrap().unwrap(), "late");
            busy.server.await.unwrap().unwrap();
        }
    });
}

#[test]
fn the_deadline_cuts_a_request_and_drops_its_handler() {
    run(async {
        for version in VERSIONS {
            let mut busy = busy(version, Duration::from_millis(20)).await;
            busy.stop.send(()).unwrap();
            let error = busy.server.await.unwrap().unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::TimedOut);
            assert!(busy.request.await.unwrap().is_err());
            busy.answer.closed().await;
        }
    });
}

#[test]
fn dropping_the_server_lets_requests_finish() {
    run(async {
        for version in VERSIONS {
            let busy = busy(version, Duration::ZERO).await;
            busy.server.abort();
            closed(busy.idle).await;
            busy.answer.send("late").unwrap();
            assert_eq!(busy.request.await.unwrap().unwrap(), "late");
        }
    });
}

#[test]
fn a_request_that_was_sent_before_the_signal_is_answered() {
    use std::io::{Read, Write};
    run(async {
        for round in 0..50 {
            let (listener, addr) = listen().await;
            let (stop, stopped) = oneshot::channel();
            let app = crate::support::hello();
            let server = start(
                serve(listener, app).with_graceful_shutdown(async { stopped.await.unwrap() }),
            );
            let connect = |_| std::net::TcpStream::connect(addr).unwrap();
            let mut clients = Vec::from_iter((0..1 + round % 5).map(connect));
            if round % 2 == 0 {
                // These have been accepted, and are idle.
                fetch(addr, Version::HTTP_11).await.unwrap();
            }
            for client in &mut clients {
                client.write_all(GET.as_bytes()).unwrap();
            }
            stop.send(()).unwrap();
            server.await.unwrap().unwrap();
            for mut client in clients {
                let mut response = String::new();
                client.read_to_string(&mut response).unwrap();
                assert!(response.ends_with("hello"), "{response:?}");
            }
        }
    });
}
