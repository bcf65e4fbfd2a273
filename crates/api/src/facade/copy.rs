//! Tokio's `copy` functions, made to spend our budget: each read takes a unit.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_scheduler::budget;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

/// A copy in both directions always begins with `a`. This many of its reads, with their writes, leave
/// some of the budget for `b`, even if `a` is always ready.
const LONGEST_STREAK: u32 = 32;

/// Copies until `reader` ends, flushes `writer`, and returns the number of bytes.
///
/// It is [`tokio::io::copy`], but spends the task's [budget](crate::task::coop), so it yields even
/// between streams that never wait.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what is in its buffer of 8 KiB is lost.
pub async fn copy<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    tokio::io::copy(&mut Charged::new(reader), writer).await
}

/// Like [`copy`], straight from the reader's own buffer.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what was not written is still in the reader.
pub async fn copy_buf<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncBufRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    tokio::io::copy_buf(&mut Charged::new(reader), writer).await
}

/// Copies from `a` to `b` and from `b` to `a` at once, and returns the two numbers of bytes.
///
/// It is [`tokio::io::copy_bidirectional`], but spends the task's budget as [`copy`] does.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what is in its two buffers of 8 KiB is lost.
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    tokio::io::copy_bidirectional(&mut Charged::leaving_some(a), &mut Charged::new(b)).await
}

/// Like [`copy_bidirectional`], with buffers of these sizes.
///
/// # Panics
///
/// If either size is zero.
pub async fn copy_bidirectional_with_sizes<A, B>(
    a: &mut A,
    b: &mut B,
    a_to_b_buf_size: usize,
    b_to_a_buf_size: usize,
) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    let (mut a, mut b) = (Charged::leaving_some(a), Charged::new(b));
    tokio::io::copy_bidirectional_with_sizes(&mut a, &mut b, a_to_b_buf_size, b_to_a_buf_size).await
}

/// A stream whose reads are charged.
struct Charged<'a, S: ?Sized> {
    stream: &'a mut S,
    /// The reads since it last waited, or `None` if they are not limited.
    streak: Option<u32>,
}

impl<'a, S: Unpin + ?Sized> Charged<'a, S> {
    fn new(stream: &'a mut S) -> Self {
        Self {
            stream,
            streak: None,
        }
    }

    fn leaving_some(stream: &'a mut S) -> Self {
        Self {
            stream,
            streak: Some(0),
        }
    }

    fn charge<'s, T>(
        &'s mut self,
        cx: &mut Context<'_>,
        read: impl FnOnce(Pin<&'s mut S>, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let streak = self.streak.as_mut().map(std::mem::take);
        if streak == Some(LONGEST_STREAK) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        ready!(budget::charge(cx.waker()));
        let outcome = read(Pin::new(self.stream), cx);
        match outcome {
            Poll::Ready(_) => self.streak = streak.map(|reads| reads + 1),
            Poll::Pending => budget::refund(),
        }
        outcome
    }
}

impl<S: AsyncRead + Unpin + ?Sized> AsyncRead for Charged<'_, S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.get_mut()
            .charge(cx, |stream, cx| stream.poll_read(cx, buf))
    }
}

impl<S: AsyncBufRead + Unpin + ?Sized> AsyncBufRead for Charged<'_, S> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        self.get_mut().charge(cx, S::poll_fill_buf)
    }

    fn consume(mut self: Pin<&mut Self>, amt: usize) {
        Pin::new(&mut *self.stream).consume(amt);
    }
}

impl<S: AsyncWrite + Unpin + ?Sized> AsyncWrite for Charged<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(cx)
    }
}
