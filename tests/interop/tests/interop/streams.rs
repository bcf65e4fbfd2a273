//! Libraries that need only Tokio's IO traits, over filch's sockets.

use futures::{SinkExt, StreamExt, TryStreamExt};
use hyper::body::Bytes;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{accept_async, client_async};
use tokio_util::codec::{Framed, FramedRead, FramedWrite, LengthDelimitedCodec, LinesCodec};

use crate::support::{connected_pair, in_task};

/// Sizes from nothing to more than a socket's buffers hold.
fn payloads() -> [Vec<u8>; 4] {
    [0, 1, 70_000, 7 << 20].map(|size| (0..=250).cycle().take(size).collect())
}

#[test]
fn length_delimited_frames_come_back_whole() {
    in_task(async {
        let (client, server) = connected_pair().await;
        let (replies, frames) = Framed::new(server, LengthDelimitedCodec::new()).split();
        let echo = filch::spawn(frames.map_ok(|frame| frame.freeze()).forward(replies));
        let mut client = Framed::new(client, LengthDelimitedCodec::new());
        for payload in payloads() {
            client.send(Bytes::from(payload.clone())).await.unwrap();
            assert!(client.next().await.unwrap().unwrap() == payload);
        }
        drop(client);
        echo.await.unwrap().unwrap();
    });
}

#[test]
fn closing_a_sink_of_lines_ends_the_stream() {
    in_task(async {
        let (client, server) = connected_pair().await;
        let mut sink = FramedWrite::new(client, LinesCodec::new());
        sink.feed("one").await.unwrap();
        sink.feed("two").await.unwrap();
        SinkExt::<&str>::close(&mut sink).await.unwrap();
        let lines = FramedRead::new(server, LinesCodec::new()).try_collect::<Vec<_>>();
        assert_eq!(lines.await.unwrap(), ["one", "two"]);
    });
}

#[test]
fn websocket_messages_come_back_whole() {
    in_task(async {
        let (client, server) = connected_pair().await;
        let echo = filch::spawn(async {
            let mut socket = accept_async(server).await.unwrap();
            while let message @ Message::Binary(_) = socket.next().await.unwrap().unwrap() {
                socket.send(message).await.unwrap();
            }
        });
        let (mut socket, _) = client_async("ws://localhost/", client).await.unwrap();
        for message in payloads().map(Message::binary) {
            socket.send(message.clone()).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap() == message);
        }
        socket.close(None).await.unwrap();
        echo.await.unwrap();
    });
}
