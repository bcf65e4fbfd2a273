//! The operations that append to a `String`.
//!
//! A string cannot hold half of a character, so each moves the string's bytes into its own state while
//! it reads. It moves them back before every wait, since it has no destructor that could: one would
//! make its borrows last longer than they do in Tokio.

use std::io::{self, ErrorKind};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Step;
use super::read::{poll_to_end, poll_until};
use crate::read_buf::{HoldsVec, SpareCapacity};
use crate::{AsyncBufRead, AsyncRead};

/// Appends the rest of a stream, or nothing if that fails.
#[derive(Debug)]
pub struct ReadToString<'a, R: ?Sized> {
    reader: &'a mut R,
    text: SpareCapacity<Text<'a>>,
}

impl<'a, R: ?Sized> ReadToString<'a, R> {
    pub(crate) fn new(reader: &'a mut R, string: &'a mut String) -> Self {
        let text = SpareCapacity::new(Text::new(string));
        Self { reader, text }
    }
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadToString<'_, R> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let Poll::Ready(outcome) = poll_to_end(self.reader, cx, &mut self.text) else {
            // SAFETY: the next `vec` undoes this.
            unsafe { self.text.holder() }.suspend();
            return Poll::Pending;
        };
        let text = self.text.holder_mut();
        let count = text.finish();
        if outcome.is_err() {
            text.string.truncate(text.start);
        }
        Poll::Ready(outcome.and(count))
    }
}

/// Appends a line. If the stream fails, what was read is kept if it is text.
#[derive(Debug)]
pub struct ReadLine<'a, R: ?Sized> {
    reader: &'a mut R,
    text: Text<'a>,
}

impl<'a, R: ?Sized> ReadLine<'a, R> {
    pub(crate) fn new(reader: &'a mut R, string: &'a mut String) -> Self {
        let text = Text::new(string);
        Self { reader, text }
    }
}

impl<R: AsyncBufRead + Unpin + ?Sized> Step for ReadLine<'_, R> {
    type Output = usize;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let (mut reader, text) = (Pin::new(&mut *self.reader), &mut self.text);
        let Poll::Ready(outcome) = poll_until(reader.as_mut(), cx, b'\n', text.vec()) else {
            text.suspend();
            if text.place == Place::String && reader.__unconsume(&text.bytes) {
                text.bytes.clear();
            }
            return Poll::Pending;
        };
        Poll::Ready(outcome.and(text.finish()))
    }
}

/// A string to which bytes are appended. Nothing but this module's own methods may remove any.
#[derive(Debug)]
struct Text<'a> {
    string: &'a mut String,
    /// Its length before the operation.
    start: usize,
    bytes: Vec<u8>,
    /// How many of `bytes` came from the string. They are not checked again, so that gathering many
    /// lines or pieces takes linear time.
    checked: usize,
    place: Place,
}

/// Where the text is.
#[derive(Debug, PartialEq)]
enum Place {
    /// `bytes` holds only the beginning of a character, if anything.
    String,
    /// The string is empty.
    Bytes,
    /// `bytes` holds everything, and is not UTF-8. The string has a copy of the part that is.
    Both,
}

impl<'a> Text<'a> {
    #[inline]
    fn new(string: &'a mut String) -> Self {
        Self {
            start: string.len(),
            string,
            bytes: Vec::new(),
            checked: 0,
            place: Place::String,
        }
    }

    /// Leaves every whole character in the string, in case the operation is dropped.
    fn suspend(&mut self) {
        if self.place != Place::Bytes {
            return;
        }
        let (valid, is_hopeless) = match str::from_utf8(&self.bytes[self.checked..]) {
            Ok(_) => (self.bytes.len(), false),
            Err(error) => (
                self.checked + error.valid_up_to(),
                error.error_len().is_some(),
            ),
        };
        let text = if is_hopeless {
            self.place = Place::Both;
            self.bytes[..valid].to_vec()
        } else {
            self.place = Place::String;
            let rest = self.bytes.drain(valid..).collect();
            mem::replace(&mut self.bytes, rest)
        };
        // SAFETY: the first `checked` bytes were a string, and those up to `valid` have just been checked.
        *self.string = unsafe { String::from_utf8_unchecked(text) };
    }

    /// Returns how many bytes the string has gained. If those are not UTF-8, they are left out.
    #[inline]
    fn finish(&mut self) -> io::Result<usize> {
        let mut bytes = mem::take(self.vec());
        self.place = Place::String;
        let new = &bytes[self.checked..];
        // Most lines are ASCII, for which the first check is several times as fast.
        let outcome = match new.is_ascii() || str::from_utf8(new).is_ok() {
            true => Ok(bytes.len() - self.start),
            false => Err(reject(&mut bytes, self.start)),
        };
        // SAFETY: the first `checked` bytes were a string, and so were the first `start`. Any that follow
        // them have just been checked.
        *self.string = unsafe { String::from_utf8_unchecked(bytes) };
        outcome
    }
}

/// Cuts bytes that are not UTF-8 back to the first `kept`. The position in the error counts from their start.
#[cold]
fn reject(bytes: &mut Vec<u8>, kept: usize) -> io::Error {
    let error = str::from_utf8(bytes).expect_err("a part of it is not UTF-8");
    bytes.truncate(kept);
    io::Error::new(ErrorKind::InvalidData, error)
}

// SAFETY: `suspend` moves the vector into the string, which is borrowed, and this moves it back. It puts
// back the bytes that were cut off, for which there was room, so the rest of the capacity is untouched.
unsafe impl HoldsVec for Text<'_> {
    #[inline]
    fn vec(&mut self) -> &mut Vec<u8> {
        if self.place == Place::String {
            let rest = mem::replace(&mut self.bytes, mem::take(self.string).into_bytes());
            self.checked = self.bytes.len();
            self.bytes.extend_from_slice(&rest);
            self.place = Place::Bytes;
        }
        &mut self.bytes
    }
}
