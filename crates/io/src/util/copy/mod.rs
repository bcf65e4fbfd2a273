//! Copying from a reader to a writer.
//!
//! Each piece that is copied takes from the task's budget, so a copy yields even between streams
//! that never wait. The writer is flushed whenever the reader has nothing, since the next bytes may be
//! the answer to those that sit in the writer's buffer.

mod buffer;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::budget;

use self::buffer::Buffer;
use crate::util::operation::read::poll_read_slice;
use crate::util::operation::{nonzero_write, retry};
use crate::{AsyncBufRead, AsyncRead, AsyncWrite};

/// A large piece takes one more unit of the budget for each time that it holds this many bytes. So a
/// poll moves under 2 MiB, however large the pieces are.
const BYTES_PER_UNIT: usize = 16 << 10;

/// Copies until `reader` ends, flushes `writer`, and returns the number of bytes.
///
/// It begins with pieces of 8 KiB, which grow to 256 KiB while both streams keep up. Their memory is
/// borrowed from the thread, so a copy that waits for its reader holds none. Those that wait for their
/// writers hold 8 KiB each, apart from at most eight for each thread that hold a large piece.
///
/// For pieces of a fixed size, give [`copy_buf`] a [`BufReader`](crate::BufReader).
///
/// # Errors
///
/// The first error of either stream, except that an interrupted read or write is tried again.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what is in its buffer is lost.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt};
///
/// # filch::block_on(async {
/// let mut upload = io::repeat(7).take(100_000);
/// let mut stored = Vec::new();
/// assert_eq!(io::copy(&mut upload, &mut stored).await?, 100_000);
/// assert_eq!(stored, vec![7; 100_000]);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub async fn copy<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let mut relay = Relay::new(Buffer::adaptive());
    poll_fn(|cx| relay.poll_copy(cx, reader, writer)).await
}

/// Like [`copy`], but writes straight from the reader's own buffer, and so needs no second one.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what was not written is still in the reader.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use filch::io;
/// use filch::time::timeout;
///
/// # filch::block_on(async {
/// let mut source = "abcdef".as_bytes();
/// let (mut stream, _stalled_peer) = io::duplex(4);
/// let copying = io::copy_buf(&mut source, &mut stream);
/// assert!(timeout(Duration::from_millis(1), copying).await.is_err());
/// assert_eq!(source, b"ef");
/// # });
/// ```
pub async fn copy_buf<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncBufRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let mut output = Output::default();
    let mut copy_piece = |cx: &mut Context<'_>| {
        let Poll::Ready(piece) = Pin::new(&mut *reader).poll_fill_buf(cx) else {
            ready!(output.poll_flush_if_needed(cx, writer))?;
            return Poll::Pending;
        };
        match piece {
            Ok([]) => return output.poll_finish(cx, writer).map_ok(Some),
            Ok(piece) => {
                let count = ready!(output.poll_write(cx, writer, piece))?;
                Pin::new(&mut *reader).consume(count);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Poll::Ready(Err(error)),
        }
        Poll::Ready(Ok(None))
    };
    poll_fn(|cx| poll_pieces(cx, &mut copy_piece)).await
}

/// Copies from `a` to `b` and from `b` to `a` at once, and returns the two numbers of bytes in that
/// order.
///
/// When one stream ends, the other is shut down for writing, and the opposite direction goes on.
/// Each direction uses memory as [`copy`] does.
///
/// # Errors
///
/// The first error of either stream, except that an interrupted read or write is tried again.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what is in its buffers is lost.
///
/// # Examples
///
/// A proxy between a client and a server:
///
/// ```
/// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # filch::block_on(async {
/// let (mut client, mut front) = io::duplex(64);
/// let (mut back, mut server) = io::duplex(64);
/// let proxy =
///     filch::spawn(async move { io::copy_bidirectional(&mut front, &mut back).await });
///
/// client.write_all(b"question").await?;
/// client.shutdown().await?;
/// server.read_to_end(&mut Vec::new()).await?;
/// server.write_all(b"yes").await?;
/// server.shutdown().await?;
///
/// let mut answer = String::new();
/// client.read_to_string(&mut answer).await?;
/// assert_eq!(answer, "yes");
/// assert_eq!(proxy.await??, (8, 3));
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    copy_both_ways(a, b, [Buffer::adaptive(), Buffer::adaptive()]).await
}

/// Like [`copy_bidirectional`], but with buffers of these sizes in bytes. No read or write is larger.
///
/// # Cancel safety
///
/// If the future is dropped or fails, what is in its buffers is lost.
///
/// # Panics
///
/// When it is first polled, if either size is zero.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncWriteExt};
///
/// # filch::block_on(async {
/// let mut client = io::join("get".as_bytes(), Vec::new());
/// let mut server = io::join("a long reply".as_bytes(), Vec::new());
/// let counts = io::copy_bidirectional_with_sizes(&mut client, &mut server, 16, 4096).await?;
///
/// assert_eq!(counts, (3, 12));
/// assert_eq!(client.writer(), b"a long reply");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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
    copy_both_ways(a, b, [a_to_b_buf_size, b_to_a_buf_size].map(Buffer::fixed)).await
}

