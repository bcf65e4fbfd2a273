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
//! For settings that those two do not offer, give [`Executor`], [`Timer`], [`Connector`] and
//! [`IoAdapter`] to the builders of hyper or hyper-util.
//!
//! Plain HTTP works with or without the patch that puts filch in Tokio's place. What calls Tokio's
//! runtime or asks for its IO traits needs that patch: tokio-rustls, hyper-rustls, and axum's
//! WebSockets and `Sse::keep_alive`, for example.
//!
//! # Compared with `axum::serve`
//!
//! | | `axum::serve` | `filch_hyper::serve` |
//! |---|---|---|
//! | Protocols | by cargo feature | HTTP/1 and HTTP/2, with upgrades |
//! | A client that stops sending or reading | is kept | is cut off after 30 s without progress, also between HTTP/1 requests; an HTTP/2 client is pinged first. Slow readers, slow handlers and idle event streams stay. Set [`client_timeout`](Serve::client_timeout) |
//! | An upload that is refused | is reset, and the client may never see the answer | is drained for a bounded time before closing |
//! | Graceful shutdown | resets queued connections, and waits without limit | answers the requests that have arrived. Waits for them without limit, unless you set [`shutdown_timeout`](Serve::shutdown_timeout); past that it cuts the connections and returns `TimedOut` |
//! | The peer's address | `ConnectInfo` | that, or `Extension<SocketAddr>` with no set-up. Your own `Connected` type is made from the address, not from an `IncomingStream` |
//! | `TCP_NODELAY` | off | on. For other socket options, implement `Listener`; there is no `tap_io` |
//! | TLS | a `Listener` that shakes hands inside `accept` | a [`Listener`] that returns the handshake, which runs in the connection's task. `tests/interop/tests/interop/tls.rs` in filch's repository has one |
//! | The stream of an upgraded connection | hyper-util's `downcast` | [`downcast`] |
//! | A failed accept | tries again after 1 s | tries again after a pause that grows from 5 ms to 1 s; ends with the error if it is a lasting one, such as a socket that is not listening |
//! | A `Router` without state | is prepared once for each connection | builds the route for each request; pass `app.into_make_service()` to have it done once |
//! | Middleware around the `Router` that takes only axum's `Body` | is accepted | needs `Router::new().fallback_service(wrapped)` |

mod adapter;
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

pub use adapter::IoAdapter;
pub use client::{Connector, client};
pub use executor::Executor;
pub use listener::Listener;
pub use serve::{Serve, serve};
pub use timer::Timer;
pub use upgrade::downcast;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type BoxFuture<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;
