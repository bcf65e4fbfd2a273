//! The safe ways to make an [`AsyncFd`], and its `AsFd`. Their bounds are stricter than Tokio's.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use crate::io::Interest;
use crate::io::unix::{AsyncFd, AsyncFdRegisterError};

impl<T: AsFd> AsyncFd<T> {
    /// Watches `inner` for reading and writing. On Linux a regular file is refused.
    pub fn new(inner: T) -> io::Result<AsyncFd<T>> {
        Ok(AsyncFd::try_new(inner)?)
    }

    /// Watches `inner` for `interest` only. A wait for anything else may never end.
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<AsyncFd<T>> {
        Ok(AsyncFd::try_with_interest(inner, interest)?)
    }

    /// As [`new`](Self::new), but a failure hands `inner` back.
    pub fn try_new(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        AsyncFd::try_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    /// As [`with_interest`](Self::with_interest), but a failure hands `inner` back.
    pub fn try_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        let fd = inner.as_fd().as_raw_fd();
        AsyncFd::watch(inner, fd, interest)
    }
}

impl<T: AsFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}
