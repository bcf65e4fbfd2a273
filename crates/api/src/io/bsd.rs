//! Waiting for POSIX asynchronous IO on FreeBSD.

use std::ops::{Deref, DerefMut};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use filch_driver::{Completions, ReadyEvent};

use crate::runtime::context::refuse_in_simulation;
use crate::runtime::driver::with_driver;
use crate::task::coop;

/// Lets a task wait for the end of an operation such as `aio_read`, or of a list given to `lio_listio`.
///
/// The caller starts the operation and collects its result, through the value inside. Dropping an `Aio`
/// cancels nothing, so that value must keep the operation's buffers alive for as long as the kernel uses them.
pub struct Aio<E> {
    source: E,
    completions: Completions,
}

impl<E: AioSource> Aio<E> {
    /// Has `io`, which stands for one operation, report to the current runtime.
    pub fn new_for_aio(mut io: E) -> io::Result<Self> {
        refuse_in_simulation("asynchronous IO")?;
        // The source's own code must not run inside `with_driver`.
        let driver = with_driver(|driver, _| driver.clone());
        let completions =
            driver.watch_completions(|kqueue, token| io.register_borrowed(kqueue, token))?;
        Ok(Aio {
            source: io,
            completions,
        })
    }

    /// Has `io`, which stands for a list of operations, report to the current runtime.
    pub fn new_for_lio(io: E) -> io::Result<Self> {
        // The kernel chooses the filter when the list is submitted, and the driver listens for both.
        Self::new_for_aio(io)
    }

    /// Waits until the kernel has reported an end. It is then ready at every call, until
    /// [`clear_ready`](Self::clear_ready). Only the latest caller is woken.
    ///
    /// # Errors
    ///
    /// If the runtime has shut down.
    pub fn poll_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<AioEvent>> {
        let unit = ready!(coop::poll_proceed(cx));
        let event = ready!(self.completions.poll(cx));
        unit.made_progress();
        Poll::Ready(event.map(AioEvent))
    }

    /// Forgets the report `ev`, so that [`poll_ready`](Self::poll_ready) waits for another. Call it before
    /// submitting again the part of a list that the kernel had no room for. A newer report is kept.
    pub fn clear_ready(&self, ev: AioEvent) {
        self.completions.clear(ev.0);
    }

    /// Stops listening and returns the source. What it reports from then on is lost.
    pub fn into_inner(self) -> E {
        self.source
    }
}

impl<E: AioSource> Deref for Aio<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.source
    }
}

impl<E: AioSource> DerefMut for Aio<E> {
    fn deref_mut(&mut self) -> &mut E {
        &mut self.source
    }
}

impl<E: AioSource + fmt::Debug> fmt::Debug for Aio<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Aio").field(&self.source).finish()
    }
}

/// One report from the kernel, which [`Aio::clear_ready`] takes.
#[derive(Debug)]
pub struct AioEvent(ReadyEvent);

/// An operation, or a list of them, that can be told where to report its end.
///
/// Implement [`register_borrowed`](Self::register_borrowed) and [`deregister`](Self::deregister).
pub trait AioSource {
    /// Sets the operation's `sigevent` to `SIGEV_KEVENT`, with `kq` as the queue and `token` as the value.
    /// The queue stays open for as long as the [`Aio`] lives.
    fn register_borrowed(&mut self, kq: BorrowedFd<'_>, token: usize) {
        #[expect(deprecated, reason = "older sources implement only that method")]
        self.register(kq.as_raw_fd(), token);
    }

    /// The older form of [`register_borrowed`](Self::register_borrowed), which calls this by default.
    #[deprecated = "implement `register_borrowed`"]
    fn register(&mut self, _kq: RawFd, _token: usize) {
        panic!("an `AioSource` must implement `register_borrowed`");
    }

    /// Sets the operation's `sigevent` to report nowhere. [`Aio`] leaves this call to the source's owner,
    /// since an operation must not be changed while it is under way.
    fn deregister(&mut self);
}
