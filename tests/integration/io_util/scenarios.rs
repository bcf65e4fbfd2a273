//! Random uses of whichever family of IO traits the parent module calls `io`.

use std::cell::RefCell;
use std::fmt::Debug;
use std::future::poll_fn;
use std::io::{Cursor, IoSlice, Result, SeekFrom};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::{Buf, BufMut};
use fastrand::Rng;

use super::io::{
    self, AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWrite,
    AsyncWriteExt, BufReader, BufStream, BufWriter, ReadBuf,
};
use super::{join_all, try_join_all};
use crate::io_util::script::{Flag, Scripted, poll_up_to};
use crate::support::on_drop;

/// More polls than any script has events.
const ENOUGH: usize = 1000;

pub(crate) fn read_buf(rng: &mut Rng, log: &mut Vec<String>) {
    let (mut plain, mut uninit) = ([7; 32], [MaybeUninit::uninit(); 32]);
    let mut buf = match rng.bool() {
        true => ReadBuf::new(&mut plain),
        false => ReadBuf::uninit(&mut uninit),
    };
    for _ in 0..20 {
        let (fits, initialized) = (rng.usize(..=buf.remaining()), buf.initialized().len());
        match rng.u8(..7) {
            0 => buf.put_slice(&bytes(rng, fits)),
            1 => buf.put_bytes(rng.u8(..), fits),
            2 => buf.initialize_unfilled_to(fits).reverse(),
            3 => buf.advance(rng.usize(..=initialized - buf.filled().len())),
            4 => buf.set_filled(rng.usize(..=initialized)),
            5 => log.push(format!("{:?}", buf.take(rng.usize(..40)))),
            _ => buf.clear(),
        }
        log.push(format!(
            "{buf:?} {:?} {:?}",
            buf.filled(),
            buf.initialized()
        ));
    }
}

pub(crate) fn reading(rng: &mut Rng, log: &mut Vec<String>) {
    let mut reader = any_reader(rng, 3);
    for _ in 0..25 {
        let (polls, length) = (rng.usize(1..6), rng.usize(..24));
        let (mut slice, mut vec, mut text) =
            (vec![0; length], b"old".to_vec(), String::from("old"));
        let line = match rng.u8(..11) {
            0 => outcome("read", polls, reader.read(&mut slice)),
            1 => outcome("read_buf", polls, reader.read_buf(&mut &mut slice[..])),
            2 => outcome("read_exact", polls, reader.read_exact(&mut slice)),
            3 => outcome("read_u8", polls, reader.read_u8()),
            4 => outcome("read_i32", polls, reader.read_i32()),
            5 => outcome("read_u128_le", polls, reader.read_u128_le()),
            6 => outcome("read_until", polls, reader.read_until(b'c', &mut vec)),
            // If this is cancelled, Tokio loses the text, and we do not.
            7 => outcome("read_line", ENOUGH, reader.read_line(&mut text)),
            8 => {
                let available = poll_up_to(polls, reader.fill_buf())
                    .and_then(Result::ok)
                    .map(Vec::from);
                reader.consume(length.min(available.as_ref().map_or(0, Vec::len)));
                format!("fill_buf {available:?}")
            }
            // These choose their own buffer sizes, which decide what a `BufReader` holds afterwards.
            9 if length < 6 => {
                let line = outcome("read_to_end", polls, reader.read_to_end(&mut vec));
                return log.push(format!("{line} {vec:?}"));
            }
            10 if length < 6 => {
                let line = outcome("read_to_string", ENOUGH, reader.read_to_string(&mut text));
                return log.push(format!("{line} {text:?}"));
            }
            _ => outcome("read_f32_le", polls, async {
                reader.read_f32_le().await.map(f32::to_bits)
            }),
        };
        log.push(format!("{line} {slice:?} {vec:?} {text:?}"));
    }
}

pub(crate) fn segments(rng: &mut Rng, log: &mut Vec<String>) {
    let mut lines = any_reader(rng, 2).lines();
    let mut pieces = any_reader(rng, 2).split(b'a');
    for _ in 0..40 {
        log.push(outcome("next_line", rng.usize(1..3), lines.next_line()));
        log.push(outcome(
            "next_segment",
            rng.usize(1..3),
            pieces.next_segment(),
        ));
    }
}

