//! The server: its settings and its accept loop.

use std::future::{pending, poll_fn};
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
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
        client_timeout: Duration::from_secs(30),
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
    client_timeout: Duration,
    shutdown_timeout: Duration,
    shape: PhantomData<fn() -> Shape>,
}

impl<L: Listener, A, Shape> Serve<L, A, Shape> {
    /// Shuts down when `signal` ends: closes the listener and the idle connections, and waits for
    /// the requests in flight. A request that had reached this machine by then counts as in flight,
    /// even if its connection was still in the listener's queue.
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

    /// Sets how long a client may keep the server waiting without progress: 30 seconds by default,
    /// and for ever with `Duration::MAX`.
    ///
    /// | The server waits for | The client has this long |
    /// |---|---|
    /// | the [handshake](Listener::Handshake) | in all |
    /// | the head of an HTTP/1 request | in all, from when the previous response has left |
    /// | more of an HTTP/1 body | since a byte last moved, either way. Reading the body then fails |
    /// | room to write | since a byte last moved, either way |
    /// | a sign of life on HTTP/2 | before it is pinged, and as long again to answer |
    ///
    /// So slow handlers, idle event streams, upgraded connections and HTTP/2 clients that answer
    /// pings are never cut, and nor is a slow reader. The server sees such a reader's progress only
    /// when TCP's window opens again, which on loopback takes 64 KiB or more: see also
    /// [`Listener::undelivered`].
    ///
    /// Before closing a connection whose client may still be sending, as after a refused upload,
    /// the server discards input so that the response gets through. It does so for this long too,
    /// but for 5 seconds at least and 30 at most, and stops when the client falls silent.
    pub fn client_timeout(mut self, timeout: Duration) -> Self {
        self.client_timeout = timeout;
        self
    }

    /// Another name for [`client_timeout`](Self::client_timeout).
    pub fn header_read_timeout(self, timeout: Duration) -> Self {
        self.client_timeout(timeout)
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
            let connections = Connections::new(self.client_timeout);
            let accepted = {
                let took_one = AtomicBool::new(false);
                let mut accepting =
                    pin!(accept_all(self.listener, self.app, &connections, &took_one));
                let failed = poll_fn(|cx| match self.signal.as_mut().poll(cx) {
                    Poll::Ready(()) => Poll::Ready(None),
                    Poll::Pending => accepting.as_mut().poll(cx).map(Some),
                });
                match failed.await {
                    Some(outcome) => outcome,
                    None => {
                        accept_queued(accepting, &took_one).await;
                        Ok(())
                    }
                }
            };
            accepted.and(connections.shut_down(self.shutdown_timeout).await)
        })
    }
}

impl<L: fmt::Debug, A, Shape> fmt::Debug for Serve<L, A, Shape> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve")
            .field("listener", &self.listener)
            .field("client_timeout", &self.client_timeout)
            .field("shutdown_timeout", &self.shutdown_timeout)
            .finish_non_exhaustive()
    }
}

/// Ends only if the listener fails for good.
async fn accept_all<L: Listener, Shape>(
    mut listener: L,
    mut app: impl Application<L::Addr, Shape>,
    connections: &Connections,
    took_one: &AtomicBool,
) -> io::Result<()> {
    loop {
        let Ok(()) = poll_fn(|cx| app.poll_ready_to_make(cx)).await;
        let (handshake, peer) = accept_patiently(&mut listener).await?;
        connections.spawn::<L, _>(handshake, app.make_handler(&peer), peer);
        // Ordering: only this task uses the flag.
        took_one.store(true, Relaxed);
        // A listener that is not one of filch's may be always ready and never charge the budget.
        filch::task::coop::consume_budget().await;
    }
}

/// Goes on accepting until the listener's queue is empty, since closing it would reset the clients
/// there. The wait also lets the runtime hear of requests that have arrived on idle connections.
async fn accept_queued(
    mut accepting: Pin<&mut impl Future<Output = io::Result<()>>>,
    took_one: &AtomicBool,
) {
    const ROUND: Duration = Duration::from_millis(2);
    /// New clients cannot put the shutdown off for more rounds than this.
    const MOST_ROUNDS: u32 = 50;
    for _ in 0..MOST_ROUNDS {
        took_one.store(false, Relaxed);
        // An error only says that nothing more will come.
        let ended = filch::time::timeout(ROUND, accepting.as_mut()).await;
        if ended.is_ok() || !took_one.load(Relaxed) {
            break;
        }
    }
}
