//! Waiting on any Unix descriptor.
//!
//! Use [`AsyncFd`] for a descriptor that filch has no type for, such as a terminal, an eventfd, or a
//! socket that a C library owns. It tells a task when to try a read or write, and the task makes the
//! call itself. For ordinary sockets and pipes, [`net`](crate::net) is simpler. Regular files count as
//! always ready, so for those use `fs`.

mod constructors;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::task::{Context, Poll};
use std::{error, fmt, io};

use filch_driver::{Direction, ReadyEvent, Registration, or_failure};

use super::{Interest, Ready};
use crate::sys::wait::{self, would_block};

/// Lets a task wait until a descriptor is ready: a pipe, a terminal, an eventfd, a raw socket.
///
/// The descriptor must be in non-blocking mode, and the caller does the reading and writing. The
/// OS reports only changes, so readiness lasts until it is cleared, and must be cleared only after
/// an operation has failed with `WouldBlock`. The `try_io` and `async_io` methods see to that.
///
/// [`watch`](Self::watch) watches a duplicate of the descriptor, which the `AsyncFd` owns. Replacing or
/// closing the inner value's descriptor is then safe, and does not change what is watched. Tokio's
/// constructors, such as [`register`](Self::register), watch the descriptor itself, which must stay open.
///
/// Any number of tasks may await the methods that take `&self`. The `poll_` methods remember one
/// waker for reading and one for writing: the latest.
///
/// A pending error ends the wait of the `poll_` methods, `try_io` and `async_io`, whatever the
/// interest. Clearing it there does not take it from a task that waits for [`Interest::ERROR`].
///
/// # Examples
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// use filch::io::{Interest, unix::AsyncFd};
///
/// # filch::block_on(async {
/// let (near, mut far) = UnixStream::pair()?;
/// near.set_nonblocking(true)?;
/// let near = AsyncFd::watch(near)?;
/// far.write_all(b"hi")?;
///
/// let mut buf = [0; 8];
/// let count = near.async_io(Interest::READABLE, |mut near| near.read(&mut buf)).await?;
/// assert_eq!(&buf[..count], b"hi");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// `async_io` is the shortest way. [`readable`](Self::readable) and [`writable`](Self::writable) return
/// an [`AsyncFdReadyGuard`], for code that runs the loop itself.
pub struct AsyncFd<T> {
    /// Before `inner`, so that watching ends before the descriptor is closed.
    source: Registration<Watched>,
    inner: T,
}

/// The descriptor that the driver knows.
enum Watched {
    /// The inner value's own. Its lifetime is really that of the `AsyncFd`.
    Inner(BorrowedFd<'static>),
    Duplicate(OwnedFd),
}

impl AsFd for Watched {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Watched::Inner(fd) => *fd,
            Watched::Duplicate(fd) => fd.as_fd(),
        }
    }
}

/// The methods that come in a shared and an exclusive form.
macro_rules! access {
    (
        $guard:ident, $ready:ident, $readable:ident, $writable:ident, $poll_read:ident,
        $poll_write:ident, $try_io:ident, $async_io:ident $(, $mutable:tt)?
    ) => {
        /// Waits until the descriptor is ready for any part of `interest`.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost: readiness lasts until it is cleared.
        pub async fn $ready(&$($mutable)? self, interest: Interest) -> io::Result<$guard<'_, T>> {
            let event = wait::readiness(&self.source, interest).await?;
            Ok($guard { fd: self, event })
        }

        /// Waits until the descriptor can be read.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost.
        pub async fn $readable(&$($mutable)? self) -> io::Result<$guard<'_, T>> {
            self.$ready(Interest::READABLE).await
        }

        /// Waits until the descriptor can be written.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost.
        pub async fn $writable(&$($mutable)? self) -> io::Result<$guard<'_, T>> {
            self.$ready(Interest::WRITABLE).await
        }

        /// Polls until the descriptor can be read, or has an error to report.
        pub fn $poll_read(&$($mutable)? self, cx: &mut Context<'_>) -> Poll<io::Result<$guard<'_, T>>> {
            wait::poll(&self.source, cx, Direction::Read).map_ok(|event| $guard { fd: self, event })
        }

        /// Polls until the descriptor can be written, or has an error to report.
        pub fn $poll_write(&$($mutable)? self, cx: &mut Context<'_>) -> Poll<io::Result<$guard<'_, T>>> {
            wait::poll(&self.source, cx, Direction::Write).map_ok(|event| $guard { fd: self, event })
        }

        /// Runs `operation` if the descriptor is thought to be ready for `interest`, and otherwise
        /// fails with `WouldBlock`. If `operation` returns `WouldBlock`, the readiness is cleared.
        pub fn $try_io<R>(
            &$($mutable)? self,
            interest: Interest,
            operation: impl FnOnce(&$($mutable)? T) -> io::Result<R>,
        ) -> io::Result<R> {
            let interest = or_failure(interest);
            self.source.try_io(interest, || operation(&$($mutable)? self.inner))
        }

        /// Runs `operation` whenever the descriptor is ready for `interest`, until it returns
        /// anything but `WouldBlock`.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost: if the future is dropped, every call so far returned `WouldBlock`.
        pub async fn $async_io<R>(
            &$($mutable)? self,
            interest: Interest,
            mut operation: impl FnMut(&$($mutable)? T) -> io::Result<R>,
        ) -> io::Result<R> {
            loop {
                let event = wait::until(&self.source, or_failure(interest)).await?;
                let mut guard = $guard { fd: &$($mutable)? *self, event };
                if let Ok(outcome) = guard.try_io(|fd| operation(&$($mutable)? fd.inner)) {
                    return outcome;
                }
            }
        }
    };
}

