//! A connection's stream, shared between hyper and those who watch the client's progress.
//!
//! hyper reads and writes through a [`Link`], which notes when bytes last moved and what hyper is
//! waiting for. Until an upgrade all users are in the connection's task, so the lock is not contended.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use filch::io::{AsyncRead, AsyncWrite, ReadBuf};
use filch::time::Instant;

/// What an HTTP/2 client sends first.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const IN_USE: &str = "the stream is taken only once hyper is done with it";

pub(crate) struct Link<Io>(Arc<Mutex<State<Io>>>);

pub(crate) struct State<Io> {
    /// `None` once the handler of an upgrade has taken it.
    io: Option<Io>,
    /// [`Listener::undelivered`](crate::Listener::undelivered).
    undelivered: fn(&Io) -> Option<usize>,
    /// Its last answer, or 0 if there has been a write since.
    queued: usize,
    pub(crate) last_input: Instant,
    pub(crate) last_output: Instant,
    /// Whether hyper, in its latest poll, was left waiting to read, and to write.
    pub(crate) awaits_input: bool,
    pub(crate) awaits_room: bool,
    /// Fails hyper's next read that would wait.
    pub(crate) input_timed_out: bool,
    /// The latest request has a body, and hyper has not gone on to wait for the next head.
    pub(crate) may_be_in_body: bool,
    /// What is still to come of [`PREFACE`]. `None` once the client has sent something else.
    preface: Option<&'static [u8]>,
    /// [`poll_hang_up`](Self::poll_hang_up) has met input, and hyper has not read since.
    pub(crate) has_unread_input: bool,
    /// The byte that it read to find that out. hyper's next read begins with it.
    pub(crate) read_ahead: Option<u8>,
}

impl<Io> Link<Io> {
    pub(crate) fn new(io: Io, undelivered: fn(&Io) -> Option<usize>) -> Link<Io> {
        let now = Instant::now();
        Link(Arc::new(Mutex::new(State {
            io: Some(io),
            undelivered,
            queued: 0,
            last_input: now,
            last_output: now,
            awaits_input: false,
            awaits_room: false,
            input_timed_out: false,
            may_be_in_body: false,
            preface: Some(PREFACE),
            has_unread_input: false,
            read_ahead: None,
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State<Io>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The stream, unless an upgrade has given it to a handler.
    pub(crate) fn into_state(self) -> Option<State<Io>> {
        let state = Arc::into_inner(self.0)?.into_inner().ok();
        state.filter(|state| state.io.is_some())
    }
}

impl<Io> Clone for Link<Io> {
    fn clone(&self) -> Link<Io> {
        Link(self.0.clone())
    }
}

impl<Io> State<Io> {
    pub(crate) fn io(&mut self) -> &mut Io {
        self.io.as_mut().expect(IN_USE)
    }

    pub(crate) fn surrender(&mut self) -> Io {
        self.io.take().expect(IN_USE)
    }

    pub(crate) fn is_http2(&self) -> bool {
        self.preface.is_some_and(<[u8]>::is_empty)
    }

    /// Asks the OS how much it still holds for the client, and counts a change as output.
    ///
    /// Writes alone would not show a slow reader's progress: the OS takes megabytes at once, and
    /// then nothing until a good part of them has gone. The first look after a write has nothing
    /// to compare with, so it gives the client the benefit of the doubt.
    pub(crate) fn check_delivery(&mut self) -> usize {
        let queued = (self.undelivered)(self.io()).unwrap_or(0);
        if std::mem::replace(&mut self.queued, queued) != queued {
            self.last_output = Instant::now();
        }
        queued
    }

    fn received(&mut self, bytes: &[u8]) {
        self.last_input = Instant::now();
        self.input_timed_out = false;
        self.preface = (self.preface)
            .and_then(|rest| rest.strip_prefix(&bytes[..bytes.len().min(rest.len())]));
    }
}

impl<Io: AsyncRead + Unpin> State<Io> {
    fn read(&mut self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let outcome = match self.read_ahead.take_if(|_| buf.remaining() > 0) {
            Some(byte) => {
                buf.put_slice(&[byte]);
                // An error that comes with the rest would lose the byte. It ends the stream anyway.
                match buf.remaining() {
                    0 => Poll::Ready(Ok(())),
                    _ => match Pin::new(self.io()).poll_read(cx, buf) {
                        Poll::Pending => Poll::Ready(Ok(())),
                        outcome => outcome,
                    },
                }
            }
            None => Pin::new(self.io()).poll_read(cx, buf),
        };
        self.awaits_input = outcome.is_pending();
        if buf.filled().len() > before {
            self.has_unread_input = false;
            self.received(&buf.filled()[before..]);
        } else if self.awaits_input && self.input_timed_out {
            self.awaits_input = false;
            let cause = "the client has stopped sending";
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause)));
        }
        outcome
    }
}

impl<Io: Unpin> State<Io> {
    fn write(
        &mut self,
        write: impl FnOnce(Pin<&mut Io>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let outcome = write(Pin::new(self.io()));
        self.awaits_room = outcome.is_pending();
        if let Poll::Ready(Ok(1..)) = outcome {
            self.last_output = Instant::now();
            self.queued = 0;
        }
        outcome
    }

    fn flush<T>(&mut self, flush: impl FnOnce(Pin<&mut Io>) -> Poll<T>) -> Poll<T> {
        let outcome = flush(Pin::new(self.io()));
        self.awaits_room |= outcome.is_pending();
        outcome
    }
}

impl<Io: AsyncRead + Unpin> State<Io> {
    /// Ready if the client has ended its stream or is gone. For use while hyper does not read.
    pub(crate) fn poll_hang_up(&mut self, cx: &mut Context<'_>) -> Poll<io::Error> {
        if !self.has_unread_input {
            match ready!(self.poll_read_ahead(cx)) {
                Ok(true) => self.has_unread_input = true,
                Ok(false) => {
                    let cause = "the client closed the connection before its response was complete";
                    return Poll::Ready(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
                }
                Err(error) => return Poll::Ready(error),
            }
        }
        Poll::Pending
    }

    fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let mut byte = [0];
        let mut buf = ReadBuf::new(&mut byte);
        ready!(Pin::new(self.io()).poll_read(cx, &mut buf))?;
        self.read_ahead = buf.filled().first().copied();
        Poll::Ready(Ok(self.read_ahead.is_some()))
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for Link<Io> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.lock().read(cx, buf)
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for Link<Io> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.lock().write(|io| io.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.lock().write(|io| io.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.lock().io().is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.lock().flush(|io| io.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.lock().flush(|io| io.poll_shutdown(cx))
    }
}
