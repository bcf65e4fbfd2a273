//! Pipes in memory.
//!
//! A pipe's bytes and wakers are under one lock, so a side that finds that it must wait has left its
//! waker before the other side can change anything. Wakers are cloned, woken and dropped outside
//! that lock, since they may use the pipe.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};

use filch_core::budget;

use crate::traits::forward;
use crate::{AsyncRead, AsyncWrite, ReadBuf, ReadHalf, WriteHalf, split};

/// Makes two streams in memory that are connected like a pair of sockets: each reads what the other
/// writes.
///
/// A write waits while `max_buf_size` bytes in its direction are unread. A small size is a good way to
/// test that code copes with short reads and writes.
///
/// # Panics
///
/// If `max_buf_size` is zero.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # filch::block_on(async {
/// let (mut client, mut server) = io::duplex(1);
/// filch::spawn(async move {
///     let number = server.read_u32().await?;
///     server.write_u32(number * 2).await
/// });
///
/// client.write_u32(2100).await?;
/// assert_eq!(client.read_u32().await?, 4200);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[track_caller]
pub fn duplex(max_buf_size: usize) -> (DuplexStream, DuplexStream) {
    let pipes = Arc::new([Pipe::new(max_buf_size), Pipe::new(max_buf_size)]);
    let near = DuplexStream {
        pipes: pipes.clone(),
        end: 0,
    };
    (near, DuplexStream { pipes, end: 1 })
}

/// The two ends of a [`SimplexStream`].
///
/// # Panics
///
/// If `max_buf_size` is zero.
#[deprecated(
    note = "dropping one half does not close the pipe; use `tokio_util::io::simplex::new`"
)]
#[track_caller]
pub fn simplex(max_buf_size: usize) -> (ReadHalf<SimplexStream>, WriteHalf<SimplexStream>) {
    split(SimplexStream::new_unsplit(max_buf_size))
}

/// One of the streams of [`duplex`].
///
/// Once it is dropped, the other reads what is left and then the end, and its writes fail with
/// `BrokenPipe`.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt, AsyncWriteExt, ErrorKind};
///
/// # filch::block_on(async {
/// let (mut near, mut far) = io::duplex(64);
/// far.write_all(b"bye").await?;
/// drop(far);
///
/// assert_eq!(near.read_to_end(&mut Vec::new()).await?, 3);
/// assert_eq!(near.write(b"wait").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct DuplexStream {
    pipes: Arc<[Pipe; 2]>,
    /// The index of the pipe that this end reads.
    end: usize,
}

impl DuplexStream {
    fn incoming(&self) -> &Pipe {
        &self.pipes[self.end]
    }

    fn outgoing(&self) -> &Pipe {
        &self.pipes[1 - self.end]
    }
}

impl AsyncRead for DuplexStream {
    forward!(AsyncRead, |this| this.incoming());
}

impl AsyncWrite for DuplexStream {
    forward!(AsyncWrite, |this| this.outgoing(), |this| this.outgoing());
}

impl Drop for DuplexStream {
    fn drop(&mut self) {
        // Both are closed before a waker can panic.
        let wakers = [self.outgoing().close(), self.incoming().close()];
        wakers.into_iter().flatten().flatten().for_each(Waker::wake);
    }
}

/// A one-way pipe in memory: reading from it gives what was written to it.
///
/// Only a shutdown closes it: if it is [`split`], dropping one half does not tell the other.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt, AsyncWriteExt, SimplexStream};
///
/// # filch::block_on(async {
/// let (mut reader, mut writer) = io::split(SimplexStream::new_unsplit(4));
/// filch::spawn(async move {
///     writer.write_all(b"longer than the pipe").await?;
///     writer.shutdown().await
/// });
///
/// let mut text = String::new();
/// reader.read_to_string(&mut text).await?;
/// assert_eq!(text, "longer than the pipe");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct SimplexStream {
    pipe: Pipe,
}