impl<T> AsyncFd<T> {
    /// The inner value.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The inner value, to change.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Stops watching, and returns the inner value.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::{Read, Write};
    /// use std::os::unix::net::UnixStream;
    ///
    /// use filch::io::unix::AsyncFd;
    ///
    /// # filch::block_on(async {
    /// let (near, mut far) = UnixStream::pair()?;
    /// near.set_nonblocking(true)?;
    /// let watched = AsyncFd::watch(near)?;
    /// watched.writable().await?.retain_ready();
    ///
    /// // The descriptor stays open.
    /// watched.into_inner().write_all(b"!")?;
    /// assert_eq!(far.read(&mut [0; 8])?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn into_inner(self) -> T {
        self.inner
    }

    access! {
        AsyncFdReadyGuard, ready, readable, writable, poll_read_ready, poll_write_ready,
        try_io, async_io
    }
    access! {
        AsyncFdReadyMutGuard, ready_mut, readable_mut, writable_mut, poll_read_ready_mut,
        poll_write_ready_mut, try_io_mut, async_io_mut, mut
    }

    fn watching(
        inner: T,
        source: io::Result<Registration<Watched>>,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        match source {
            Ok(source) => Ok(AsyncFd { source, inner }),
            Err(cause) => Err(AsyncFdRegisterError { inner, cause }),
        }
    }
}

impl<T: AsRawFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.inner.as_raw_fd()
    }
}

/// This is the descriptor that is watched.
impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.get_ref().as_fd()
    }
}

impl<T: fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AsyncFd").field(&self.inner).finish()
    }
}

/// Says that an [`AsyncFd`] was reported ready. The report may be out of date, so an operation can
/// still fail with `WouldBlock`.
///
/// [`try_io`](Self::try_io) then clears the readiness, so that the next wait lasts until a new event.
/// Dropping the guard leaves the readiness in place.
///
/// # Examples
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// use filch::io::unix::AsyncFd;
///
/// # filch::block_on(async {
/// let (near, mut far) = UnixStream::pair()?;
/// near.set_nonblocking(true)?;
/// let near = AsyncFd::watch(near)?;
/// far.write_all(b"event")?;
///
/// let mut buf = [0; 8];
/// let count = loop {
///     let mut guard = near.readable().await?;
///     if let Ok(outcome) = guard.try_io(|near| near.get_ref().read(&mut buf)) {
///         break outcome?;
///     }
/// };
/// assert_eq!(&buf[..count], b"event");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
#[must_use = "call `try_io`, `clear_ready` or `retain_ready`"]
pub struct AsyncFdReadyGuard<'a, T> {
    fd: &'a AsyncFd<T>,
    event: ReadyEvent,
}

/// Like [`AsyncFdReadyGuard`], but with exclusive access to the inner value. The methods of [`AsyncFd`]
/// that end in `_mut` return it.
///
/// # Examples
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// use filch::io::unix::AsyncFd;
///
/// # filch::block_on(async {
/// let (near, mut far) = UnixStream::pair()?;
/// near.set_nonblocking(true)?;
/// let mut near = AsyncFd::watch(near)?;
///
/// let count = loop {
///     let mut guard = near.writable_mut().await?;
///     if let Ok(outcome) = guard.try_io(|near| near.get_mut().write(b"go")) {
///         break outcome?;
///     }
/// };
/// assert_eq!(far.read(&mut [0; 8])?, count);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
#[must_use = "call `try_io`, `clear_ready` or `retain_ready`"]
pub struct AsyncFdReadyMutGuard<'a, T> {
    fd: &'a mut AsyncFd<T>,
    event: ReadyEvent,
}

