//! Fixtures that the test modules share.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use filch::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use filch::net::TcpListener;
use filch::runtime::Builder;
use filch::task::JoinHandle;
use filch_hyper::{Connector, Executor};
use http_body_util::BodyExt;
use hyper::Version;
use hyper_util::client::legacy::Client;

pub(crate) const VERSIONS: [Version; 2] = [Version::HTTP_11, Version::HTTP_2];

/// Runs a test on two workers, and fails if it hangs. The limit is below the server's default
/// header time-out, so that this cannot be what ends a wait.
pub(crate) fn run(test: impl Future<Output = ()>) {
    let runtime = Builder::new().worker_threads(2).build().unwrap();
    let limited = filch::time::timeout(Duration::from_secs(25), test);
    runtime.block_on(limited).expect("the test hangs");
}

pub(crate) async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addr = listener.local_addr().unwrap();
    (listener, addr)
}

pub(crate) fn start(
    server: impl IntoFuture<Output = io::Result<()>, IntoFuture: Send + 'static>,
) -> JoinHandle<io::Result<()>> {
    filch::spawn(server.into_future())
}

pub(crate) fn hello() -> Router {
    Router::new().route("/", get(async || "hello"))
}

/// The body at `/`, over a new connection.
pub(crate) async fn fetch(addr: SocketAddr, version: Version) -> anyhow::Result<String> {
    let client: Client<_, String> = Client::builder(Executor::new())
        .http2_only(version == Version::HTTP_2)
        .build(Connector::new());
    let response = client.get(format!("http://{addr}/").parse()?).await?;
    assert_eq!(response.version(), version);
    let body = response.collect().await?.to_bytes();
    Ok(String::from_utf8(body.into())?)
}

/// Sends `request`, and reads until what has come ends with `end`.
pub(crate) async fn exchange(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    request: &str,
    end: &str,
) -> String {
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    while !response.ends_with(end) {
        response.push(stream.read_u8().await.unwrap().into());
    }
    response
}

pub(crate) const GET: &str = "GET / HTTP/1.1\r\nhost: test\r\n\r\n";

/// Waits until the server has closed the connection.
pub(crate) async fn closed(mut stream: impl AsyncRead + Unpin) {
    if let Err(error) = stream.read_to_end(&mut Vec::new()).await {
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    }
}
