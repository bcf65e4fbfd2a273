//! The operations that append to a `String`.
//!
//! A string cannot hold half of a character, so each moves the string's bytes into its own state, and
//! moves them back when it ends.

use std::io::{self, ErrorKind};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Step;
use super::read::{poll_to_end, poll_until};
use crate::read_buf::SpareCapacity;
use crate::{AsyncBufRead, AsyncRead};

/// Appends the rest of a stream, or nothing if that fails.
#[derive(Debug)]
pub struct ReadToString<'a, R: ?Sized> {
    reader: &'a mut R,
    bytes: SpareCapacity<Vec<u8>>,
    text: Emptied<'a>,
}

impl<'a, R: ?Sized> ReadToString<'a, R> {
    pub(crate) fn new(reader: &'a mut R, string: &'a mut String) -> Self {
        let (text, bytes) = Emptied::new(string);
        Self {
            reader,
            bytes: SpareCapacity::new(bytes),
            text,
        }
    }
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadToString<'_, R> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let outcome = ready!(poll_to_end(self.reader, cx, &mut self.bytes));
        let mut bytes = mem::take(self.bytes.vec_mut());
        if outcome.is_err() {
            bytes.truncate(self.text.length);
        }
        // SAFETY: `bytes` came from `text`, and reading only appends.
        Poll::Ready(outcome.and(unsafe { self.text.refill(bytes) }))
    }
}

/// Appends a line. If the stream fails, what was read is kept if it is text.
#[derive(Debug)]
pub struct ReadLine<'a, R: ?Sized> {
    reader: &'a mut R,
    bytes: Vec<u8>,
    text: Emptied<'a>,
}

impl<'a, R: ?Sized> ReadLine<'a, R> {
    pub(crate) fn new(reader: &'a mut R, string: &'a mut String) -> Self {
        let (text, bytes) = Emptied::new(string);
        Self {
            reader,
            bytes,
            text,
        }
    }
}

impl<R: AsyncBufRead + Unpin + ?Sized> Step for ReadLine<'_, R> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let outcome = ready!(poll_until(
            Pin::new(&mut *self.reader),
            cx,
            b'\n',
            &mut self.bytes
        ));
        // SAFETY: `bytes` came from `text`, and reading only appends.
        Poll::Ready(outcome.and(unsafe { self.text.refill(mem::take(&mut self.bytes)) }))
    }
}

/// A string whose bytes have been moved out.
#[derive(Debug)]
struct Emptied<'a> {
    string: &'a mut String,
    /// How many there were.
    length: usize,
}

impl<'a> Emptied<'a> {
    fn new(string: &'a mut String) -> (Self, Vec<u8>) {
        let bytes = mem::take(string).into_bytes();
        (
            Self {
                string,
                length: bytes.len(),
            },
            bytes,
        )
    }

    /// Moves the bytes back, and returns how many are new. If those are not UTF-8, they are left out.
    /// The old ones are not checked again, so that gathering many lines takes linear time.
    ///
    /// # Safety
    ///
    /// The first `self.length` of `bytes` must be those that were moved out. That is none on a second
    /// call, which a poll after the end would make.
    unsafe fn refill(&mut self, mut bytes: Vec<u8>) -> io::Result<usize> {
        let old = mem::take(&mut self.length);
        let outcome = match str::from_utf8(&bytes[old..]) {
            Ok(new) => Ok(new.len()),
            Err(_) => {
                // The position in the error counts from the start of the string.
                let error = str::from_utf8(&bytes).expect_err("a part of it is not UTF-8");
                bytes.truncate(old);
                Err(io::Error::new(ErrorKind::InvalidData, error))
            }
        };
        // SAFETY: the old bytes were a string, and any that follow them have just been checked.
        *self.string = unsafe { String::from_utf8_unchecked(bytes) };
        outcome
    }
}
