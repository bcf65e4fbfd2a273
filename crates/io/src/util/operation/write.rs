//! The operations that write.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Buf;

use super::{Step, nonzero_write, retry};
use crate::AsyncWrite;

/// The most chunks of a `Buf` that go into one write. Their table takes 1 KiB of stack.
const MOST_CHUNKS: usize = 64;

/// Writes once from a slice.
#[derive(Debug)]
pub struct Write<'a, W: ?Sized> {
    pub(crate) writer: &'a mut W,
    pub(crate) src: &'a [u8],
}

impl<W: AsyncWrite + Unpin + ?Sized> Step for Write<'_, W> {
    type Output = usize;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.writer).poll_write(cx, self.src)
    }
}

/// Writes once from several slices.
#[derive(Debug)]
pub struct WriteVectored<'a, 'b, W: ?Sized> {
    pub(crate) writer: &'a mut W,
    pub(crate) bufs: &'a [IoSlice<'b>],
}

impl<W: AsyncWrite + Unpin + ?Sized> Step for WriteVectored<'_, '_, W> {
    type Output = usize;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.writer).poll_write_vectored(cx, self.bufs)
    }
}

/// Writes all of a slice.
#[derive(Debug)]
pub struct WriteAll<'a, W: ?Sized> {
    pub(crate) writer: &'a mut W,
    pub(crate) src: &'a [u8],
}

impl<W: AsyncWrite + Unpin + ?Sized> Step for WriteAll<'_, W> {
    type Output = ();

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        poll_write_all(Pin::new(&mut *self.writer), cx, &mut self.src)
    }
}

/// Writes the `N` bytes of a number.
#[derive(Debug)]
pub struct WriteNumber<'a, W: ?Sized, const N: usize> {
    pub(crate) writer: &'a mut W,
    pub(crate) bytes: [u8; N],
    pub(crate) written: u8,
}

impl<W: AsyncWrite + Unpin + ?Sized, const N: usize> Step for WriteNumber<'_, W, N> {
    type Output = ();

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut rest = &self.bytes[self.written.into()..];
        let outcome = poll_write_all(Pin::new(&mut *self.writer), cx, &mut rest);
        self.written = (N - rest.len()) as u8;
        outcome
    }
}

/// Writes once from a `Buf`.
#[derive(Debug)]
pub struct WriteChunks<'a, W, B> {
    pub(crate) writer: &'a mut W,
    pub(crate) src: &'a mut B,
}

impl<W: AsyncWrite + Unpin, B: Buf> Step for WriteChunks<'_, W, B> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if !self.src.has_remaining() {
            return Poll::Ready(Ok(0));
        }
        let writer = Pin::new(&mut *self.writer);
        let count = ready!(if writer.is_write_vectored() {
            let mut chunks = [IoSlice::new(&[]); MOST_CHUNKS];
            let used = self.src.chunks_vectored(&mut chunks);
            writer.poll_write_vectored(cx, &chunks[..used])
        } else {
            writer.poll_write(cx, self.src.chunk())
        })?;
        self.src.advance(count);
        Poll::Ready(Ok(count))
    }
}

/// Writes all of a `Buf`.
#[derive(Debug)]
pub struct WriteAllChunks<'a, W, B>(pub(crate) WriteChunks<'a, W, B>);

impl<W: AsyncWrite + Unpin, B: Buf> Step for WriteAllChunks<'_, W, B> {
    type Output = ();

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.0.src.has_remaining() {
            ready!(retry(cx, |cx| self.0.poll(cx))).and_then(nonzero_write)?;
        }
        Poll::Ready(Ok(()))
    }
}

/// Flushes a writer.
#[derive(Debug)]
pub struct Flush<'a, W: ?Sized>(pub(crate) &'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Step for Flush<'_, W> {
    type Output = ();

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_flush(cx)
    }
}

/// Shuts a writer down.
#[derive(Debug)]
pub struct Shutdown<'a, W: ?Sized>(pub(crate) &'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Step for Shutdown<'_, W> {
    type Output = ();

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_shutdown(cx)
    }
}

/// Writes until `rest` is empty. Whatever the outcome, `rest` is left as what was not written.
#[inline]
pub(crate) fn poll_write_all<W: AsyncWrite + ?Sized>(
    mut writer: Pin<&mut W>,
    cx: &mut Context<'_>,
    rest: &mut &[u8],
) -> Poll<io::Result<()>> {
    while !rest.is_empty() {
        let count = ready!(retry(cx, |cx| writer.as_mut().poll_write(cx, rest)))?;
        *rest = &rest[nonzero_write(count)?..];
    }
    Poll::Ready(Ok(()))
}
