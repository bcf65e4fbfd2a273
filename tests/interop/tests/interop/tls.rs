//! rustls at both ends of filch's streams, and under filch-hyper's server and client.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream};
use filch_hyper::{Connector, Executor, Listener};
use http_body_util::BodyExt;
use hyper::Version;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::{Accept, TlsAcceptor, TlsConnector, server::TlsStream};

use crate::support::{connected_pair, in_task, listen, tls};

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;
    type Handshake = Accept<TcpStream>;

    async fn accept(&mut self) -> io::Result<(Self::Handshake, SocketAddr)> {
        let (stream, peer) = self.0.accept().await?;
        _ = stream.set_nodelay(true);
        Ok((self.1.accept(stream), peer))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    fn undelivered(io: &Self::Io) -> Option<usize> {
        TcpListener::undelivered(io.get_ref().0)
    }
}

fn both_ends() -> (TlsAcceptor, ClientConfig) {
    let (mut server, client) = tls();
    server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    (Arc::new(server).into(), client)
}

#[test]
fn a_large_transfer_ends_cleanly() {
    in_task(async {
        let (acceptor, config) = both_ends();
        let (client, server) = connected_pair().await;
        let text = "0123456789".repeat(1 << 20);
        let sent = text.clone();
        filch::spawn(async move {
            let mut stream = acceptor.accept(server).await.unwrap();
            stream.write_all(sent.as_bytes()).await.unwrap();
            stream.shutdown().await.unwrap();
        });
        let name = "localhost".try_into().unwrap();
        let connecting = TlsConnector::from(Arc::new(config)).connect(name, client);
        let mut received = String::new();
        let mut stream = connecting.await.unwrap();
        stream.read_to_string(&mut received).await.unwrap();
        assert!(received == text);
    });
}

#[test]
fn https_is_served_and_fetched_while_another_handshake_stalls() {
    in_task(async {
        let (acceptor, config) = both_ends();
        let (listener, addr) = listen().await;
        let app = Router::new().route("/", get("secret"));
        let server = filch_hyper::serve(TlsListener(listener, acceptor), app);
        filch::spawn(
            server
                .header_read_timeout(std::time::Duration::MAX)
                .into_future(),
        );
        let _stalled = TcpStream::connect(addr).await.unwrap();

        let mut tcp = Connector::new();
        tcp.enforce_http(false);
        let tls = || {
            HttpsConnectorBuilder::new()
                .with_tls_config(config.clone())
                .https_only()
        };
        for (version, connector) in [
            (
                Version::HTTP_11,
                tls().enable_http1().wrap_connector(tcp.clone()),
            ),
            (
                Version::HTTP_2,
                tls().enable_all_versions().wrap_connector(tcp),
            ),
        ] {
            let client: Client<_, String> = Client::builder(Executor::new()).build(connector);
            let url = format!("https://localhost:{}/", addr.port());
            let response = client.get(url.parse().unwrap()).await.unwrap();
            assert_eq!(response.version(), version);
            assert_eq!(response.collect().await.unwrap().to_bytes(), "secret");
        }
    });
}
