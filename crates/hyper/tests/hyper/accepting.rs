//! Listeners that fail, and handshakes that are slow.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use filch::io::{DuplexStream, duplex};
use filch::sync::mpsc;
use filch_hyper::{Listener, serve};
use futures::FutureExt;
use futures::future::{BoxFuture, pending, ready};

use crate::support::{GET, closed, exchange, hello, run, start};

type Handshake = BoxFuture<'static, io::Result<DuplexStream>>;

/// Accepts whatever its [`Script`] is given.
pub(crate) struct Scripted(mpsc::UnboundedReceiver<io::Result<Handshake>>);

pub(crate) struct Script(mpsc::UnboundedSender<io::Result<Handshake>>);

impl Listener for Scripted {
    type Io = DuplexStream;
    type Addr = ();
    type Handshake = Handshake;

    async fn accept(&mut self) -> io::Result<(Handshake, ())> {
        Ok((self.0.recv().await.unwrap()?, ()))
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Script {
    pub(crate) fn new() -> (Script, Scripted) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Script(sender), Scripted(receiver))
    }

    fn fail(&self, error: impl Into<io::Error>) {
        self.0.send(Err(error.into())).unwrap();
    }

    pub(crate) fn connect(
        &self,
        handshake: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> DuplexStream {
        let (ours, theirs) = duplex(1024);
        let handshake = handshake.map(|outcome| outcome.map(|()| theirs));
        self.0.send(Ok(handshake.boxed())).unwrap();
        ours
    }

    async fn assert_served(&self) {
        let response = exchange(&mut self.connect(ready(Ok(()))), GET, "hello").await;
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    }
}

#[test]
fn a_slow_or_failed_handshake_holds_up_neither_others_nor_shutdown() {
    run(async {
        let (script, listener) = Script::new();
        let (stop, stopped) = filch::sync::oneshot::channel::<()>();
        let server = start(serve(listener, hello()).with_graceful_shutdown(stopped.map(drop)));
        let slow = script.connect(pending());
        closed(script.connect(ready(Err(ErrorKind::InvalidData.into())))).await;
        script.assert_served().await;
        drop(stop);
        server.await.unwrap().unwrap();
        closed(slow).await;
        assert!(script.0.is_closed(), "the listener is still open");
    });
}

#[test]
fn a_handshake_that_never_ends_is_cut_off() {
    run(async {
        let (script, listener) = Script::new();
        start(serve(listener, hello()).header_read_timeout(Duration::from_millis(20)));
        closed(script.connect(pending())).await;
    });
}

#[test]
fn accepting_backs_off_and_resumes() {
    const TOO_MANY_OPEN_FILES: i32 = 24;
    run(async {
        let (script, listener) = Script::new();
        let began = Instant::now();
        start(serve(listener, hello()));
        // With a pause after each of these, the test would not end.
        (0..100).for_each(|_| script.fail(ErrorKind::ConnectionAborted));
        (0..5).for_each(|_| script.fail(io::Error::from_raw_os_error(TOO_MANY_OPEN_FILES)));
        script.assert_served().await;
        assert!(began.elapsed() >= Duration::from_millis(5 + 10 + 20 + 40 + 80));
    });
}

#[test]
fn a_lasting_error_ends_the_server() {
    run(async {
        let (script, listener) = Script::new();
        script.fail(io::Error::other("gone for good"));
        let error = serve(listener, hello()).await.unwrap_err();
        assert_eq!(error.to_string(), "gone for good");
    });
}
