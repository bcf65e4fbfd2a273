//! What can be served, over what, and the client.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::routing::get;
use axum::{Extension, Router};
use filch::io::AsyncWriteExt;
use filch::net::TcpStream;
use filch_hyper::{IoAdapter, serve};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, Response, Version};
use tower::service_fn;

use crate::support::{GET, VERSIONS, exchange, fetch, hello, listen, run, start};

#[test]
fn one_port_speaks_both_versions() {
    run(async {
        let (listener, addr) = listen().await;
        let server = serve(listener, hello());
        assert_eq!(server.local_addr().unwrap(), addr);
        start(server);
        for version in VERSIONS {
            assert_eq!(fetch(addr, version).await.unwrap(), "hello");
        }
    });
}

#[test]
fn a_request_carries_the_address_of_its_peer() {
    run(async {
        let (listener, addr) = listen().await;
        let peer = async |Extension(peer): Extension<SocketAddr>| format!("<{peer}>");
        let app = Router::new().route("/", get(peer));
        start(serve(listener, app.into_make_service()));
        let mut stream = TcpStream::connect(addr).await.unwrap();
        let response = exchange(&mut stream, GET, ">").await;
        assert!(response.ends_with(&format!("<{}>", stream.local_addr().unwrap())));
    });
}

#[test]
fn the_client_keeps_its_connection_and_a_make_service_runs_once_for_it() {
    run(async {
        let (listener, addr) = listen().await;
        let mut made = 0;
        let make = service_fn(move |_: SocketAddr| {
            made += 1;
            let app = Router::new().route("/", get(made.to_string()));
            async { Ok::<_, Infallible>(app) }
        });
        start(serve(listener, make));
        let client = filch_hyper::client::<String>();
        let url = format!("http://localhost:{}/", addr.port());
        // A connection goes back to the pool in the background, so a request may come too early.
        let mut connections = Vec::new();
        while !connections.windows(2).any(|pair| pair[0] == pair[1]) {
            let response = client.get(url.parse().unwrap()).await.unwrap();
            connections.push(response.collect().await.unwrap().to_bytes());
        }
        assert_eq!(connections[0], "1");
        assert_ne!(fetch(addr, Version::HTTP_11).await.unwrap(), "1");
    });
}

#[test]
fn a_plain_service_echoes_a_large_body() {
    run(async {
        let (listener, addr) = listen().await;
        let echo = service_fn(async |request: Request<Incoming>| {
            hyper::Result::Ok(Response::new(request.into_body()))
        });
        start(serve(listener, echo));
        let text = "0123456789".repeat(1 << 20);
        let request = Request::post(format!("http://{addr}/")).body(text.clone());
        let response = filch_hyper::client().request(request.unwrap()).await;
        assert!(response.unwrap().collect().await.unwrap().to_bytes() == text);
    });
}

#[test]
fn a_panic_or_a_bad_request_costs_only_its_connection() {
    run(async {
        let (listener, addr) = listen().await;
        let app = hello().route("/panic", get(async || -> () { panic!("on purpose") }));
        start(serve(listener, app));
        let url = format!("http://{addr}/panic").parse().unwrap();
        assert!(filch_hyper::client::<String>().get(url).await.is_err());
        let mut stream = TcpStream::connect(addr).await.unwrap();
        let status = exchange(&mut stream, "nonsense\r\n\r\n", "\r\n").await;
        assert_eq!(status, "HTTP/1.1 400 Bad Request\r\n");
        assert_eq!(fetch(addr, Version::HTTP_11).await.unwrap(), "hello");
    });
}

#[test]
fn an_upgrade_hands_the_connection_over() {
    run(async {
        let (listener, addr) = listen().await;
        let upgrade = service_fn(async |request: Request<Incoming>| {
            filch::spawn(async {
                let mut io = IoAdapter::new(hyper::upgrade::on(request).await.unwrap());
                let heard = exchange(&mut io, "", ".").await;
                io.write_all(heard.to_uppercase().as_bytes()).await.unwrap();
            });
            Response::builder().status(101).body(String::new())
        });
        start(serve(listener, upgrade));
        let mut stream = TcpStream::connect(addr).await.unwrap();
        let request = "GET / HTTP/1.1\r\nconnection: upgrade\r\nupgrade: shout\r\n\r\n";
        let head = exchange(&mut stream, request, "\r\n\r\n").await;
        assert!(head.starts_with("HTTP/1.1 101"), "{head}");
        assert_eq!(exchange(&mut stream, "hey.", ".").await, "HEY.");
    });
}

#[cfg(unix)]
#[test]
fn a_unix_socket_is_served() {
    use filch::net::{UnixListener, UnixStream, unix};
    run(async {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("http");
        let peer =
            async |Extension(peer): Extension<unix::SocketAddr>| format!("<{}>", peer.is_unnamed());
        let app = Router::new().route("/", get(peer));
        start(serve(UnixListener::bind(&path).unwrap(), app));
        let mut stream = UnixStream::connect(&path).await.unwrap();
        assert!(exchange(&mut stream, GET, ">").await.ends_with("<true>"));
    });
}

#[test]
fn the_client_does_not_send_https_in_the_clear() {
    run(async {
        let (listener, addr) = listen().await;
        start(serve(listener, hello()));
        let url = format!("https://{addr}/").parse().unwrap();
        let error = filch_hyper::client::<String>().get(url).await.unwrap_err();
        assert!(format!("{error:?}").contains("TLS"), "{error:?}");
    });
}
