//! The ways to make an [`AsyncFd`].

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use crate::io::Interest;
use crate::io::unix::{AsyncFd, AsyncFdRegisterError};

impl<T: AsFd> AsyncFd<T> {
    /// Watches `inner` for reading and writing. On Linux a regular file is refused.
    pub fn watch(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        AsyncFd::watch_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    /// Watches `inner` for `interest` only. A wait for anything else may never end.
    pub fn watch_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        let fd = inner.as_fd().as_raw_fd();
        AsyncFd::watching(inner, fd, interest)
    }
}

impl<T: AsRawFd> AsyncFd<T> {
    /// As [`watch`](Self::watch), for a value that has only a raw descriptor.
    ///
    /// # Safety
    ///
    /// `inner.as_raw_fd()` must be a descriptor that `inner` may use, until this call returns. A
    /// number that is no descriptor, such as -1, is an error.
    pub unsafe fn register(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        // SAFETY: the caller gives the same promise.
        unsafe { AsyncFd::register_with_interest(inner, Interest::READABLE | Interest::WRITABLE) }
    }

    /// As [`watch_with_interest`](Self::watch_with_interest), for a value that has only a raw
    /// descriptor.
    ///
    /// # Safety
    ///
    /// As for [`register`](Self::register).
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        let fd = inner.as_raw_fd();
        AsyncFd::watching(inner, fd, interest)
    }
}

/// The constructors that Tokio has deprecated.
#[allow(deprecated, reason = "they call each other")]
impl<T: AsRawFd> AsyncFd<T> {
    /// Watches `inner` for reading and writing. On Linux a regular file is refused.
    #[deprecated(note = "nothing proves that the descriptor is `inner`'s; use `AsyncFd::watch`")]
    pub fn new(inner: T) -> io::Result<AsyncFd<T>> {
        Ok(AsyncFd::try_new(inner)?)
    }

    /// Watches `inner` for `interest` only. A wait for anything else may never end.
    #[deprecated(note = "as `AsyncFd::new` is; use `AsyncFd::watch_with_interest`")]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<AsyncFd<T>> {
        Ok(AsyncFd::try_with_interest(inner, interest)?)
    }

    /// As [`new`](Self::new), but a failure hands `inner` back.
    #[deprecated(note = "as `AsyncFd::new` is; use `AsyncFd::watch`")]
    pub fn try_new(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        AsyncFd::try_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    /// As [`with_interest`](Self::with_interest), but a failure hands `inner` back.
    #[deprecated(note = "as `AsyncFd::new` is; use `AsyncFd::watch_with_interest`")]
    pub fn try_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        let fd = inner.as_raw_fd();
        AsyncFd::watching(inner, fd, interest)
    }
}
