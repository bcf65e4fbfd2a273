//! The time-out cuts a client that keeps the server waiting, and never one that moves.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::routing::{any, get, post};
#[allow(
    unused_imports,
    reason = "with feature futures-io, the methods are inherent"
)]
use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::{TcpSocket, TcpStream};
use filch::sync::{mpsc, oneshot};
use filch::task::JoinHandle;
use filch::time::sleep;
use filch_hyper::serve;
use http_body_util::BodyExt;
use hyper::StatusCode;

use crate::support::{GET, VERSIONS, closed, exchange, fetch, listen, run, start};

/// Long enough that a loaded machine does not make a moving client look stopped.
const LIMIT: Duration = Duration::from_millis(800);

/// About what the send buffer holds, so that reading it takes several limits after the last write.
const LARGE: usize = 5 << 20;

/// An HTTP/2 `GET /` with the largest windows, from a client that never sends anything more.
const GET_HTTP2: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\
    \0\0\x06\x04\0\0\0\0\0\0\x04\x7f\xff\xff\xff\
    \0\0\x04\x08\0\0\0\0\0\x7f\0\0\0\
    \0\0\x06\x01\x05\0\0\0\x01\x82\x86\x84\x01\x01t";
const PING: &[u8] = b"\0\0\x08\x06\0\0\0\0\0........";

struct Server {
    addr: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<io::Result<()>>,
}

async fn server(app: Router) -> Server {
    let (listener, addr) = listen().await;
    let (stop, stopped) = oneshot::channel();
    let server = serve(listener, app).client_timeout(LIMIT);
    let task = start(server.with_graceful_shutdown(async { _ = stopped.await }));
    Server { addr, stop, task }
}

/// Answers with `len` tildes, without reading the request's body.
fn download(len: usize) -> Router {
    Router::new().route("/", any(Bytes::from(vec![b'~'; len])))
}

/// A client with a small receive buffer, that has sent `request`.
async fn ask(addr: SocketAddr, request: impl AsRef<[u8]>) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut stream = socket.connect(addr).await.unwrap();
    stream.write_all(request.as_ref()).await.unwrap();
    stream
}

/// Reads `LARGE` tildes at about 1 MiB a second, and says `remark` after each read.
async fn read_slowly(mut stream: TcpStream, remark: &[u8]) {
    let (mut buf, mut tildes) = (vec![0; 64 << 10], 0);
    while tildes < LARGE {
        let count = stream.read(&mut buf).await.unwrap();
        assert_ne!(count, 0, "cut after {tildes} bytes");
        tildes += buf[..count].iter().filter(|byte| **byte == b'~').count();
        stream.write_all(remark).await.unwrap();
        sleep(Duration::from_micros(count as u64)).await;
    }
}

