//! `axum::serve`, with WebSockets, server-sent events and a graceful shutdown.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use futures::{SinkExt, StreamExt, stream};
use tokio::sync::{Notify, broadcast, oneshot, watch};
use tokio_tungstenite::connect_async;

use crate::support::{in_task, listen, plain_http_client, serve};

#[test]
fn websocket_members_hear_each_other_in_order() {
    in_task(async {
        let room = broadcast::Sender::new(1000);
        let enter = async move |upgrade: WebSocketUpgrade| {
            let mut heard = room.subscribe();
            upgrade.on_upgrade(async move |mut socket| {
                loop {
                    tokio::select! {
                        Ok(message) = heard.recv() => socket.send(message).await.unwrap(),
                        said = socket.recv() => match said {
                            Some(Ok(message)) => _ = room.send(message),
                            _ => return,
                        },
                    }
                }
            })
        };
        let addr = serve(Router::new().route("/", get(enter))).await;
        let (mut speaker, _) = connect_async(format!("ws://{addr}/")).await.unwrap();
        let (mut hearer, _) = connect_async(format!("ws://{addr}/")).await.unwrap();
        for number in 0..200 {
            speaker.send(number.to_string().into()).await.unwrap();
        }
        for member in [&mut hearer, &mut speaker] {
            for number in 0..200 {
                let heard = member.next().await.unwrap().unwrap();
                assert_eq!(heard.to_text().unwrap(), number.to_string());
            }
        }
    });
}

#[test]
fn events_arrive_as_they_happen_with_keep_alives_between() {
    in_task(async {
        let (news, latest) = watch::channel("");
        let events = async move || {
            let events = stream::unfold(latest, async |mut latest| {
                latest.changed().await.ok()?;
                let event = Event::default().data(*latest.borrow());
                Some((Ok::<_, Infallible>(event), latest))
            });
            let keep_alive = KeepAlive::new().interval(Duration::from_millis(5));
            Sse::new(events).keep_alive(keep_alive.text("alive"))
        };
        let addr = serve(Router::new().route("/", get(events))).await;
        let request = plain_http_client().get(format!("http://{addr}/"));
        let mut response = request.send().await.unwrap();
        for word in ["one", "two"] {
            news.send(word).unwrap();
            let mut text = String::new();
            let expected = format!("data: {word}\n\n: alive\n\n");
            while !text.contains(&expected) {
                text += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
            }
        }
        drop(news);
        assert!(!response.text().await.unwrap().contains("data"));
    });
}

#[test]
fn a_graceful_shutdown_finishes_the_request_in_flight() {
    in_task(async {
        let (entered, (release, released)) = (Arc::new(Notify::new()), watch::channel(false));
        let (inside, mut released) = (entered.clone(), released);
        let slow = async move || {
            inside.notify_one();
            released.changed().await.unwrap();
            "finished"
        };
        let (listener, addr) = listen().await;
        let (stopping, is_stopping) = oneshot::channel();
        let server = axum::serve(listener, Router::new().route("/", get(slow)));
        let server = server.with_graceful_shutdown(async move {
            entered.notified().await;
            stopping.send(()).unwrap();
        });
        let server = tokio::spawn(server.into_future());
        let response = tokio::spawn(plain_http_client().get(format!("http://{addr}/")).send());

        is_stopping.await.unwrap();
        assert!(!server.is_finished());
        release.send(true).unwrap();
        let response = response.await.unwrap().unwrap();
        assert_eq!(response.text().await.unwrap(), "finished");
        server.await.unwrap().unwrap();
    });
}