/// The first buffer is for the way from `a` to `b`.
fn copy_both_ways<A, B>(
    a: &mut A,
    b: &mut B,
    buffers: [Buffer; 2],
) -> impl Future<Output = io::Result<(u64, u64)>>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    let [mut a_to_b, mut b_to_a] = buffers.map(|buffer| Direction::Copying(Relay::new(buffer)));
    let mut b_goes_first = false;
    poll_fn(move |cx| {
        let (there, back) = if b_goes_first {
            let back = b_to_a.poll(cx, b, a)?;
            (a_to_b.poll(cx, a, b)?, back)
        } else {
            (a_to_b.poll(cx, a, b)?, b_to_a.poll(cx, b, a)?)
        };
        // A direction that is always ready would otherwise use up the budget before the other's turn.
        b_goes_first = !b_goes_first;
        Poll::Ready(Ok((ready!(there), ready!(back))))
    })
}

/// One half of a copy in both directions.
enum Direction {
    Copying(Relay),
    ShuttingDown(u64),
    Done(u64),
}

impl Direction {
    fn poll<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
        writer: &mut W,
    ) -> Poll<io::Result<u64>>
    where
        R: AsyncRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        loop {
            *self = match *self {
                Self::Copying(ref mut relay) => {
                    Self::ShuttingDown(ready!(relay.poll_copy(cx, reader, writer))?)
                }
                Self::ShuttingDown(count) => {
                    ready!(Pin::new(&mut *writer).poll_shutdown(cx))?;
                    Self::Done(count)
                }
                Self::Done(count) => return Poll::Ready(Ok(count)),
            }
        }
    }
}

/// A copy in one direction, through a buffer.
struct Relay {
    buffer: Buffer,
    reader_has_ended: bool,
    output: Output,
}

impl Relay {
    fn new(buffer: Buffer) -> Self {
        Self {
            buffer,
            reader_has_ended: false,
            output: Output::default(),
        }
    }

    fn poll_copy<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
        writer: &mut W,
    ) -> Poll<io::Result<u64>>
    where
        R: AsyncRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        let outcome = poll_pieces(cx, |cx| {
            if self.buffer.unwritten().is_empty() {
                if self.poll_read(cx, reader)?.is_pending() {
                    ready!(self.output.poll_flush_if_needed(cx, writer))?;
                    return Poll::Pending;
                }
                if self.buffer.unwritten().is_empty() {
                    return self.output.poll_finish(cx, writer).map_ok(Some);
                }
            }
            let Poll::Ready(count) = self
                .output
                .poll_write(cx, writer, self.buffer.unwritten())?
            else {
                // Meanwhile the next write can be made larger, and a reader that fails is noticed.
                if self.buffer.has_room() {
                    ready!(self.poll_read(cx, reader))?;
                }
                return Poll::Pending;
            };
            self.buffer.written(count);
            for _ in (0..count / BYTES_PER_UNIT).take_while(|_| budget::has_remaining()) {
                budget::spend();
            }
            Poll::Ready(Ok(None))
        });
        self.buffer.shrink();
        outcome
    }

    /// Reads once into the end of the buffer, which must have room.
    fn poll_read<R: AsyncRead + Unpin + ?Sized>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
    ) -> Poll<io::Result<()>> {
        if !self.reader_has_ended {
            let room = self.buffer.room();
            let count = ready!(retry(cx, |cx| poll_read_slice(
                Pin::new(&mut *reader),
                cx,
                room
            )))?;
            assert!(
                count <= room.len(),
                "`poll_read` claims more bytes than it had room for"
            );
            self.buffer.filled(count);
            self.reader_has_ended = count == 0;
        }
        Poll::Ready(Ok(()))
    }
}

/// What a copy knows about its writer.
#[derive(Default)]
struct Output {
    written: u64,
    needs_flush: bool,
}

impl Output {
    fn poll_write<W: AsyncWrite + Unpin + ?Sized>(
        &mut self,
        cx: &mut Context<'_>,
        writer: &mut W,
        piece: &[u8],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(retry(cx, |cx| Pin::new(&mut *writer).poll_write(cx, piece)))?;
        assert!(
            count <= piece.len(),
            "`poll_write` claims more bytes than it was given"
        );
        self.written += nonzero_write(count)? as u64;
        self.needs_flush = true;
        Poll::Ready(Ok(count))
    }

    fn poll_flush_if_needed<W: AsyncWrite + Unpin + ?Sized>(
        &mut self,
        cx: &mut Context<'_>,
        writer: &mut W,
    ) -> Poll<io::Result<()>> {
        if self.needs_flush {
            ready!(Pin::new(writer).poll_flush(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_finish<W: AsyncWrite + Unpin + ?Sized>(
        &self,
        cx: &mut Context<'_>,
        writer: &mut W,
    ) -> Poll<io::Result<u64>> {
        Pin::new(writer).poll_flush(cx).map_ok(|()| self.written)
    }
}

/// Calls `copy_piece` until it gives the total, and takes a unit of the budget for each piece.
fn poll_pieces(
    cx: &mut Context<'_>,
    mut copy_piece: impl FnMut(&mut Context<'_>) -> Poll<io::Result<Option<u64>>>,
) -> Poll<io::Result<u64>> {
    loop {
        ready!(budget::charge(cx.waker()));
        let Poll::Ready(outcome) = copy_piece(cx) else {
            budget::refund();
            return Poll::Pending;
        };
        if let Some(total) = outcome? {
            return Poll::Ready(Ok(total));
        }
    }
}
