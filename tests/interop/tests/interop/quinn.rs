//! quinn, which drives a UDP socket by its readiness, and keeps timers of its own.

use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{ClientConfig, Connection, ConnectionError, Endpoint, ServerConfig, TransportConfig};
use tokio::task::JoinSet;

use crate::support::{PATIENCE, in_task, tls};

const LENGTH: usize = 300_000;

/// The client's and the server's end.
async fn connect(idle_limit: Duration) -> (Connection, Connection) {
    let (server, client) = tls();
    let loopback = "127.0.0.1:0".parse().unwrap();
    let server = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(server).unwrap()));
    let server = Endpoint::server(server, loopback).unwrap();
    let mut transport = TransportConfig::default();
    transport.max_idle_timeout(Some(idle_limit.try_into().unwrap()));
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(client).unwrap()));
    config.transport_config(transport.into());

    let (client, addr) = (Endpoint::client(loopback).unwrap(), server.local_addr());
    let connecting = client.connect_with(config, addr.unwrap(), "localhost");
    let accepting = async { server.accept().await.unwrap().await };
    tokio::try_join!(connecting.unwrap(), accepting).unwrap()
}

#[test]
fn streams_are_echoed_side_by_side() {
    in_task(async {
        let (client, server) = connect(PATIENCE).await;
        let server = tokio::spawn(async move {
            while let Ok((mut writer, mut reader)) = server.accept_bi().await {
                tokio::spawn(async move { tokio::io::copy(&mut reader, &mut writer).await });
            }
            server.close_reason()
        });
        let echoes = JoinSet::from_iter((0..8).map(|byte| {
            let client = client.clone();
            async move {
                let (mut writer, mut reader) = client.open_bi().await.unwrap();
                writer.write_all(&vec![byte; LENGTH]).await.unwrap();
                writer.finish().unwrap();
                assert!(reader.read_to_end(LENGTH).await.unwrap() == vec![byte; LENGTH]);
            }
        }));
        echoes.join_all().await;
        client.close(7u8.into(), b"done");
        let reason = server.await.unwrap();
        assert!(
            matches!(&reason, Some(ConnectionError::ApplicationClosed(close)) if close.reason == "done"),
            "{reason:?}"
        );
    });
}

#[test]
fn an_idle_connection_times_out() {
    in_task(async {
        // Long enough for a handshake on a loaded machine.
        let (client, _server) = connect(Duration::from_secs(3)).await;
        assert_eq!(client.closed().await, ConnectionError::TimedOut);
    });
}
