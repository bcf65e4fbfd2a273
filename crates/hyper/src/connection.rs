//! The tasks of a server's connections, from the handshake to the end of shutdown.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use filch::io::{AsyncRead, AsyncWrite};
use filch::sync::watch;
use filch::time::timeout;
use hyper::Request;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;

use crate::application::Handler;
use crate::latch::Latch;
use crate::{BoxError, Executor, Timer};

/// hyper panics if a time-out overflows the clock, so one of 30 years or more counts as none.
const NEVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// All the connections of one server. Dropping this asks them to finish.
pub(crate) struct Connections {
    shared: Arc<Shared>,
    /// Each connection holds a receiver, so that they can be counted and waited for.
    open: watch::Sender<()>,
}

struct Shared {
    http: auto::Builder<Executor>,
    handshake_timeout: Duration,
    /// Finish the requests in flight, and take no more.
    finish: Latch,
    /// Close now.
    close: Latch,
}

impl Connections {
    pub(crate) fn new(header_read_timeout: Duration) -> Connections {
        let limit = Some(header_read_timeout).filter(|limit| *limit < NEVER);
        let mut http = auto::Builder::new(Executor);
        http.http1().timer(Timer).header_read_timeout(limit);
        // WebSockets over HTTP/2 need the extended CONNECT.
        http.http2()
            .timer(Timer)
            .keep_alive_interval(limit)
            .keep_alive_timeout(limit.unwrap_or(NEVER))
            .enable_connect_protocol();
        Connections {
            shared: Arc::new(Shared {
                http,
                handshake_timeout: header_read_timeout,
                finish: Latch::default(),
                close: Latch::default(),
            }),
            open: watch::Sender::new(()),
        }
    }

    pub(crate) fn spawn<Io: AsyncRead + AsyncWrite + Unpin + Send + 'static, H: Handler>(
        &self,
        handshake: impl Future<Output = io::Result<Io>> + Send + 'static,
        making: impl Future<Output = Result<H, Infallible>> + Send + 'static,
        peer: impl Clone + Send + Sync + 'static,
    ) {
        let (shared, open) = (self.shared.clone(), self.open.subscribe());
        filch::spawn(async move {
            let _open = open;
            let connection = pin!(shared.serve(handshake, making, peer));
            if let Some(Err(error)) = shared.close.interrupts(connection).await {
                tracing::debug!("a connection failed: {error}");
            }
        });
    }

    /// Waits for the requests in flight, but after `patience` closes their connections.
    pub(crate) async fn shut_down(self, patience: Duration) -> io::Result<()> {
        self.shared.finish.raise();
        _ = timeout(patience, self.open.closed()).await;
        let busy = self.open.receiver_count();
        if busy == 0 {
            return Ok(());
        }
        // Not waited for: a handler that blocks its thread would stretch the deadline.
        self.shared.close.raise();
        let cause = format!("{busy} connection(s) still open {patience:?} into shutdown were cut");
        Err(io::Error::new(io::ErrorKind::TimedOut, cause))
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.shared.finish.raise();
    }
}

impl Shared {
    async fn serve<Io: AsyncRead + AsyncWrite + Unpin + Send + 'static, H: Handler>(
        &self,
        handshake: impl Future<Output = io::Result<Io>>,
        making: impl Future<Output = Result<H, Infallible>>,
        peer: impl Clone + Send + Sync + 'static,
    ) -> Result<(), BoxError> {
        let io = {
            let handshake = pin!(timeout(self.handshake_timeout, handshake));
            match self.finish.interrupts(handshake).await {
                Some(outcome) => outcome??,
                None => return Ok(()),
            }
        };
        let Ok(handler) = making.await;
        let handler = TowerToHyperService::new(handler);
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(peer.clone());
            handler.call(request)
        });

        let io = TokioIo::new(io);
        let mut connection = pin!(self.http.serve_connection_with_upgrades(io, service));
        if let Some(outcome) = self.finish.interrupts(connection.as_mut()).await {
            return outcome;
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    }
}