// Elsewhere the server cannot ask how much has been delivered.
#[cfg(target_os = "linux")]
#[test]
fn a_slow_reader_gets_the_whole_response() {
    run(async {
        let server = server(download(LARGE)).await;
        let post = "POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 1\r\n\r\nx";
        let mut half_closed = ask(server.addr, GET).await;
        half_closed.shutdown().await.unwrap();
        futures::join!(
            read_slowly(ask(server.addr, GET).await, b""),
            read_slowly(ask(server.addr, post).await, b""),
            read_slowly(ask(server.addr, GET_HTTP2).await, b""),
            read_slowly(half_closed, b""),
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_shutdown_does_not_reset_a_slow_reader_that_talks() {
    run(async {
        let server = server(download(LARGE)).await;
        let (http1, http2) = (
            ask(server.addr, GET).await,
            ask(server.addr, GET_HTTP2).await,
        );
        server.stop.send(()).unwrap();
        futures::join!(read_slowly(http1, b"\r\n"), read_slowly(http2, PING));
        server.task.await.unwrap().unwrap();
    });
}

#[test]
fn a_client_that_stops_reading_does_not_hold_up_a_shutdown() {
    run(async {
        let server = server(download(64 << 20)).await;
        let clients = [
            ask(server.addr, GET).await,
            ask(server.addr, GET_HTTP2).await,
        ];
        for client in &clients {
            client.peek(&mut [0]).await.unwrap();
        }
        server.stop.send(()).unwrap();
        server.task.await.unwrap().unwrap();
    });
}

fn count_body() -> Router {
    let count = async |request: Request| match request.into_body().collect().await {
        Ok(body) => format!("<{}>", body.to_bytes().len()),
        Err(_) => "<broken>".to_owned(),
    };
    Router::new().route("/", post(count))
}

#[test]
fn a_body_that_stops_fails_and_one_that_trickles_does_not() {
    run(async {
        let server = server(count_body()).await;
        let sized = "POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 25\r\n\r\n";
        let chunked = "POST / HTTP/1.1\r\nhost: test\r\ntransfer-encoding: chunked\r\n\r\n5\r\nab";
        let stops = async |said: &str| {
            let mut stream = ask(server.addr, said).await;
            assert!(exchange(&mut stream, "", ">").await.ends_with("<broken>"));
            closed(stream).await;
        };
        let trickles = async {
            let mut stream = ask(server.addr, sized).await;
            for _ in 0..25 {
                sleep(LIMIT / 10).await;
                stream.write_all(b"x").await.unwrap();
            }
            assert!(exchange(&mut stream, "", ">").await.ends_with("<25>"));
        };
        futures::join!(stops(sized), stops(chunked), trickles);
    });
}

#[test]
fn a_head_that_trickles_or_half_a_preface_is_cut() {
    run(async {
        let server = server(count_body()).await;
        let half = ask(server.addr, &GET_HTTP2[..20]).await;
        let mut stream = ask(server.addr, "GET /").await;
        while stream.write_all(b"x").await.is_ok() {
            sleep(LIMIT / 10).await;
        }
        closed(half).await;
    });
}

#[test]
fn a_slow_handler_and_an_idle_stream_are_not_the_clients_fault() {
    run(async {
        let slow = async |body: Bytes| {
            sleep(3 * LIMIT).await;
            let late = futures::stream::once(async move {
                sleep(3 * LIMIT).await;
                Ok::<_, Infallible>(format!("<{}>", body.len()))
            });
            Body::from_stream(late)
        };
        let server = server(Router::new().route("/", any(slow))).await;
        let post = "POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 2\r\n\r\nab";
        let mut stream = ask(server.addr, post).await;
        let fetches = VERSIONS.map(|version| filch::spawn(fetch(server.addr, version)));
        assert!(exchange(&mut stream, "", ">").await.ends_with("<2>"));
        for fetched in fetches {
            assert_eq!(fetched.await.unwrap().unwrap(), "<0>");
        }
    });
}

#[test]
fn a_client_that_leaves_takes_its_handler_with_it() {
    run(async {
        let (arrived, mut arrivals) = mpsc::unbounded_channel();
        let wait = move || async move {
            let (answer, answered) = oneshot::channel::<&str>();
            arrived.send(answer).unwrap();
            answered.await.unwrap()
        };
        let server = server(Router::new().route("/", get(wait))).await;
        // A second request, sent while the first is handled, is no hang-up and loses no byte.
        let mut stream = ask(server.addr, GET).await;
        let first = arrivals.recv().await.unwrap();
        stream.write_all(GET.as_bytes()).await.unwrap();
        sleep(LIMIT / 10).await;
        first.send("first").unwrap();
        exchange(&mut stream, "", "first").await;
        let mut second = arrivals.recv().await.unwrap();
        drop(stream);
        second.closed().await;
    });
}

#[test]
fn a_refused_upload_is_drained_but_not_for_ever() {
    run(async {
        let refuse = post(async || (StatusCode::PAYLOAD_TOO_LARGE, "<no>"));
        let server = server(Router::new().route("/", refuse)).await;
        let head =
            |len: u64| format!("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: {len}\r\n\r\n");
        for (head, status) in [(head(32 << 20), "413"), ("nonsense\r\n".to_owned(), "400")] {
            let mut stream = ask(server.addr, head).await;
            stream.write_all(&vec![0; 32 << 20]).await.unwrap();
            let response = exchange(&mut stream, "", "\r\n").await;
            assert!(response.contains(status), "{response}");
        }

        let mut endless = ask(server.addr, head(1 << 40)).await;
        while endless.write_all(&[0; 1024]).await.is_ok() {
            sleep(Duration::from_millis(10)).await;
        }
    });
}
