//! HTTP servers and clients on [filch], by way of [hyper].
//!
//! [`serve`](serve()) takes the place of `axum::serve` and runs any tower service. [`client`](client()) makes requests.
//!
//! ```
//! use axum::{Router, routing::get};
//! use filch::net::TcpListener;
//! use http_body_util::BodyExt;
//!
//! #[filch::main]
//! async fn main() -> anyhow::Result<()> {
//!     let app = Router::new().route("/", get(async || "hello"));
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let url = format!("http://{}/", listener.local_addr()?);
//!     filch::spawn(async { filch_hyper::serve(listener, app).await });
//!
//!     let response = filch_hyper::client::<String>().get(url.parse()?).await?;
//!     assert_eq!(response.collect().await?.to_bytes(), "hello");
//!     Ok(())
//! }
//! ```
//!
//! For settings that those two do not offer, give [`Executor`], [`Timer`] and [`Connector`] to the
//! builders of hyper or hyper-util.

mod application;
mod client;
mod connection;
mod executor;
mod latch;
mod linger;
mod link;
mod listener;
mod serve;
mod timer;
mod upgrade;
mod watchdog;

pub use client::{Connector, client};
pub use executor::Executor;
pub use listener::Listener;
pub use serve::{Serve, serve};
pub use timer::Timer;
pub use upgrade::downcast;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type BoxFuture<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;
