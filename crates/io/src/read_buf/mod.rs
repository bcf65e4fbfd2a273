//! A buffer that may be uninitialised, and the ways to read into such memory.

use std::mem::MaybeUninit;
use std::{fmt, ptr};

#[cfg(feature = "util")]
mod fill;
#[cfg(feature = "util")]
pub(crate) use self::fill::{HoldsVec, SpareCapacity, poll_read_chunk};

/// The memory that [`AsyncRead::poll_read`](crate::AsyncRead::poll_read) reads into, which need not be initialised.
///
/// ```text
/// |<-- filled -->|<---------- remaining ---------->|
/// |<------ initialized ------>|
/// |<------------------ capacity ------------------>|
/// ```
///
/// A byte that has been initialised stays so, whatever is written to it.
///
/// A reader appends with [`put_slice`](Self::put_slice), and its caller finds the result in
/// [`filled`](Self::filled). Only code that implements or polls `AsyncRead` by hand needs this type.
///
/// # Examples
///
/// ```
/// use std::future::poll_fn;
/// use std::pin::Pin;
///
/// use filch::io::{AsyncRead, ReadBuf};
///
/// # filch::block_on(async {
/// let mut memory = [0; 8];
/// let mut buf = ReadBuf::new(&mut memory);
/// let mut reader = "abc".as_bytes();
/// poll_fn(|cx| AsyncRead::poll_read(Pin::new(&mut reader), cx, &mut buf)).await?;
/// assert_eq!((buf.filled(), buf.remaining()), (&b"abc"[..], 5));
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct ReadBuf<'a> {
    /// The first `initialized` bytes are initialised.
    memory: &'a mut [MaybeUninit<u8>],
    /// At most `initialized`.
    filled: usize,
    initialized: usize,
}

impl<'a> ReadBuf<'a> {
    /// Makes an empty buffer over memory that is all initialised.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [0; 8];
    /// let buf = ReadBuf::new(&mut memory);
    /// assert_eq!((buf.filled().len(), buf.initialized().len()), (0, 8));
    /// ```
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

    /// Makes an empty buffer over memory that may be uninitialised, which saves zeroing it.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::mem::MaybeUninit;
    ///
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [MaybeUninit::uninit(); 4096];
    /// let mut buf = ReadBuf::uninit(&mut memory);
    /// buf.put_slice(b"ping");
    /// assert_eq!(buf.initialized(), b"ping");
    /// ```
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

    /// The bytes that have been read, to change in place.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [0; 8];
    /// let mut buf = ReadBuf::new(&mut memory);
    /// buf.put_slice(b"get");
    /// buf.filled_mut().make_ascii_uppercase();
    /// assert_eq!(buf.filled(), b"GET");
    /// ```
    #[inline]
    pub fn filled_mut(&mut self) -> &mut [u8] {
        let filled = self.filled;
        &mut self.initialized_mut()[..filled]
    }

    /// The bytes that are known to be initialised, the filled ones included.
    #[inline]
    pub fn initialized(&self) -> &[u8] {
        // SAFETY: the invariant of `memory`.
        unsafe { &*(ptr::from_ref(&self.memory[..self.initialized]) as *const [u8]) }
    }

    /// The bytes that are known to be initialised, the filled ones included, to change in place.
    #[inline]
    pub fn initialized_mut(&mut self) -> &mut [u8] {
        // SAFETY: the invariant of `memory`.
        unsafe { &mut *(ptr::from_mut(&mut self.memory[..self.initialized]) as *mut [u8]) }
    }

    /// An empty buffer over the next `n` unfilled bytes, or as many as there are. Filling it does
    /// not advance this one.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [0; 8];
    /// let mut buf = ReadBuf::new(&mut memory);
    /// let mut window = ReadBuf::take(&mut buf, 2);
    /// window.put_slice(b"ok");
    /// assert_eq!(window.remaining(), 0);
    ///
    /// assert!(buf.filled().is_empty());
    /// buf.advance(2);
    /// assert_eq!(buf.filled(), b"ok");
    /// ```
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
    ///
    /// # Examples
    ///
    /// Filling the buffer from code that needs a `&mut [u8]`:
    ///
    /// ```
    /// use std::mem::MaybeUninit;
    ///
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [MaybeUninit::uninit(); 16];
    /// let mut buf = ReadBuf::uninit(&mut memory);
    ///
    /// let count = std::io::Read::read(&mut "from std".as_bytes(), buf.initialize_unfilled())?;
    /// buf.advance(count);
    /// assert_eq!(buf.filled(), b"from std");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn initialize_unfilled(&mut self) -> &mut [u8] {
        self.initialize_unfilled_to(self.remaining())
    }

    /// The next `n` unfilled bytes, zeroed where they were uninitialised.
    ///
    /// # Panics
    ///
    /// If `n` is more than [`remaining`](Self::remaining).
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
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [0; 8];
    /// let mut buf = ReadBuf::new(&mut memory);
    /// buf.put_slice(b"data\0\0");
    /// // Take the padding off again.
    /// buf.set_filled(4);
    /// assert_eq!((buf.filled(), buf.remaining()), (&b"data"[..], 4));
    /// ```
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

    /// Copies `buf` to the end of the filled part.
    ///
    /// # Panics
    ///
    /// If `buf` is longer than [`remaining`](Self::remaining).
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::ReadBuf;
    ///
    /// let mut memory = [0; 4];
    /// let mut buf = ReadBuf::new(&mut memory);
    ///
    /// let message = b"too long";
    /// let (now, later) = message.split_at(message.len().min(buf.remaining()));
    /// buf.put_slice(now);
    /// assert_eq!((buf.filled(), later), (&b"too "[..], &b"long"[..]));
    /// ```
    #[inline]
    #[track_caller]
    pub fn put_slice(&mut self, buf: &[u8]) {
        let end = self.end_of_next(buf.len());
        // SAFETY: `MaybeUninit<u8>` has the layout of `u8`, and nothing is written through this view.
        let source = unsafe { &*(ptr::from_ref(buf) as *const [MaybeUninit<u8>]) };
        self.memory[self.filled..end].copy_from_slice(source);
        self.filled_to(end);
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

impl fmt::Debug for ReadBuf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadBuf")
            .field("filled", &self.filled)
            .field("initialized", &self.initialized)
            .field("capacity", &self.capacity())
            .finish()
    }
}
