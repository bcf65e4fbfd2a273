//! What a handler can do with an upgraded connection.

use std::convert::Infallible;
use std::time::Duration;

use filch::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use filch::net::TcpStream;
use filch::sync::mpsc;
use filch_hyper::{IoAdapter, Listener, downcast, serve};
use futures::future::ready;
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper::{Request, Response};
use tower::service_fn;

use crate::accepting::Script;
use crate::support::{GET, exchange, listen, run, start};

const UPGRADE: &str = "GET / HTTP/1.1\r\nconnection: upgrade\r\nupgrade: other\r\n\r\n";

/// Upgrades a connection at its second request. The client does not wait for the answer: it sends
/// "one " with the request, and "two " while the handler is at work.
async fn upgrade(
    listener: impl Listener,
    client: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> Upgraded {
    let (report, mut upgrades) = mpsc::unbounded_channel();
    let service = service_fn(move |request: Request<Incoming>| {
        let report = report.clone();
        async move {
            let mut response = Response::new(String::new());
            if request.headers().contains_key("upgrade") {
                let (go_on, told) = filch::sync::oneshot::channel();
                report.send((hyper::upgrade::on(request), go_on)).unwrap();
                told.await.unwrap();
                // The connection's task gets a poll in which it finds the input.
                filch::time::sleep(Duration::from_millis(10)).await;
                *response.status_mut() = hyper::StatusCode::SWITCHING_PROTOCOLS;
            }
            Ok::<_, Infallible>(response)
        }
    });
    start(serve(listener, service));
    exchange(client, GET, "\r\n\r\n").await;
    exchange(client, &format!("{UPGRADE}one "), "").await;
    let (upgraded, go_on) = upgrades.recv().await.unwrap();
    client.write_all(b"two ").await.unwrap();
    go_on.send(()).unwrap();
    let head = exchange(client, "three.", "\r\n\r\n").await;
    assert!(head.starts_with("HTTP/1.1 101"), "{head}");
    upgraded.await.unwrap()
}

async fn assert_nothing_is_lost(
    read: &[u8],
    server: impl AsyncRead + AsyncWrite + Unpin,
    mut client: impl AsyncRead + AsyncWrite + Unpin,
) {
    client.shutdown().await.unwrap();
    let (mut input, mut heard) = (read.chain(server), String::new());
    input.read_to_string(&mut heard).await.unwrap();
    assert_eq!(heard, "one two three.");
    input.into_inner().1.write_all(b"bye").await.unwrap();
    heard.clear();
    client.read_to_string(&mut heard).await.unwrap();
    assert_eq!(heard, "bye");
}

#[test]
fn the_adapter_carries_an_upgraded_connection() {
    run(async {
        let (listener, addr) = listen().await;
        let mut client = TcpStream::connect(addr).await.unwrap();
        let server = IoAdapter::new(upgrade(listener, &mut client).await);
        assert_nothing_is_lost(&[], server, client).await;
    });
}

#[test]
fn downcast_gives_the_whole_tcp_stream() {
    run(async {
        let (listener, addr) = listen().await;
        let mut client = TcpStream::connect(addr).await.unwrap();
        let (server, read) = downcast::<TcpStream>(upgrade(listener, &mut client).await).unwrap();
        assert!(server.nodelay().unwrap());
        let server = TcpStream::from_std(server.into_std().unwrap()).unwrap();
        assert_nothing_is_lost(&read, server, client).await;
    });
}

#[cfg(unix)]
#[test]
fn downcast_gives_the_whole_unix_stream() {
    use filch::net::{UnixListener, UnixStream};
    run(async {
        let dir = tempfile::tempdir().unwrap();
        let listener = UnixListener::bind(dir.path().join("socket")).unwrap();
        let mut client = UnixStream::connect(dir.path().join("socket"))
            .await
            .unwrap();
        let upgraded = upgrade(listener, &mut client).await;
        let (server, read) = downcast::<UnixStream>(upgraded).unwrap();
        assert_eq!(server.peer_cred().unwrap(), client.peer_cred().unwrap());
        assert_nothing_is_lost(&read, server, client).await;
    });
}

#[test]
fn downcast_gives_any_listeners_stream() {
    use filch::io::DuplexStream;
    run(async {
        let (script, listener) = Script::new();
        let mut client = script.connect(ready(Ok(())));
        let upgraded = upgrade(listener, &mut client).await;
        let upgraded = downcast::<TcpStream>(upgraded).unwrap_err();
        let (server, read) = downcast::<DuplexStream>(upgraded).unwrap();
        assert_nothing_is_lost(&read, server, client).await;
    });
}