pub(crate) fn writing(rng: &mut Rng, log: &mut Vec<String>) {
    let stream = Scripted::new(rng, true);
    let received = stream.received.clone();
    let mut writer: Box<dyn Stream> = Box::new(Mock(stream));
    for _ in 0..rng.u8(..3) {
        let capacity = rng.usize(..24);
        writer = match rng.u8(..4) {
            0 => Box::new(BufWriter::with_capacity(capacity, writer)),
            1 => Box::new(BufStream::with_capacity(1, capacity, writer)),
            2 => Box::new(BufStream::from(BufWriter::with_capacity(
                capacity,
                BufReader::new(writer),
            ))),
            _ => {
                let (reader, writer) = io::split(writer);
                Box::new(io::join(reader, writer))
            }
        };
    }
    for _ in 0..25 {
        let polls = rng.usize(1..6);
        let [first, second] = [rng.usize(..20), rng.usize(..20)].map(|length| bytes(rng, length));
        let slices = [&[][..], &first, &second].map(IoSlice::new);
        let mut chunks = Buf::chain(&first[..], &second[..]);
        let line = match rng.u8(..9) {
            0 => outcome("write", polls, writer.write(&first)),
            1 => outcome("write_vectored", polls, writer.write_vectored(&slices)),
            2 => outcome("write_all", polls, writer.write_all(&first)),
            3 => outcome("write_buf", polls, writer.write_buf(&mut chunks)),
            4 => outcome("write_all_buf", polls, writer.write_all_buf(&mut chunks)),
            5 => outcome("write_i8", polls, writer.write_i8(rng.i8(..))),
            6 => outcome("write_u64", polls, writer.write_u64(rng.u64(..))),
            7 => outcome("write_f64_le", polls, writer.write_f64_le(rng.f64())),
            _ => outcome("flush", polls, writer.flush()),
        };
        log.push(format!("{line} {} {received:?}", chunks.remaining()));
    }
    log.push(outcome("shutdown", ENOUGH, writer.shutdown()));
    log.push(format!("{received:?} {}", writer.is_write_vectored()));
}

pub(crate) fn seeking(rng: &mut Rng, log: &mut Vec<String>) {
    let file = Cursor::new(bytes(rng, 100));
    let mut stream = BufStream::with_capacity(rng.usize(1..20), rng.usize(..20), file);
    for _ in 0..25 {
        let mut slice = vec![0; rng.usize(..24)];
        let line = match rng.u8(..8) {
            0 | 1 => outcome("read", 1, stream.read(&mut slice)),
            2 => outcome("write", 1, stream.write(&bytes(rng, slice.len()))),
            3 => outcome("start", 1, stream.seek(SeekFrom::Start(rng.u64(..120)))),
            4 => outcome("end", 1, stream.seek(SeekFrom::End(rng.i64(-120..5)))),
            5 => outcome(
                "current",
                1,
                stream.seek(SeekFrom::Current(rng.i64(-40..40))),
            ),
            6 => outcome("far back", 1, stream.seek(SeekFrom::Current(i64::MIN))),
            _ => outcome("position", 1, stream.stream_position()),
        };
        log.push(format!("{line} {slice:?} {:?}", stream.get_ref()));
    }
}

/// How far a copy reads ahead is not specified. So at most one stream fails, and then only the error
/// is compared.
pub(crate) fn copying(rng: &mut Rng, log: &mut Vec<String>) {
    let (kind, failing) = (rng.u8(..3), rng.u8(..4));
    let [a, mut b] = [0, 1].map(|index| Mock(Scripted::new(rng, kind < 2 && index == failing)));
    let received = [a.0.received.clone(), b.0.received.clone()];
    let (there, back) = (rng.usize(1..30), rng.usize(1..30));
    // A reader that goes quiet rather than end must leave the writer flushed too.
    let (quiet, other_end) = io::duplex(1);
    let _other_end = rng.bool().then_some(other_end);
    let (reader, writer) = io::split(a);
    let mut a = io::join(reader.chain(quiet), writer);
    let line = match kind {
        0 => outcome("copy", ENOUGH, io::copy(&mut a, &mut b)),
        1 => outcome(
            "copy_buf",
            ENOUGH,
            io::copy_buf(&mut BufReader::with_capacity(there, a), &mut b),
        ),
        _ => outcome(
            "both",
            ENOUGH,
            io::copy_bidirectional_with_sizes(&mut a, &mut b, there, back),
        ),
    };
    if !line.contains("Err") {
        log.push(format!("{received:?}"));
    }
    log.push(line);
}

