//! Filling a [`ReadBuf`], or the spare room of another buffer, from a reader.

use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use bytes::buf::UninitSlice;

use crate::{AsyncRead, ReadBuf};

impl ReadBuf<'_> {
    /// Fills what remains with `byte`.
    pub(crate) fn put_repeated(&mut self, byte: u8) {
        self.memory[self.filled..].fill(MaybeUninit::new(byte));
        self.filled_to(self.capacity());
    }

    /// Has `reader` append at most `limit` bytes, and returns how many it did.
    ///
    /// The reader is given a buffer of its own, and is caught if it swaps that for another: the
    /// counts would then describe other memory.
    #[inline]
    pub(crate) fn poll_append<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        let known = self.initialized - self.filled;
        let mut window = self.take(limit);
        window.initialized = known.min(window.capacity());
        let lent = std::ptr::from_ref(window.memory);
        let outcome = reader.poll_read(cx, &mut window);
        assert!(
            std::ptr::eq(lent, window.memory),
            "`poll_read` replaced the buffer that it was given"
        );
        let ReadBuf {
            filled,
            initialized,
            ..
        } = window;
        self.initialized = self.initialized.max(self.filled + initialized);
        ready!(outcome)?;
        self.filled += filled;
        Poll::Ready(Ok(filled))
    }
}

// SAFETY: `chunk_mut` is the unfilled part, whose length `remaining_mut` gives, and an `UninitSlice`
// has no safe way to make a byte uninitialised.
unsafe impl BufMut for ReadBuf<'_> {
    #[inline]
    fn remaining_mut(&self) -> usize {
        self.remaining()
    }

    #[inline]
    unsafe fn advance_mut(&mut self, cnt: usize) {
        // The caller has written them.
        self.filled_to(self.end_of_next(cnt));
    }

    #[inline]
    fn chunk_mut(&mut self) -> &mut UninitSlice {
        UninitSlice::uninit(&mut self.memory[self.filled..])
    }
}

/// Reads once into the next chunk of `buf`.
pub(crate) fn poll_read_chunk<R: AsyncRead + ?Sized, B: BufMut + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    buf: &mut B,
) -> Poll<io::Result<usize>> {
    // SAFETY: a `ReadBuf` neither reads bytes that it has not seen written, nor un-initialises any.
    let chunk = unsafe { buf.chunk_mut().as_uninit_slice_mut() };
    let count = ready!(ReadBuf::uninit(chunk).poll_append(reader, cx, usize::MAX))?;
    // SAFETY: that many bytes at the start of the chunk were filled.
    unsafe { buf.advance_mut(count) };
    Poll::Ready(Ok(count))
}

/// Reads into the spare capacity of a vector, and remembers how much of that is initialised, so that
/// a reader that needs zeroed memory does not zero it again at each read.
#[derive(Debug)]
pub(crate) struct SpareCapacity<V> {
    vec: V,
    /// The bytes past the vector's length that are initialised.
    initialized: usize,
}

/// What leads to a vector.
///
/// # Safety
///
/// `vec` must return the same vector each time, as it was left.
pub(crate) unsafe trait HoldsVec {
    fn vec(&mut self) -> &mut Vec<u8>;
}

// SAFETY: nothing else can touch the vector while it is borrowed.
unsafe impl HoldsVec for &mut Vec<u8> {
    fn vec(&mut self) -> &mut Vec<u8> {
        self
    }
}

impl<V> SpareCapacity<V> {
    pub(crate) fn new(vec: V) -> Self {
        Self {
            vec,
            initialized: 0,
        }
    }
}

impl<V: HoldsVec> SpareCapacity<V> {
    pub(crate) fn vec(&mut self) -> &Vec<u8> {
        self.vec.vec()
    }

    /// What holds the vector, to change at will.
    pub(crate) fn holder_mut(&mut self) -> &mut V {
        self.initialized = 0;
        &mut self.vec
    }

    /// The same, without forgetting what is initialised.
    ///
    /// # Safety
    ///
    /// The holder's next `vec` must give the same memory, with the same length and contents.
    pub(crate) unsafe fn holder(&mut self) -> &mut V {
        &mut self.vec
    }

    /// Reads once, without growing the vector.
    pub(crate) fn poll_read<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        let vec = self.vec.vec();
        let mut spare = ReadBuf::uninit(vec.spare_capacity_mut());
        spare.initialized = self.initialized;
        let outcome = spare.poll_append(reader, cx, usize::MAX);
        let ReadBuf {
            filled,
            initialized,
            ..
        } = spare;
        self.initialized = initialized - filled;
        // SAFETY: that many bytes at the start of the spare capacity were filled.
        unsafe { vec.set_len(vec.len() + filled) };
        outcome
    }
}
