//! What a program that called `axum::serve` may rely on.

use std::net::SocketAddr;

use axum::extract::ws::{WebSocket, WebSocketUpgrade};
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

use crate::support::{serve, thread_name, with_tokio, without_tokio};

async fn fetch(addr: SocketAddr) -> String {
    let url = format!("http://{addr}/").parse().unwrap();
    let response = filch_hyper::client::<String>().get(url).await.unwrap();
    String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
}

#[test]
fn everything_that_axum_serves_is_served() {
    without_tokio(async {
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
    without_tokio(async {
        let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
        let app = Router::new().route("/", get(peer));
        let addr = serve!(app.into_make_service_with_connect_info::<SocketAddr>());
        let peer: SocketAddr = fetch(addr).await.parse().unwrap();
        assert_eq!(peer.ip(), addr.ip());
        assert_ne!(peer.port(), addr.port());
    });
}

#[test]
fn a_websocket_starts_on_tokios_thread_and_can_move_to_ours() {
    async fn tell_thread(socket: &mut WebSocket) {
        socket.recv().await.unwrap().unwrap();
        socket.send(thread_name().into()).await.unwrap();
    }
    with_tokio(async {
        let handler = async |upgrade: WebSocketUpgrade| {
            upgrade.on_upgrade(async |mut socket| {
                tell_thread(&mut socket).await;
                filch::spawn(async move { tell_thread(&mut socket).await });
            })
        };
        let addr = serve!(Router::new().route("/", any(handler)));
        let stream = TcpStream::connect(addr).await.unwrap();
        let (mut socket, _) = client_async(format!("ws://{addr}/"), stream).await.unwrap();
        for thread in ["filch-tokio", "ours"] {
            socket.send("where?".into()).await.unwrap();
            assert_eq!(socket.next().await.unwrap().unwrap(), thread.into());
        }
    });
}
