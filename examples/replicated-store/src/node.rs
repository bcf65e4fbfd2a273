//! One node of the store: ordinary axum and reqwest, which know nothing of the simulator.
//!
//! The store holds a number for each key, and a greater number replaces a smaller. Any node takes a
//! request and passes it on to all three. A write that a majority has stored cannot be missed by a
//! read that a majority has answered.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use futures::future::join_all;
use reqwest::{Client, Method};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use crate::log::Log;

const MAJORITY: usize = 2;
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) log: Arc<Mutex<Log>>,
    /// All three, this one included.
    pub(crate) replicas: Vec<SocketAddr>,
    pub(crate) client: Client,
}

impl Node {
    pub(crate) async fn serve(self, listener: TcpListener) {
        let app = Router::new()
            .route("/store/{key}", get(read))
            .route("/store/{key}/{value}", put(write))
            .route("/replica/{key}", get(read_replica))
            .route("/replica/{key}/{value}", put(write_replica));
        axum::serve(listener, app.with_state(self)).await.unwrap();
    }

    async fn ask_all(&self, method: Method, path: &str) -> Vec<reqwest::Result<String>> {
        let ask = |addr| call(&self.client, method.clone(), addr, path, PATIENCE);
        join_all(self.replicas.iter().copied().map(ask)).await
    }
}

async fn write(State(node): State<Node>, Path((key, value)): Path<(String, u64)>) -> StatusCode {
    let answers = node
        .ask_all(Method::PUT, &format!("replica/{key}/{value}"))
        .await;
    match answers.iter().flatten().count() {
        MAJORITY.. => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

async fn read(State(node): State<Node>, Path(key): Path<String>) -> Result<String, StatusCode> {
    let answers = node.ask_all(Method::GET, &format!("replica/{key}")).await;
    let values = Vec::from_iter(
        answers
            .iter()
            .flatten()
            .flat_map(|text| text.parse::<u64>()),
    );
    let newest = values.iter().max().filter(|_| values.len() >= MAJORITY);
    newest
        .map(u64::to_string)
        .ok_or(StatusCode::SERVICE_UNAVAILABLE)
}

async fn write_replica(
    State(node): State<Node>,
    Path((key, value)): Path<(String, u64)>,
) -> StatusCode {
    match spawn_blocking(move || node.log.lock().unwrap().put(key, value)).await {
        Ok(Ok(())) => StatusCode::OK,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

async fn read_replica(State(node): State<Node>, Path(key): Path<String>) -> String {
    let value = spawn_blocking(move || node.log.lock().unwrap().get(&key));
    value.await.unwrap().to_string()
}

pub(crate) fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

pub(crate) async fn call(
    client: &Client,
    method: Method,
    addr: SocketAddr,
    path: &str,
    patience: Duration,
) -> reqwest::Result<String> {
    let request = client.request(method, format!("http://{addr}/{path}"));
    request
        .timeout(patience)
        .send()
        .await?
        .error_for_status()?
        .text()
        .await
}
