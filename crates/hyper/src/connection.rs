//! The tasks of a server's connections, from the handshake to the end of shutdown.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use filch::io::{AsyncRead, AsyncWrite};
use filch::sync::watch;
use filch::time::{sleep, timeout};
use hyper::Request;
use hyper::body::{Body, Incoming};
use hyper::service::{Service, service_fn};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;

use crate::application::Handler;
use crate::latch::Latch;
use crate::linger::linger;
use crate::link::Link;
use crate::watchdog::{PatientTimer, Watchdog};
use crate::{BoxError, Executor, IoAdapter, Listener};

/// hyper panics if a time-out overflows the clock, so a longer one is cut to these 30 years.
const NEVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// All the connections of one server. Dropping this asks them to finish.
pub(crate) struct Connections {
    shared: Arc<Shared>,
    /// Each connection holds a receiver, so that they can be counted and waited for.
    open: watch::Sender<()>,
}

struct Shared {
    client_timeout: Duration,
    /// Finish the requests in flight, and take no more.
    finish: Latch,
    /// Close now.
    close: Latch,
}

impl Connections {
    pub(crate) fn new(client_timeout: Duration) -> Connections {
        Connections {
            shared: Arc::new(Shared {
                client_timeout: client_timeout.min(NEVER),
                finish: Latch::default(),
                close: Latch::default(),
            }),
            open: watch::Sender::new(()),
        }
    }

    pub(crate) fn spawn<L: Listener, H: Handler>(
        &self,
        handshake: L::Handshake,
        making: impl Future<Output = Result<H, Infallible>> + Send + 'static,
        peer: L::Addr,
    ) {
        let (shared, open) = (self.shared.clone(), self.open.subscribe());
        filch::spawn(async move {
            let _open = open;
            let connection = pin!(shared.serve::<L, H>(handshake, making, peer));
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
    async fn serve<L: Listener, H: Handler>(
        &self,
        handshake: L::Handshake,
        making: impl Future<Output = Result<H, Infallible>>,
        peer: L::Addr,
    ) -> Result<(), BoxError> {
        let io = {
            let handshake = pin!(timeout(self.client_timeout, handshake));
            match self.finish.interrupts(handshake).await {
                Some(outcome) => outcome??,
                None => return Ok(()),
            }
        };
        let Ok(handler) = making.await;
        let link = Link::new(io, L::undelivered);
        let outcome = self.exchange(&link, handler, peer).await;

        // After any other error the client is gone, has stopped, or has a broken response anyway.
        let error = outcome.as_ref().err();
        let error = error.and_then(|error| error.downcast_ref::<hyper::Error>());
        let was_refused = error.is_some_and(hyper::Error::is_parse);
        if (outcome.is_ok() || was_refused)
            && let Some(link) = link.into_state()
        {
            linger(link, self.client_timeout, was_refused).await;
        }
        outcome
    }

    /// Serves requests until hyper is done with the stream.
    async fn exchange<Io: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        link: &Link<Io>,
        handler: impl Handler,
        peer: impl Clone + Send + Sync + 'static,
    ) -> Result<(), BoxError> {
        let limit = self.client_timeout;
        let timer = || PatientTimer {
            link: link.clone(),
            limit,
        };
        let mut http = auto::Builder::new(Executor);
        // The watchdog notices a client that leaves, in hyper's place.
        http.http1()
            .timer(timer())
            .header_read_timeout(limit)
            .half_close(true);
        // WebSockets over HTTP/2 need the extended CONNECT.
        http.http2()
            .timer(timer())
            .keep_alive_interval(limit)
            .keep_alive_timeout(limit)
            .enable_connect_protocol();

        let (handler, seen) = (TowerToHyperService::new(handler), link.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            seen.lock().may_be_in_body = !request.body().is_end_stream();
            request.extensions_mut().insert(peer.clone());
            handler.call(request)
        });

        let io = IoAdapter::new(link.clone());
        let mut connection = pin!(http.serve_connection_with_upgrades(io, service));
        let alarm = pin!(sleep(limit));
        let mut watchdog = Watchdog::new(link, limit, alarm);
        {
            let serving = pin!(poll_fn(|cx| watchdog.poll(cx, connection.as_mut())));
            if let Some(outcome) = self.finish.interrupts(serving).await {
                return outcome;
            }
        }
        connection.as_mut().graceful_shutdown();
        poll_fn(|cx| watchdog.poll(cx, connection.as_mut())).await
    }
}
