//! reqwest: over TLS, with a time-out, and its blocking client, which builds a runtime of its own.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use axum::serve::Listener;
use reqwest::Version;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinSet, spawn_blocking};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::support::{PATIENCE, http_client, in_task, listen, plain_http_client, serve, tls};

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            // A client drops a spare connection in the middle of its handshake.
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

fn app() -> Router {
    let shout = post(async |body: String| body.to_uppercase());
    (Router::new().route("/shout", shout)).route("/never", get(pending::<()>))
}

#[test]
fn both_versions_of_http_work_over_tls() {
    for (protocol, version) in [("http/1.1", Version::HTTP_11), ("h2", Version::HTTP_2)] {
        in_task(async move {
            let (mut server, mut client) = tls();
            server.alpn_protocols = vec![protocol.into()];
            client.alpn_protocols = vec![protocol.into()];
            let (listener, addr) = listen().await;
            let listener = TlsListener(listener, Arc::new(server).into());
            tokio::spawn(axum::serve(listener, app()).into_future());

            let client = http_client(client).resolve("localhost", addr);
            let client = client.build().unwrap();
            let url = format!("https://localhost:{}/shout", addr.port());
            let exchanges = JoinSet::from_iter(('a'..='h').map(|letter| {
                let body = letter.to_string().repeat(200_000);
                let sending = client.post(&url).body(body.clone()).send();
                async move {
                    let response = sending.await.unwrap();
                    assert_eq!(response.version(), version);
                    assert!(response.text().await.unwrap() == body.to_uppercase());
                }
            }));
            exchanges.join_all().await;
        });
    }
}

#[test]
fn a_request_times_out() {
    in_task(async {
        let request = plain_http_client().get(format!("http://{}/never", serve(app()).await));
        let sending = request.timeout(Duration::from_millis(20)).send();
        assert!(sending.await.unwrap_err().is_timeout());
    });
}

#[test]
fn the_blocking_client_sends_a_reader_and_times_out() {
    in_task(async {
        let addr = serve(app()).await;
        let exchange = spawn_blocking(move || {
            let builder = reqwest::blocking::ClientBuilder::from(http_client(tls().1));
            let client = builder.timeout(PATIENCE).build().unwrap();
            let body = reqwest::blocking::Body::new(io::Cursor::new("quiet ".repeat(50_000)));
            let response = client
                .post(format!("http://{addr}/shout"))
                .body(body)
                .send();
            assert!(response.unwrap().text().unwrap() == "QUIET ".repeat(50_000));

            let never = client.get(format!("http://{addr}/never"));
            let sent = never.timeout(Duration::from_millis(20)).send();
            assert!(sent.unwrap_err().is_timeout());
        });
        exchange.await.unwrap();
    });
}
