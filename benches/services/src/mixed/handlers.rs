//! What the server does for each request.

use std::convert::Infallible;
use std::thread;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use futures::{Stream, stream};
use tokio::sync::{Mutex, mpsc};
use tokio::task::{self, JoinSet};
use tonic::Status;
use tower::service_fn;
use tower_http::compression::CompressionLayer;

use super::mix::Mix;
use super::work::Speed;
use crate::service::text_codec::Text;

pub(super) const STREAM_PATH: &str = "/bench.Reports/Stream";
/// The capacity of each channel.
const ROOM: usize = 16;

pub(super) fn router(speed: Speed) -> Router {
    Router::new()
        .route("/light/{id}", get(async |Path(id): Path<String>| id))
        .route("/child/{id}", get(child))
        .route("/even/{micros}/{steps}/{id}", get(even))
        .route("/heavy/steps", get(steps))
        .route("/heavy/stages", get(stages))
        .route("/heavy/yielders", get(yielders))
        .route("/heavy/fan-out", get(fan_out))
        .route("/heavy/same-line", get(fan_out))
        .route("/heavy/compute", get(compute))
        .route("/heavy/sleep", get(sleep))
        .route("/heavy/gzip", get(text).layer(CompressionLayer::new()))
        .route(STREAM_PATH, post(messages))
        .with_state(speed)
}

async fn child(State(speed): State<Speed>, Path(id): Path<String>) -> String {
    in_tasks(speed, 1, Duration::ZERO).await;
    id
}

async fn even(
    State(speed): State<Speed>,
    Path((micros, steps, id)): Path<(u64, u32, String)>,
) -> String {
    let cost = Duration::from_micros(micros);
    match steps {
        0 | 1 => speed.compute(cost),
        _ => _ = in_steps(speed, steps, cost / steps).await,
    }
    id
}

async fn steps(State(speed): State<Speed>) -> String {
    let done = in_steps(speed, Mix::Steps.parts(), Mix::Steps.part()).await;
    done.to_string()
}

/// The lock is always free, but taking it spends the task's budget.
async fn in_steps(speed: Speed, count: u32, each: Duration) -> u32 {
    let done = Mutex::new(0);
    for _ in 0..count {
        speed.compute(each);
        *done.lock().await += 1;
    }
    done.into_inner()
}

async fn stages(State(speed): State<Speed>) -> String {
    let stage = move |_| speed.compute(Mix::Stages.part());
    let mut items = produce((0..Mix::Stages.parts() / 2).map(stage));
    let mut done = 0;
    while items.recv().await.is_some() {
        stage(done);
        done += 2;
    }
    done.to_string()
}

async fn yielders(State(speed): State<Speed>) -> String {
    let yielder = |_| async move {
        for _ in 0..2 {
            speed.compute(Mix::Yielders.part());
            task::yield_now().await;
        }
    };
    let tasks = JoinSet::from_iter((0..Mix::Yielders.parts() / 2).map(yielder));
    (tasks.join_all().await.len() * 2).to_string()
}

async fn fan_out(State(speed): State<Speed>) -> String {
    let done = in_tasks(speed, Mix::FanOut.parts(), Mix::FanOut.part()).await;
    done.to_string()
}

async fn in_tasks(speed: Speed, count: u32, each: Duration) -> usize {
    let mut tasks = JoinSet::new();
    for _ in 0..count {
        tasks.spawn(async move { speed.compute(each) });
    }
    tasks.join_all().await.len()
}

async fn compute(State(speed): State<Speed>) -> &'static str {
    speed.compute(Mix::Compute.cost());
    "1"
}

async fn sleep() -> &'static str {
    thread::sleep(Mix::Sleep.cost());
    "1"
}

async fn text(State(speed): State<Speed>) -> Body {
    let chunks = speed.text(Mix::Gzip.cost()).map(Ok::<_, Infallible>);
    Body::from_stream(into_stream(produce(chunks)))
}

/// tonic's server, called as its generated code calls it.
async fn messages(State(speed): State<Speed>, request: Request) -> impl IntoResponse {
    let message = move |index: u32| {
        speed.compute(Mix::Stream.part());
        Ok::<_, Status>(index.to_string())
    };
    let method = service_fn(move |_: tonic::Request<String>| async move {
        let messages = produce((0..Mix::Stream.parts()).map(message));
        Ok::<_, Status>(tonic::Response::new(into_stream(messages)))
    });
    let mut grpc = tonic::server::Grpc::new(Text);
    grpc.server_streaming(method, request).await
}

/// Spawns a task that feeds a channel.
fn produce<T: Send + 'static>(
    items: impl Iterator<Item = T> + Send + 'static,
) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel(ROOM);
    tokio::spawn(async move {
        for item in items {
            if sender.send(item).await.is_err() {
                break;
            }
        }
    });
    receiver
}

fn into_stream<T>(mut receiver: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |context| receiver.poll_recv(context))
}
