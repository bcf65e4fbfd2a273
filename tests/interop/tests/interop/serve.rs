//! What a program may rely on when it calls `filch_hyper::serve` in place of `axum::serve`.

use std::net::SocketAddr;

use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{ConnectInfo, Request};
use axum::handler::HandlerWithoutStateExt;
use axum::middleware::{Next, from_fn};
use axum::routing::{any, get};
use axum::{Router, ServiceExt};
use filch::net::TcpStream;
use futures::{SinkExt, StreamExt};
use http_body_util::BodyExt;
use tokio_tungstenite::client_async;
use tower::Layer;

use crate::support::{in_task, listen};

/// Serves an application of any shape in the background, and gives its address.
macro_rules! serve {
    ($app:expr) => {{
        let (listener, addr) = listen().await;
        filch::spawn(filch_hyper::serve(listener, $app).into_future());
        addr
    }};
}

async fn fetch(addr: SocketAddr) -> String {
    let url = format!("http://{addr}/").parse().unwrap();
    let response = filch_hyper::client::<String>().get(url).await.unwrap();
    String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
}

#[test]
fn everything_that_axum_serves_is_served() {
    in_task(async {
        let hello = async || "hello";
        let router = Router::new().route("/", get(hello));
        let pass = from_fn(async |request: Request, next: Next| next.run(request).await);
        let wrapped = Router::new().fallback_service(pass.layer(router.clone()));
        for addr in [
            serve!(router.clone()),
            serve!(router.clone().into_make_service()),
            serve!(ServiceExt::<Request>::into_make_service(router)),
            serve!(get(hello)),
            serve!(get(hello).into_make_service()),
            serve!(hello.into_make_service()),
            serve!(wrapped),
        ] {
            assert_eq!(fetch(addr).await, "hello");
        }
    });
}

#[test]
fn connect_info_gives_the_peer() {
    in_task(async {
        let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
        let app = Router::new().route("/", get(peer));
        let addr = serve!(app.into_make_service_with_connect_info::<SocketAddr>());
        let peer: SocketAddr = fetch(addr).await.parse().unwrap();
        assert_eq!(peer.ip(), addr.ip());
        assert_ne!(peer.port(), addr.port());
    });
}

#[test]
fn a_websocket_is_upgraded_and_echoes() {
    in_task(async {
        let echo = async |upgrade: WebSocketUpgrade| {
            upgrade.on_upgrade(async |mut socket| {
                while let Some(Ok(message)) = socket.recv().await {
                    socket.send(message).await.unwrap();
                }
            })
        };
        let addr = serve!(Router::new().route("/", any(echo)));
        let stream = TcpStream::connect(addr).await.unwrap();
        let (mut socket, _) = client_async(format!("ws://{addr}/"), stream).await.unwrap();
        for word in ["one", "two"] {
            socket.send(word.into()).await.unwrap();
            assert_eq!(socket.next().await.unwrap().unwrap(), word.into());
        }
    });
}
