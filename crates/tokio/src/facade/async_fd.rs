//! The constructors of [`AsyncFd`] that Tokio has deprecated, and its `AsFd`, with Tokio's bounds.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use crate::io::Interest;
use crate::io::unix::{AsyncFd, AsyncFdRegisterError};

#[allow(deprecated, reason = "they call each other")]
impl<T: AsRawFd> AsyncFd<T> {
    /// Watches `inner` for reading and writing. On Linux a regular file is refused.
    #[deprecated(note = "nothing proves that the descriptor is `inner`'s; use `AsyncFd::register`")]
    pub fn new(inner: T) -> io::Result<AsyncFd<T>> {
        Ok(AsyncFd::try_new(inner)?)
    }

    /// Watches `inner` for `interest` only. A wait for anything else may never end.
    #[deprecated(note = "as `AsyncFd::new` is; use `AsyncFd::register_with_interest`")]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<AsyncFd<T>> {
        Ok(AsyncFd::try_with_interest(inner, interest)?)
    }

    /// As [`new`](Self::new), but a failure hands `inner` back.
    #[deprecated(note = "as `AsyncFd::new` is; use `AsyncFd::register`")]
    pub fn try_new(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        AsyncFd::try_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    /// As [`with_interest`](Self::with_interest), but a failure hands `inner` back.
    #[deprecated(note = "as `AsyncFd::new` is; use `AsyncFd::register_with_interest`")]
    pub fn try_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        let fd = inner.as_raw_fd();
        AsyncFd::watch(inner, fd, interest)
    }
}

/// This is the duplicate that is watched, which is known to be open.
impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.get_ref().as_fd()
    }
}
