//! Waiting out a "try later" of which no event announces the end.
//!
//! The OS says so when a Unix listener's backlog is full, when the receiver of an unconnected Unix
//! datagram socket is full, and when it lacks buffers. The only way is to try again after a pause.

use std::future::poll_fn;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;
use std::task::Poll;
use std::{error, fmt, io};

use filch_driver::{Driver, Registration, Timer, TimerState};
use parking_lot::Mutex;

use crate::runtime::driver::with_driver;
use crate::sys::backoff::Backoff;

/// Waits for the next pause to pass.
pub(super) async fn pause(backoff: &mut Backoff) -> io::Result<()> {
    let driver = with_driver(|driver, _| driver.clone());
    let deadline = driver.now() + backoff.next_pause();
    let mut armed: Option<Timer> = None;
    poll_fn(|cx| {
        let state = match &mut armed {
            Some(timer) => timer.poll(cx.waker()),
            None => match driver.arm(0, deadline, cx.waker().clone()) {
                Ok(timer) => armed.insert(timer).poll(cx.waker()),
                Err((state, _)) => state,
            },
        };
        match state {
            TimerState::Armed => Poll::Pending,
            TimerState::Elapsed => Poll::Ready(Ok(())),
            TimerState::ShutDown => Poll::Ready(Err(filch_driver::shut_down_error())),
        }
    })
    .await
}

/// The pauses of one socket's writers.
///
/// During a pause the socket counts as not writable. Without that, a loop on `writable` would spin:
/// on Linux each refused Unix datagram causes a new event.
pub(super) struct WriteBackoff {
    driver: Driver,
    /// Made at the first refusal, which most sockets never meet.
    state: OnceLock<Box<Mutex<Pauses>>>,
}

#[derive(Default)]
struct Pauses {
    backoff: Backoff,
    /// Ends the current pause.
    timer: Option<Timer>,
}

impl WriteBackoff {
    pub(super) fn new(driver: Driver) -> WriteBackoff {
        WriteBackoff {
            driver,
            state: OnceLock::new(),
        }
    }

    /// Begins a pause, unless there is one.
    #[cold]
    pub(super) fn refused<S>(&self, source: &Registration<S>) {
        // Under the lock, so that the timer of an earlier pause cannot replace that of a later one.
        let mut pauses = self.state.get_or_init(Box::default).lock();
        let Some(release) = source.hold_writers() else {
            return;
        };
        let deadline = self.driver.now() + pauses.backoff.next_pause();
        match self.driver.arm(0, deadline, release) {
            Ok(timer) => pauses.timer = Some(timer),
            Err((_, release)) => {
                drop(pauses);
                release.wake();
            }
        }
    }

    /// The OS's own error, if `refusal` is for lack of buffers and no write has succeeded for long.
    #[cold]
    pub(super) fn lasting_cause(&self, refusal: &io::Error) -> Option<io::Error> {
        let TryLater(cause) = refusal.get_ref()?.downcast_ref()?;
        let lasts = cause.kind() != io::ErrorKind::WouldBlock
            && self.state.get()?.lock().backoff.has_waited_long();
        (cause.raw_os_error().filter(|_| lasts)).map(io::Error::from_raw_os_error)
    }

    /// Makes the next pause short again.
    #[inline]
    pub(super) fn succeeded(&self) {
        if let Some(pauses) = self.state.get() {
            pauses.lock().backoff = Backoff::default();
        }
    }
}

// No user code runs under this lock or the driver's, so a panic leaves nothing half-changed.
impl UnwindSafe for WriteBackoff {}
impl RefUnwindSafe for WriteBackoff {}

/// Marks `cause` as such a refusal. To callers of the `try_` methods it is a plain `WouldBlock`.
pub(super) fn try_later(cause: io::Error) -> io::Error {
    io::Error::new(io::ErrorKind::WouldBlock, TryLater(cause))
}

pub(super) fn is_try_later(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<TryLater>())
}

#[derive(Debug)]
struct TryLater(io::Error);

impl fmt::Display for TryLater {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl error::Error for TryLater {}
