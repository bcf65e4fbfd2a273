//! A step that writes to standard output, which leads through a pipe to standard input.
//!
//! All tasks of all rounds write one sequence of bytes and read it back, so it shows if any handle
//! loses, repeats or reorders one, wherever shutdown cuts a step short.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Poll, ready};

use filch::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf, stdin, stdout};

use crate::io::descriptors;
use crate::program::Program;

/// More than a pipe holds.
const LARGEST_WRITE: usize = 100_000;

/// With more than this unread, a step only reads. Otherwise all might be waiting to write.
const MOST_UNREAD: usize = 1 << 20;

/// How many bytes have been accepted, and how many have come back. Each is locked for a whole poll.
static WRITTEN: Mutex<usize> = Mutex::new(0);
static READ: Mutex<usize> = Mutex::new(0);

/// Holds the real standard output.
pub(crate) struct Redirection(OwnedFd);

impl Redirection {
    pub(crate) fn start() -> Redirection {
        let real = io::stdout().as_fd().try_clone_to_owned().unwrap();
        let (reader, writer) = io::pipe().unwrap();
        replace(libc::STDIN_FILENO, &reader);
        replace(libc::STDOUT_FILENO, &writer);
        Redirection(real)
    }

    /// Checks the bytes that no step has read.
    pub(crate) fn end(self) {
        let written = *WRITTEN.lock().unwrap();
        filch::block_on(read_until(written, LARGEST_WRITE));
        replace(libc::STDOUT_FILENO, &self.0);
    }
}

pub(crate) async fn loop_back(program: &mut Program, fuel: usize) -> Option<()> {
    let _permit = descriptors(program)?;
    let mut output = stdout();
    let length = program.up_to((fuel * 256).min(LARGEST_WRITE));
    let end = poll_fn(|cx| {
        let mut written = WRITTEN.lock().unwrap();
        if *written - *READ.lock().unwrap() <= MOST_UNREAD {
            let bytes = Vec::from_iter((*written..).take(length).map(byte_at));
            *written += ready!(Pin::new(&mut output).poll_write(cx, &bytes)).unwrap();
        }
        Poll::Ready(*written)
    });
    let end = end.await;
    let reading = read_until(end, 64 + program.up_to(LARGEST_WRITE));
    if program.rng.bool() {
        drop(output);
        reading.await;
    } else {
        filch::join!(output.flush(), reading).0.unwrap();
    }
    Some(())
}

/// Reads until this task or another has seen the sequence up to `end`.
async fn read_until(end: usize, piece: usize) {
    let (mut input, mut bytes) = (stdin(), vec![0; piece]);
    poll_fn(|cx| {
        let mut read = READ.lock().unwrap();
        while *read < end {
            let mut buffer = ReadBuf::new(&mut bytes);
            ready!(Pin::new(&mut input).poll_read(cx, &mut buffer)).unwrap();
            let expected = (*read..).take(buffer.filled().len()).map(byte_at);
            assert!(
                expected.eq(buffer.filled().iter().copied()),
                "other bytes were read than written"
            );
            *read += buffer.filled().len();
        }
        Poll::Ready(())
    })
    .await;
}

fn byte_at(position: usize) -> u8 {
    (position ^ position >> 8 ^ position >> 16) as u8
}

fn replace(stream: RawFd, with: &impl AsRawFd) {
    // SAFETY: both descriptors are open, and `stream` stays so.
    assert_eq!(unsafe { libc::dup2(with.as_raw_fd(), stream) }, stream);
}
