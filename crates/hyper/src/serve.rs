//! The server: its settings and its accept loop.

use std::future::{pending, poll_fn};
use std::marker::PhantomData;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io};

use crate::application::Application;
use crate::connection::Connections;
use crate::listener::accept_patiently;
use crate::{BoxFuture, Listener};

/// Serves HTTP/1 and HTTP/2, with upgrades, once awaited. It takes the place of `axum::serve`.
///
/// `app` is one of these; `Shape` tells which, and is inferred:
///
/// - a `Clone` tower service from `Request<Incoming>` to a `Response`, such as an axum `Router`;
/// - a service that makes one of those from each peer's address and cannot fail, such as axum's
///   `into_make_service()`, `into_make_service_with_connect_info::<SocketAddr>()` or tower's
///   `Shared`. Nothing is accepted while it is not ready.
///
/// Each connection gets a task. Each request carries the peer's address as an extension, which for
/// TCP an axum handler takes as `Extension<SocketAddr>`. Errors of single connections and of
/// accepting go to `tracing`.
///
/// A `Router` that has not been through `with_state` or `into_make_service` builds the route anew
/// for each request, so call one of them on a busy server.
///
/// # Examples
///
/// ```
/// use std::net::SocketAddr;
///
/// use axum::{Extension, Router, routing::get};
/// use filch::{net::TcpListener, time};
///
/// async fn greet(Extension(peer): Extension<SocketAddr>) -> String {
///     format!("hello, {peer}")
/// }
///
/// #[filch::main]
/// async fn main() -> std::io::Result<()> {
///     let listener = TcpListener::bind("127.0.0.1:0").await?;
///     filch_hyper::serve(listener, Router::new().route("/", get(greet)))
///         .with_graceful_shutdown(time::sleep(time::Duration::from_millis(10)))
///         .shutdown_timeout(time::Duration::from_secs(5))
///         .await
/// }
/// ```
pub fn serve<L, A, Shape>(listener: L, app: A) -> Serve<L, A, Shape>
where
    L: Listener,
    A: Application<L::Addr, Shape>,
{
    Serve {
        listener,
        app,
        signal: Box::pin(pending()),
        header_read_timeout: Duration::from_secs(30),
        shutdown_timeout: Duration::MAX,
        shape: PhantomData,
    }
}

/// A server that has yet to start. Made by [`serve`](serve()).
///
/// Awaiting it runs it until it has shut down, on the [signal](Self::with_graceful_shutdown) or on
/// a [lasting error](Listener::accept) of the listener, which it returns. Dropping the future
/// closes the listener and loses no request in flight: those finish in the background.
#[must_use = "a server does nothing unless you `.await` it"]
pub struct Serve<L, A, Shape> {
    listener: L,
    app: A,
    signal: BoxFuture<()>,
    header_read_timeout: Duration,
    shutdown_timeout: Duration,
    shape: PhantomData<fn() -> Shape>,
}

impl<L: Listener, A, Shape> Serve<L, A, Shape> {
    /// Shuts down when `signal` ends: closes the listener and the idle connections, and waits for
    /// the requests in flight.
    ///
    /// An upgraded HTTP/1 connection, such as a WebSocket, belongs to its handler. Shutdown neither
    /// waits for it nor closes it.
    pub fn with_graceful_shutdown<F>(mut self, signal: F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.signal = Box::pin(signal);
        self
    }

    /// Limits how long shutdown waits; by default nothing does. Connections that are still open
    /// then are cut, their handlers are dropped, and the server returns `TimedOut`.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.shutdown_timeout = timeout;
        self
    }

    /// Sets how long a client may keep the server waiting: 30 seconds by default, and for ever with
    /// `Duration::MAX`.
    ///
    /// It has this long for the [handshake](Listener::Handshake), and then for the head of each
    /// HTTP/1 request, counted from the previous response. An HTTP/2 client is pinged after this
    /// much silence, and has as long again to answer.
    pub fn header_read_timeout(mut self, timeout: Duration) -> Self {
        self.header_read_timeout = timeout;
        self
    }

    /// The listener's address.
    pub fn local_addr(&self) -> io::Result<L::Addr> {
        self.listener.local_addr()
    }
}

impl<L, A, Shape> IntoFuture for Serve<L, A, Shape>
where
    L: Listener,
    A: Application<L::Addr, Shape>,
    Shape: 'static,
{
    type Output = io::Result<()>;
    type IntoFuture = BoxFuture<io::Result<()>>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            let connections = Connections::new(self.header_read_timeout);
            let accepted = {
                let mut accepting = pin!(accept_all(self.listener, self.app, &connections));
                poll_fn(|cx| match self.signal.as_mut().poll(cx) {
                    Poll::Ready(()) => Poll::Ready(Ok(())),
                    Poll::Pending => accepting.as_mut().poll(cx),
                })
                .await
            };
            accepted.and(connections.shut_down(self.shutdown_timeout).await)
        })
    }
}

impl<L: fmt::Debug, A, Shape> fmt::Debug for Serve<L, A, Shape> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve")
            .field("listener", &self.listener)
            .field("header_read_timeout", &self.header_read_timeout)
            .field("shutdown_timeout", &self.shutdown_timeout)
            .finish_non_exhaustive()
    }
}

/// Ends only if the listener fails for good.
async fn accept_all<L: Listener, Shape>(
    mut listener: L,
    mut app: impl Application<L::Addr, Shape>,
    connections: &Connections,
) -> io::Result<()> {
    loop {
        let Ok(()) = poll_fn(|cx| app.poll_ready_to_make(cx)).await;
        let (handshake, peer) = accept_patiently(&mut listener).await?;
        connections.spawn(handshake, app.make_handler(&peer), peer);
        // A listener that is not one of filch's may be always ready and never charge the budget.
        filch::task::coop::consume_budget().await;
    }
}
