//! Chat rooms over WebSockets. A request is one message, until it has come back to its sender.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Path, WebSocketUpgrade};
use axum::routing::get;
use futures::{SinkExt, StreamExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{Service, connect_tcp, serve_axum};

const ROOMS: usize = 8;
const MEMBERS: usize = 8;
/// Room for the messages that a member misses while the server is disturbed.
const BACKLOG: usize = 4096;
/// tungstenite clears its buffer for each read, and with the default of 128 KiB that is most of the work.
const READ_BUFFER: usize = 4096;

pub(super) struct Member {
    socket: WebSocketStream<TcpStream>,
    id: usize,
    requests: u64,
}

impl Service for Member {
    async fn serve(listener: TcpListener) -> Result<()> {
        let rooms = Arc::new([(); ROOMS].map(|()| broadcast::Sender::new(BACKLOG)));
        let enter = async move |Path(room): Path<usize>, upgrade: WebSocketUpgrade| {
            let room = rooms[room].clone();
            let upgrade = upgrade.read_buffer_size(READ_BUFFER);
            upgrade.on_upgrade(|socket| relay(socket, room))
        };
        serve_axum(listener, Router::new().route("/{room}", get(enter))).await
    }

    async fn connect(addr: SocketAddr, clients: usize) -> Result<Vec<Self>> {
        let config = Some(WebSocketConfig::default().read_buffer_size(READ_BUFFER));
        let mut members = Vec::new();
        for id in 0..clients {
            let url = format!("ws://{addr}/{}", id / MEMBERS % ROOMS);
            let stream = connect_tcp(addr).await?;
            members.push(Member {
                socket: client_async_with_config(url, stream, config).await?.0,
                id,
                requests: 0,
            });
        }
        Ok(members)
    }

    async fn request(&mut self) -> Result<()> {
        self.requests += 1;
        let text = format!("member {} says {}", self.id, self.requests);
        self.socket.send(text.as_str().into()).await?;
        loop {
            let heard = self.socket.next().await.context("the room closed")??;
            if heard.to_text()? == text {
                return Ok(());
            }
        }
    }
}

/// One task reads a member's socket, and another writes it. A member that lags is thrown out.
async fn relay(socket: WebSocket, room: broadcast::Sender<Message>) {
    let (mut outgoing, mut incoming) = socket.split();
    let mut heard = room.subscribe();
    let mut writer = tokio::spawn(async move {
        while let Ok(message) = heard.recv().await
            && outgoing.send(message).await.is_ok()
        {}
    });
    let mut reader = tokio::spawn(async move {
        while let Some(Ok(message @ Message::Text(_))) = incoming.next().await {
            _ = room.send(message);
        }
    });
    tokio::select! {
        _ = &mut writer => reader.abort(),
        _ = &mut reader => writer.abort(),
    }
}
