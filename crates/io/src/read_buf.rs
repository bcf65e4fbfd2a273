//! A buffer that may be uninitialised, and the ways to read into such memory.

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use bytes::BufMut;
use bytes::buf::UninitSlice;

use crate::AsyncRead;

/// The memory that [`AsyncRead::poll_read`] reads into, which need not be initialised.
///
/// ```text
/// |<-- filled -->|<---------- remaining ---------->|
/// |<------ initialized ------>|
/// |<------------------ capacity ------------------>|
/// ```
///
/// A byte that has been initialised stays so, whatever is written to it.
pub struct ReadBuf<'a> {
    /// The first `initialized` bytes are initialised.
    memory: &'a mut [MaybeUninit<u8>],
    /// At most `initialized`.
    filled: usize,
    initialized: usize,
}

impl<'a> ReadBuf<'a> {
    /// An empty buffer over memory that is all initialised.
    #[inline]
    pub fn new(buf: &'a mut [u8]) -> ReadBuf<'a> {
        let initialized = buf.len();
        // SAFETY: the layouts are the same, and the only methods that could make a byte
        // uninitialised are unsafe and forbid it.
        let memory = unsafe { &mut *(std::ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) };
        Self {
            memory,
            filled: 0,
            initialized,
        }
    }

    /// An empty buffer over memory of which nothing is known to be initialised.
    #[inline]
    pub fn uninit(buf: &'a mut [MaybeUninit<u8>]) -> ReadBuf<'a> {
        Self {
            memory: buf,
            filled: 0,
            initialized: 0,
        }
    }

    /// The size of the whole buffer.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.memory.len()
    }

    /// The number of bytes that can still be filled.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.capacity() - self.filled
    }

    /// The bytes that have been read.
    #[inline]
    pub fn filled(&self) -> &[u8] {
        &self.initialized()[..self.filled]
    }

    /// The bytes that have been read.
    #[inline]
    pub fn filled_mut(&mut self) -> &mut [u8] {
        let filled = self.filled;
        &mut self.initialized_mut()[..filled]
    }

    /// The bytes that are known to be initialised, the filled ones included.
    #[inline]
    pub fn initialized(&self) -> &[u8] {
        // SAFETY: the invariant of `memory`.
        unsafe { self.memory[..self.initialized].assume_init_ref() }
    }

    /// The bytes that are known to be initialised, the filled ones included.
    #[inline]
    pub fn initialized_mut(&mut self) -> &mut [u8] {
        // SAFETY: the invariant of `memory`.
        unsafe { self.memory[..self.initialized].assume_init_mut() }
    }

    /// An empty buffer over the next `n` unfilled bytes, or as many as there are. Filling it does
    /// not advance this one.
    #[inline]
    pub fn take(&mut self, n: usize) -> ReadBuf<'_> {
        let length = n.min(self.remaining());
        ReadBuf::uninit(&mut self.memory[self.filled..][..length])
    }

    /// The whole buffer.
    ///
    /// # Safety
    ///
    /// The caller must not make any byte of it uninitialised, also beyond those that are known to be
    /// initialised.
    #[inline]
    pub unsafe fn inner_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        self.memory
    }

    /// The part of the buffer that is not filled.
    ///
    /// # Safety
    ///
    /// As for [`inner_mut`](Self::inner_mut).
    #[inline]
    pub unsafe fn unfilled_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        &mut self.memory[self.filled..]
    }

    /// The part of the buffer that is not filled, zeroed where it was uninitialised.
    #[inline]
    pub fn initialize_unfilled(&mut self) -> &mut [u8] {
        self.initialize_unfilled_to(self.remaining())
    }

    /// The next `n` unfilled bytes, zeroed where they were uninitialised.
    ///
    /// # Panics
    ///
    /// If fewer remain.
    #[inline]
    #[track_caller]
    pub fn initialize_unfilled_to(&mut self, n: usize) -> &mut [u8] {
        let (start, end) = (self.filled, self.end_of_next(n));
        if self.initialized < end {
            self.memory[self.initialized..end].fill(MaybeUninit::new(0));
            self.initialized = end;
        }
        &mut self.initialized_mut()[start..end]
    }

    /// Makes the buffer empty. What was initialised stays so.
    #[inline]
    pub fn clear(&mut self) {
        self.filled = 0;
    }

    /// Counts the next `n` bytes as filled.
    ///
    /// # Panics
    ///
    /// If they are not all initialised.
    #[inline]
    #[track_caller]
    pub fn advance(&mut self, n: usize) {
        self.set_filled(self.filled.saturating_add(n));
    }

    /// Counts the first `n` bytes as filled, which may be fewer than before.
    ///
    /// # Panics
    ///
    /// If they are not all initialised.
    #[inline]
    #[track_caller]
    pub fn set_filled(&mut self, n: usize) {
        let initialized = self.initialized;
        assert!(
            n <= initialized,
            "cannot count {n} bytes as filled: only {initialized} are initialized"
        );
        self.filled = n;
    }

    /// Counts the next `n` unfilled bytes as initialised. It never lowers the count.
    ///
    /// # Safety
    ///
    /// There must be that many, and they must be initialised.
    #[inline]
    pub unsafe fn assume_init(&mut self, n: usize) {
        self.initialized = self.initialized.max(self.filled + n);
    }

    /// Appends to the filled part.
    ///
    /// # Panics
    ///
    /// If there is not enough room.
    #[inline]
    #[track_caller]
    pub fn put_slice(&mut self, buf: &[u8]) {
        let end = self.end_of_next(buf.len());
        self.memory[self.filled..end].write_copy_of_slice(buf);
        self.filled_to(end);
    }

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

    #[inline]
    #[track_caller]
    fn end_of_next(&self, n: usize) -> usize {
        let remaining = self.remaining();
        assert!(
            n <= remaining,
            "{n} bytes do not fit in a buffer with {remaining} remaining"
        );
        self.filled + n
    }

    /// To be called once every byte from `filled` to `end` has been written.
    #[inline]
    fn filled_to(&mut self, end: usize) {
        self.filled = end;
        self.initialized = self.initialized.max(end);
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

impl fmt::Debug for ReadBuf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadBuf")
            .field("filled", &self.filled)
            .field("initialized", &self.initialized)
            .field("capacity", &self.capacity())
            .finish()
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

/// A vector, or a reference to one.
///
/// # Safety
///
/// `vec` must return the same vector each time, as it was left.
pub(crate) unsafe trait HoldsVec {
    fn vec(&mut self) -> &mut Vec<u8>;
}

// SAFETY: it is the vector.
unsafe impl HoldsVec for Vec<u8> {
    fn vec(&mut self) -> &mut Vec<u8> {
        self
    }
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

    /// The vector, to change at will.
    pub(crate) fn vec_mut(&mut self) -> &mut Vec<u8> {
        self.initialized = 0;
        self.vec.vec()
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