macro_rules! guard_methods {
    ($fd:ty) => {
        /// The states that were reported, less those cleared through this guard.
        pub fn ready(&self) -> Ready {
            self.event.ready
        }

        /// Forgets the readiness, so that the next wait lasts until a new event. Call it only after
        /// an operation has failed with `WouldBlock`. An event newer than the guard is kept.
        ///
        /// So are the end of the stream and a hang-up, for as long as they are true. Tokio keeps
        /// them for ever. But Linux reports a socket's passing error, such as a refused datagram, as
        /// [`Ready::WRITE_CLOSED`], and a FIFO can get a new writer, and then the caller would spin.
        pub fn clear_ready(&mut self) {
            self.clear_ready_matching(Ready::ALL);
        }

        /// As [`clear_ready`](Self::clear_ready), for the states in `ready` only. Use it after
        /// waiting for several interests, of which one is used up.
        pub fn clear_ready_matching(&mut self, ready: Ready) {
            let mut cleared = self.event;
            cleared.ready = cleared.ready & ready;
            self.fd.source.clear(cleared);
            self.event.ready = self.event.ready - ready;
        }

        /// Does nothing but say that the readiness is kept on purpose.
        pub fn retain_ready(&mut self) {}

        /// Runs `operation`. If that fails with `WouldBlock`, clears the readiness and returns
        /// [`TryIoError`]: wait again.
        pub fn try_io<R>(
            &mut self,
            operation: impl FnOnce($fd) -> io::Result<R>,
        ) -> Result<io::Result<R>, TryIoError> {
            let outcome = operation(self.fd);
            if would_block(&outcome) {
                self.clear_ready();
                return Err(TryIoError(()));
            }
            Ok(outcome)
        }
    };
}

impl<'a, T> AsyncFdReadyGuard<'a, T> {
    guard_methods!(&'a AsyncFd<T>);

    /// The `AsyncFd`.
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        self.fd
    }

    /// The inner value.
    pub fn get_inner(&self) -> &'a T {
        &self.fd.inner
    }
}

impl<T> AsyncFdReadyMutGuard<'_, T> {
    guard_methods!(&mut AsyncFd<T>);

    /// The `AsyncFd`.
    pub fn get_ref(&self) -> &AsyncFd<T> {
        self.fd
    }

    /// The `AsyncFd`, to change.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.fd
    }

    /// The inner value.
    pub fn get_inner(&self) -> &T {
        &self.fd.inner
    }

    /// The inner value, to change.
    pub fn get_inner_mut(&mut self) -> &mut T {
        &mut self.fd.inner
    }
}

/// The operation that was given to a guard's `try_io` failed with `WouldBlock`. The readiness has been
/// cleared, so wait again.
///
/// # Examples
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// use filch::io::unix::AsyncFd;
///
/// # filch::block_on(async {
/// let (near, mut far) = UnixStream::pair()?;
/// near.set_nonblocking(true)?;
/// let near = AsyncFd::watch(near)?;
/// far.write_all(b"x")?;
///
/// let mut guard = near.readable().await?;
/// let mut read = || guard.try_io(|near| near.get_ref().read(&mut [0; 8]));
/// assert!(matches!(read(), Ok(Ok(1))));
/// assert!(read().is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct TryIoError(());

/// A descriptor could not be watched. This holds the value that it came from.
pub struct AsyncFdRegisterError<T> {
    inner: T,
    cause: io::Error,
}

/// The former name of [`AsyncFdRegisterError`].
#[deprecated = "it is now named `AsyncFdRegisterError`"]
pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;

impl<T> AsyncFdRegisterError<T> {
    /// The value, and why it was refused.
    pub fn into_parts(self) -> (T, io::Error) {
        (self.inner, self.cause)
    }
}

impl<T> fmt::Debug for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.cause, f)
    }
}

impl<T> fmt::Display for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl<T> error::Error for AsyncFdRegisterError<T> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(&self.cause)
    }
}

impl<T> From<AsyncFdRegisterError<T>> for io::Error {
    fn from(error: AsyncFdRegisterError<T>) -> io::Error {
        error.cause
    }
}
