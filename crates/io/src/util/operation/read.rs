//! The operations that read bytes.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;

use super::{Step, retry};
use crate::read_buf::{HoldsVec, SpareCapacity, poll_read_chunk};
use crate::{AsyncBufRead, AsyncRead, ReadBuf};

/// The least room that a read to the end offers. A file that the kernel generates may give all its text
/// to the first read, and lose what does not fit.
const LEAST_ROOM: usize = 16 << 10;

/// Reads once into a slice.
#[derive(Debug)]
pub struct Read<'a, R: ?Sized> {
    pub(crate) reader: &'a mut R,
    pub(crate) buf: &'a mut [u8],
}

impl<R: AsyncRead + Unpin + ?Sized> Step for Read<'_, R> {
    type Output = usize;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        poll_read_slice(Pin::new(self.reader), cx, self.buf)
    }
}

/// Reads once into a `BufMut`.
#[derive(Debug)]
pub struct ReadChunk<'a, R: ?Sized, B: ?Sized> {
    pub(crate) reader: &'a mut R,
    pub(crate) buf: &'a mut B,
}

impl<R: AsyncRead + Unpin + ?Sized, B: BufMut + ?Sized> Step for ReadChunk<'_, R, B> {
    type Output = usize;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        match self.buf.has_remaining_mut() {
            true => poll_read_chunk(Pin::new(&mut *self.reader), cx, self.buf),
            false => Poll::Ready(Ok(0)),
        }
    }
}

/// Fills a slice.
#[derive(Debug)]
pub struct ReadExact<'a, R: ?Sized> {
    pub(crate) reader: &'a mut R,
    pub(crate) buf: ReadBuf<'a>,
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadExact<'_, R> {
    type Output = usize;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        poll_fill(self.reader, cx, &mut self.buf).map_ok(|()| self.buf.capacity())
    }
}

/// Reads the `N` bytes of a number.
#[derive(Debug)]
pub struct ReadNumber<'a, R: ?Sized, T, const N: usize> {
    pub(crate) reader: &'a mut R,
    pub(crate) bytes: [u8; N],
    pub(crate) filled: u8,
    pub(crate) decode: fn([u8; N]) -> T,
}

impl<R: AsyncRead + Unpin + ?Sized, T, const N: usize> Step for ReadNumber<'_, R, T, N> {
    type Output = T;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        let mut rest = ReadBuf::new(&mut self.bytes[self.filled.into()..]);
        let outcome = poll_fill(self.reader, cx, &mut rest);
        self.filled += rest.filled().len() as u8;
        outcome.map_ok(|()| (self.decode)(self.bytes))
    }
}

/// Appends the rest of a stream to a vector.
#[derive(Debug)]
pub struct ReadToEnd<'a, R: ?Sized> {
    pub(crate) reader: &'a mut R,
    pub(crate) buf: SpareCapacity<&'a mut Vec<u8>>,
    /// The vector's length before.
    pub(crate) start: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadToEnd<'_, R> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        poll_to_end(self.reader, cx, &mut self.buf).map_ok(|()| self.buf.vec().len() - self.start)
    }
}

/// Appends to a vector up to a delimiter.
#[derive(Debug)]
pub struct ReadUntil<'a, R: ?Sized> {
    pub(crate) reader: &'a mut R,
    pub(crate) delimiter: u8,
    pub(crate) buf: &'a mut Vec<u8>,
    /// The vector's length before.
    pub(crate) start: usize,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Step for ReadUntil<'_, R> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        poll_until(Pin::new(&mut *self.reader), cx, self.delimiter, self.buf)
            .map_ok(|()| self.buf.len() - self.start)
    }
}

/// Borrows a reader's buffer.
#[derive(Debug)]
pub struct FillBuf<'a, R: ?Sized> {
    /// `None` once the buffer has been handed out.
    pub(crate) reader: Option<&'a mut R>,
}

impl<'a, R: AsyncBufRead + Unpin + ?Sized> Step for FillBuf<'a, R> {
    type Output = &'a [u8];

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<&'a [u8]>> {
        let reader: *mut R = self
            .reader
            .take()
            .expect("`fill_buf` was polled after it had ended");
        // SAFETY: this is the `&'a mut R` that was taken. It is a pointer only because the borrow
        // checker cannot see that the reborrow ends when the poll is pending.
        let outcome = Pin::new(unsafe { &mut *reader }).poll_fill_buf(cx);
        if outcome.is_pending() {
            // SAFETY: `Pending` holds nothing, so the reborrow above is over.
            self.reader = Some(unsafe { &mut *reader });
        }
        outcome
    }
}

#[inline]
pub(crate) fn poll_read_slice<R: AsyncRead + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    slice: &mut [u8],
) -> Poll<io::Result<usize>> {
    let mut buf = ReadBuf::new(slice);
    reader
        .poll_read(cx, &mut buf)
        .map_ok(|()| buf.filled().len())
}

#[inline]
fn poll_fill<R: AsyncRead + Unpin + ?Sized>(
    reader: &mut R,
    cx: &mut Context<'_>,
    buf: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    while let before @ 1.. = buf.remaining() {
        ready!(retry(cx, |cx| Pin::new(&mut *reader).poll_read(cx, buf)))?;
        if buf.remaining() == before {
            // Programs match on this text, which is Tokio's.
            return Poll::Ready(Err(io::Error::new(ErrorKind::UnexpectedEof, "early eof")));
        }
    }
    Poll::Ready(Ok(()))
}

/// A vector that is full grows only once there is more, so one of the right size stays as it is.
pub(super) fn poll_to_end<R: AsyncRead + Unpin + ?Sized>(
    reader: &mut R,
    cx: &mut Context<'_>,
    buf: &mut SpareCapacity<impl HoldsVec>,
) -> Poll<io::Result<()>> {
    let mut read = |cx: &mut Context<'_>| {
        let (reader, vec) = (Pin::new(&mut *reader), buf.vec());
        match vec.capacity() - vec.len() {
            LEAST_ROOM.. => buf.poll_read(reader, cx),
            _ => poll_read_through_stack(reader, cx, buf.holder_mut().vec()),
        }
    };
    while ready!(retry(cx, &mut read))? > 0 {}
    Poll::Ready(Ok(()))
}

/// Never inlined, so that only this frame is large.
#[inline(never)]
fn poll_read_through_stack<R: AsyncRead + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    vec: &mut Vec<u8>,
) -> Poll<io::Result<usize>> {
    let mut memory = [MaybeUninit::uninit(); LEAST_ROOM];
    let mut piece = ReadBuf::uninit(&mut memory);
    let count = ready!(piece.poll_append(reader, cx, LEAST_ROOM))?;
    vec.extend_from_slice(piece.filled());
    Poll::Ready(Ok(count))
}

/// Appends to `buf` up to and including `delimiter`, or to the end of the stream.
pub(crate) fn poll_until<R: AsyncBufRead + ?Sized>(
    mut reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    delimiter: u8,
    buf: &mut Vec<u8>,
) -> Poll<io::Result<()>> {
    let mut append = |cx: &mut Context<'_>| {
        let available = ready!(reader.as_mut().poll_fill_buf(cx))?;
        let found = memchr::memchr(delimiter, available);
        let count = found.map_or(available.len(), |index| index + 1);
        buf.extend_from_slice(&available[..count]);
        reader.as_mut().consume(count);
        Poll::Ready(Ok(count == 0 || found.is_some()))
    };
    while !ready!(retry(cx, &mut append))? {}
    Poll::Ready(Ok(()))
}