impl SimplexStream {
    /// A pipe whose writes wait while `max_buf_size` bytes are unread.
    ///
    /// # Panics
    ///
    /// If `max_buf_size` is zero.
    #[track_caller]
    pub fn new_unsplit(max_buf_size: usize) -> SimplexStream {
        Self {
            pipe: Pipe::new(max_buf_size),
        }
    }
}

impl AsyncRead for SimplexStream {
    forward!(AsyncRead, |this| this.pipe);
}

impl AsyncWrite for SimplexStream {
    forward!(AsyncWrite, |this| this.pipe, |this| this.pipe);
}

#[derive(Debug)]
struct Pipe(Mutex<State>);

#[derive(Debug)]
struct State {
    unread: VecDeque<u8>,
    limit: usize,
    is_closed: bool,
    /// Indexed by [`Side`].
    wakers: [Option<Waker>; 2],
}

#[derive(Clone, Copy)]
enum Side {
    Reader,
    Writer,
}

impl Pipe {
    #[track_caller]
    fn new(limit: usize) -> Self {
        assert!(
            limit > 0,
            "a pipe's `max_buf_size` must be greater than zero"
        );
        Self(Mutex::new(State {
            unread: VecDeque::new(),
            limit,
            is_closed: false,
            wakers: [None, None],
        }))
    }

    fn poll_read(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let outcome = self.poll_transfer(cx, Side::Reader, |state| {
            if state.unread.is_empty() && !state.is_closed && buf.remaining() > 0 {
                return Poll::Pending;
            }
            let count = state.unread.len().min(buf.remaining());
            let (front, back) = state.unread.as_slices();
            let from_front = front.len().min(count);
            buf.put_slice(&front[..from_front]);
            buf.put_slice(&back[..count - from_front]);
            state.unread.drain(..count);
            Poll::Ready(Ok(count))
        });
        outcome.map_ok(drop)
    }

    fn poll_write(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_transfer(cx, Side::Writer, |state| {
            if state.is_closed {
                return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
            }
            let before = state.unread.len();
            if before == state.limit && bufs.iter().any(|buf| !buf.is_empty()) {
                return Poll::Pending;
            }
            for buf in bufs {
                let room = state.limit - state.unread.len();
                state.unread.extend(&buf[..buf.len().min(room)]);
            }
            Poll::Ready(Ok(state.unread.len() - before))
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(&self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.close().into_iter().flatten().for_each(Waker::wake);
        Poll::Ready(Ok(()))
    }

    #[must_use = "these wait for the pipe"]
    fn close(&self) -> [Option<Waker>; 2] {
        let mut state = self.lock();
        state.is_closed = true;
        std::mem::take(&mut state.wakers)
    }

    /// Runs `transfer`, which returns how many bytes it moved. Wakes the other side if it moved any,
    /// and leaves this side's waker if it has to wait.
    fn poll_transfer(
        &self,
        cx: &Context<'_>,
        side: Side,
        mut transfer: impl FnMut(&mut State) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        ready!(budget::charge(cx.waker()));
        // First the clone that is to be left, then the waker that it replaces. It outlives `state`.
        let mut spare = None;
        loop {
            let mut state = self.lock();
            if let Poll::Ready(outcome) = transfer(&mut state) {
                let other = state.wakers[1 - side as usize].take_if(|_| matches!(outcome, Ok(1..)));
                drop(state);
                other.into_iter().for_each(Waker::wake);
                return Poll::Ready(outcome);
            }
            let waker = &mut state.wakers[side as usize];
            if spare.is_some() {
                std::mem::swap(waker, &mut spare);
            } else if !waker
                .as_ref()
                .is_some_and(|left| left.will_wake(cx.waker()))
            {
                drop(state);
                spare = Some(cx.waker().clone());
                continue;
            }
            budget::refund();
            return Poll::Pending;
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