/// Besides the results, this checks that a side that was told to wait is woken if it can go on.
pub(crate) fn pipes(rng: &mut Rng, log: &mut Vec<String>) {
    let limit = rng.usize(1..12);
    let mut ends: Vec<Option<Box<dyn Stream>>> = match rng.u8(..4) {
        0 => vec![Some(Box::new(io::SimplexStream::new_unsplit(limit)))],
        _ => <[_; 2]>::from(io::duplex(limit))
            .map(|end| Some(Box::new(end) as _))
            .into(),
    };
    let mut waiting: [[Option<Arc<Flag>>; 2]; 2] = Default::default();
    let mut was_shut_down = [false; 2];
    for _ in 0..60 {
        let (index, action, length) = (rng.usize(..ends.len()), rng.u8(..40), rng.usize(..8));
        let Some(end) = &mut ends[index] else {
            continue;
        };
        let (end, flag) = (Pin::new(end), Arc::<Flag>::default());
        let waker = Waker::from(flag.clone());
        let cx = &mut Context::from_waker(&waker);
        let mut slice = bytes(rng, length);
        let result = match action {
            0 => {
                ends[index] = None;
                continue;
            }
            1 => {
                was_shut_down[index] = true;
                log.push(format!("{:?}", end.poll_shutdown(cx)));
                continue;
            }
            2..12 => end.poll_write(cx, &slice),
            12..20 => end.poll_write_vectored(cx, &[IoSlice::new(&slice); 2]),
            _ => {
                let mut buf = ReadBuf::new(&mut slice);
                end.poll_read(cx, &mut buf).map_ok(|()| buf.filled().len())
            }
        };
        let is_write = action < 20;
        if length > 0 {
            let waiter = &mut waiting[index][usize::from(is_write)];
            let earlier = std::mem::replace(waiter, result.is_pending().then_some(flag));
            // Tokio does not wake a writer for its own shutdown.
            if result.is_ready() && !(is_write && was_shut_down[index]) {
                assert!(earlier.is_none_or(|flag| flag.take()), "a wake-up was lost");
            }
        }
        log.push(format!(
            "{index} {action} {slice:?} {:?}",
            result.map_err(|error| error.kind())
        ));
    }
    log.push("end".into());
}

/// The order in which the branches are polled and dropped, and the output.
pub(crate) fn joins(rng: &mut Rng, log: &mut Vec<String>) {
    let kind = rng.u8(..4);
    let events = RefCell::new(Vec::new());
    let [a, b, c] = [0, 1, 2].map(|name| {
        let (mut waits, fails, events) = (rng.u8(..6), rng.u8(..4) == 0, &events);
        let guard = on_drop(move || events.borrow_mut().push(format!("drop {name}")));
        poll_fn(move |_| {
            let _held = &guard;
            events.borrow_mut().push(format!("poll {name}"));
            let Some(left) = waits.checked_sub(1) else {
                return Poll::Ready(if fails { Err(name) } else { Ok(name) });
            };
            waits = left;
            Poll::Pending
        })
    });
    let output = poll_up_to(rng.usize(1..10), async {
        match kind {
            0 => format!("{:?}", join_all!(a, b, c)),
            1 => format!("{:?}", join_all!(biased; a, b, c,)),
            2 => format!("{:?}", try_join_all!(a, b, c)),
            _ => format!("{:?}", try_join_all!(biased; a, b, c)),
        }
    });
    log.push(format!("{output:?} {:?}", events.borrow()));
}

fn any_reader(rng: &mut Rng, depth: u8) -> Box<dyn AsyncBufRead + Unpin> {
    let capacity = rng.usize(1..24);
    match rng.u8(..=2 * depth) {
        0 if rng.u8(..4) == 0 => Box::new(Cursor::new(bytes(rng, capacity))),
        0..=1 => Box::new(BufReader::with_capacity(
            capacity,
            Mock(Scripted::new(rng, true)),
        )),
        2 => Box::new(any_reader(rng, depth - 1).take(rng.u64(..100))),
        3 => Box::new(any_reader(rng, depth - 1).chain(any_reader(rng, depth - 1))),
        4 => Box::new(io::join(any_reader(rng, depth - 1), io::sink())),
        5 => Box::new(io::empty().chain(BufReader::with_capacity(
            capacity,
            io::repeat(b'c').take(30),
        ))),
        _ => Box::new(BufReader::with_capacity(
            capacity,
            any_reader(rng, depth - 1),
        )),
    }
}

fn outcome<T: Debug>(name: &str, polls: usize, future: impl Future<Output = Result<T>>) -> String {
    let result = poll_up_to(polls, future);
    let result = result.map(|result| result.map_err(|error| error.kind()));
    format!("{name} {result:?}")
}

fn bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| rng.u8(..)).collect()
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

/// A `Scripted`, as a type of this module: in a patched tree the two families are one.
struct Mock(Scripted);

impl AsyncRead for Mock {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        self.0
            .give(buf.remaining())
            .map_ok(|bytes| buf.put_slice(&bytes))
    }
}

impl AsyncWrite for Mock {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<Result<usize>> {
        self.0.accept(buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let taken = if self.0.is_vectored { bufs.len() } else { 1 };
        let slices = bufs.iter().filter(|buf| !buf.is_empty()).take(taken);
        self.0
            .accept(&Vec::from_iter(slices.flat_map(|buf| buf.iter().copied())))
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_vectored
    }

    fn poll_flush(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
        self.0.finish(false)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
        self.0.finish(true)
    }
}
