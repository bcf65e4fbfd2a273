//! A JSON API on axum, with a streaming route. Ctrl-C stops it once the requests in flight are done.
//!
//! ```text
//! cargo run -p filch-hyper --example service
//! curl 127.0.0.1:3000/feed &
//! curl 127.0.0.1:3000/notes --json '{"text": "buy milk"}'
//! curl 127.0.0.1:3000/notes/0 --http2-prior-knowledge
//! ```

use std::time::Duration;

use anyhow::Context;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use axum::{Json, Router};
use clap::Parser;
use filch::net::TcpListener;
use filch::signal;
use filch::sync::watch;
use futures::{Stream, stream};
use serde::{Deserialize, Serialize};

/// How long shutdown waits for the requests in flight.
const GRACE: Duration = Duration::from_secs(30);

/// Keeps notes in memory, and serves them over HTTP/1 and HTTP/2.
#[derive(Parser)]
struct Args {
    /// The address to listen on. Port 0 takes any free port.
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: String,
}

#[derive(Default)]
struct Board {
    notes: Vec<Note>,
    /// Ends the feeds, which shutdown would otherwise wait for.
    closing: bool,
}

type SharedBoard = watch::Sender<Board>;

#[derive(Clone, Serialize)]
struct Note {
    id: usize,
    text: String,
}

#[derive(Deserialize)]
struct Draft {
    text: String,
}

#[filch::main]
async fn main() -> anyhow::Result<()> {
    let Args { listen } = Args::parse();
    let listener = TcpListener::bind(&listen)
        .await
        .with_context(|| format!("cannot listen on {listen}"))?;
    println!("listening on {}", listener.local_addr()?);

    let board = SharedBoard::default();
    let app = Router::new()
        .route("/notes", get(list).post(add))
        .route("/notes/{id}", get(show))
        .route("/feed", get(feed))
        .with_state(board.clone());
    filch_hyper::serve(listener, app)
        .with_graceful_shutdown(async move {
            signal::ctrl_c().await.expect("cannot listen for Ctrl-C");
            board.send_modify(|board| board.closing = true);
        })
        .shutdown_timeout(GRACE)
        .await?;
    Ok(())
}

async fn list(State(board): State<SharedBoard>) -> Json<Vec<Note>> {
    Json(board.borrow().notes.clone())
}

async fn show(
    State(board): State<SharedBoard>,
    Path(id): Path<usize>,
) -> Result<Json<Note>, StatusCode> {
    let note = board.borrow().notes.get(id).cloned();
    note.map(Json).ok_or(StatusCode::NOT_FOUND)
}

async fn add(
    State(board): State<SharedBoard>,
    Json(Draft { text }): Json<Draft>,
) -> (StatusCode, Json<Note>) {
    let mut note = Note { id: 0, text };
    board.send_modify(|board| {
        note.id = board.notes.len();
        board.notes.push(note.clone());
    });
    (StatusCode::CREATED, Json(note))
}

/// Every note as a server-sent event: those there are, then each new one.
async fn feed(
    State(board): State<SharedBoard>,
) -> Sse<impl Stream<Item = Result<Event, axum::Error>>> {
    let events = stream::unfold((board.subscribe(), 0), |(mut board, next)| async move {
        let has_news = |board: &Board| board.closing || next < board.notes.len();
        let event =
            Event::default().json_data(board.wait_for(has_news).await.ok()?.notes.get(next)?);
        Some((event, (board, next + 1)))
    });
    Sse::new(events)
}
