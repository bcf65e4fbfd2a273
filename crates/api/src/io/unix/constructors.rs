//! The ways to make an [`AsyncFd`].

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use filch_driver::Registration;

use crate::io::Interest;
use crate::io::unix::{AsyncFd, AsyncFdRegisterError, Watched};
use crate::runtime::context::refuse_in_simulation;
use crate::runtime::driver::with_driver;

impl<T: AsFd> AsyncFd<T> {
    /// Watches `inner` for reading and writing. It must be in non-blocking mode.
    ///
    /// What is watched is a duplicate of its descriptor, which the `AsyncFd` owns.
    ///
    /// # Errors
    ///
    /// If the OS cannot watch the descriptor, as Linux cannot a regular file, or cannot duplicate it.
    /// In a simulation it fails with `Unsupported`. The error gives `inner` back.
    pub fn watch(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        AsyncFd::watch_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    /// Like [`watch`](Self::watch), but for `interest` only. A wait for anything else may never end.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Read;
    /// use std::os::unix::net::UnixStream;
    ///
    /// use filch::io::Interest;
    /// use filch::io::unix::AsyncFd;
    ///
    /// # filch::block_on(async {
    /// let (near, far) = UnixStream::pair()?;
    /// near.set_nonblocking(true)?;
    /// let near = AsyncFd::watch_with_interest(near, Interest::READABLE)?;
    ///
    /// // The end of the stream counts as something to read.
    /// drop(far);
    /// let count = near.async_io(Interest::READABLE, |mut near| near.read(&mut [0; 8])).await?;
    /// assert_eq!(count, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn watch_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        let source = watch_duplicate(inner.as_fd(), interest);
        AsyncFd::watching(inner, source)
    }
}

impl<T: AsRawFd> AsyncFd<T> {
    /// As [`watch`](Self::watch), but it watches the descriptor itself. So it takes no second one, and
    /// dropping it closes none but `inner`'s.
    ///
    /// # Safety
    ///
    /// `inner.as_raw_fd()` must be a descriptor that `inner` may use, and that stays open until the
    /// `AsyncFd` is dropped or taken apart. A number that is no descriptor, such as -1, is an error.
    pub unsafe fn register(inner: T) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        // SAFETY: the caller gives the same promise.
        unsafe { AsyncFd::register_with_interest(inner, Interest::READABLE | Interest::WRITABLE) }
    }

    /// As [`watch_with_interest`](Self::watch_with_interest), but it watches the descriptor
    /// itself.
    ///
    /// # Safety
    ///
    /// As for [`register`](Self::register).
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<AsyncFd<T>, AsyncFdRegisterError<T>> {
        // SAFETY: the caller gives the same promise.
        let source = unsafe { watch_itself(inner.as_raw_fd(), interest) };
        AsyncFd::watching(inner, source)
    }
}

/// The constructors that Tokio has deprecated. They ask what [`register`](Self::register) asks, and
/// nothing checks it.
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
        // SAFETY: the docs ask it of the caller. The signature is Tokio's, and is deprecated because it
        // cannot. If the descriptor is closed early, system calls get a stale number; no memory depends on it.
        unsafe { AsyncFd::register_with_interest(inner, interest) }
    }
}

/// # Safety
///
/// If `fd` is open, it must stay so for as long as the result lives.
unsafe fn watch_itself(fd: RawFd, interest: Interest) -> io::Result<Registration<Watched>> {
    if fd < 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: the caller keeps it open. If it is not open, registering fails, and the borrow ends.
    let fd = unsafe { BorrowedFd::borrow_raw(fd) };
    match register(Watched::Inner(fd), interest) {
        // One driver can watch a descriptor only once under each number.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => watch_duplicate(fd, interest),
        outcome => outcome,
    }
}

fn watch_duplicate(fd: BorrowedFd<'_>, interest: Interest) -> io::Result<Registration<Watched>> {
    register(Watched::Duplicate(fd.try_clone_to_owned()?), interest)
}

fn register(watched: Watched, interest: Interest) -> io::Result<Registration<Watched>> {
    refuse_in_simulation("an AsyncFd")?;
    with_driver(|driver, _| driver.register(watched, interest))
}
