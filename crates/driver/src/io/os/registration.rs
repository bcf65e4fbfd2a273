//! A source together with its place in the driver.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

use super::source::Watch;
use super::{Source, Sources};
use crate::io::readiness::Readiness;
use crate::io::{Direction, Interest, Ready, ReadyEvent, ReadyFuture};

/// Owns a non-blocking source that the driver watches, from
/// [`Driver::register`](crate::Driver::register).
///
/// Wait for readiness, try the operation, and [`clear`](Self::clear) the event if it would block.
/// Nothing here charges a task's budget. Every wait fails once the driver has shut down.
pub struct Registration<S> {
    /// Before `source`, so that watching ends before the descriptor is closed.
    entry: Entry,
    source: S,
}

impl<S: Source> Registration<S> {
    pub(crate) fn new(sources: &Arc<Sources>, source: S, interest: Interest) -> io::Result<Self> {
        let mut watch = Watch::new(&source)?;
        let readiness = Arc::<Readiness>::default();
        let token = sources.add(&mut watch, interest, &readiness)?;
        let entry = Entry {
            readiness,
            watched: Some(Watched {
                sources: sources.clone(),
                token,
                watch,
            }),
        };
        Ok(Registration { entry, source })
    }
}

impl<S> Registration<S> {
    /// For a source that the OS does not know.
    #[cfg(feature = "sim")]
    pub fn notified_by(notifier: crate::Notifier, source: S) -> Self {
        let entry = Entry {
            readiness: notifier.0,
            watched: None,
        };
        Registration { entry, source }
    }

    /// The source.
    pub fn get_ref(&self) -> &S {
        &self.source
    }

    /// The OS's number for the source, unless it is simulated or a named pipe.
    #[inline]
    pub fn descriptor(&self) -> Option<u64> {
        self.entry.watched.as_ref()?.watch.descriptor()
    }

    /// Stops watching the source and returns it.
    pub fn into_inner(self) -> S {
        self.source
    }

    /// Waits for readiness or a pending error. Only the latest caller in a direction is woken.
    pub fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
    ) -> Poll<io::Result<ReadyEvent>> {
        self.entry.readiness.poll(cx.waker(), direction)
    }

    /// Waits for a state in `interest`, or for its end. Use [`or_failure`](crate::or_failure) to hear of errors too.
    pub fn ready(&self, interest: Interest) -> ReadyFuture<'_> {
        self.entry.readiness.wait(interest)
    }

    /// The cached states that would end a wait for `interest`, which may be none. After a shutdown, none is an
    /// error.
    pub fn ready_now(&self, interest: Interest) -> io::Result<ReadyEvent> {
        self.entry.readiness.last_known(interest.mask())
    }

    /// Counts a source that nobody waits for yet as ready, so that it is tried before any event.
    pub fn assume_ready(&mut self, ready: Ready) {
        self.entry.readiness.assume(ready);
    }

    /// Counts the source as not writable, whatever its events say, until the returned waker is
    /// woken. Returns `None` if such a hold has begun already.
    #[must_use = "writers wait until this is woken"]
    pub fn hold_writers(&self) -> Option<Waker> {
        let readiness = &self.entry.readiness;
        readiness.hold_writers().then(|| readiness.clone().into())
    }

    /// Whether a [hold](Self::hold_writers) has begun and not ended.
    pub fn holds_writers(&self) -> bool {
        self.entry.readiness.holds_writers()
    }

    /// Forgets the states in `event` after an operation found them used up, unless a newer event
    /// has come. On Windows this also asks the OS for the next event, so every `WouldBlock` must
    /// lead here.
    ///
    /// A closed state is kept for as long as it is true, since no further event would report it.
    pub fn clear(&self, mut event: ReadyEvent) {
        if event.ready.intersects(Ready::CLOSED) {
            let watched = self.entry.watched.as_ref();
            event.ready = event.ready - watched.map_or(Ready::CLOSED, |it| it.watch.still_closed());
        }
        self.entry.readiness.clear(event);
        #[cfg(windows)]
        if let Some(watched) = &self.entry.watched {
            watched.watch.rearm();
        }
    }

    /// Runs `operation` if the source is ready for it, and clears the readiness if it would block.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        let event = self.ready_now(interest)?;
        if event.ready.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        operation().inspect_err(|error| {
            if error.kind() == io::ErrorKind::WouldBlock {
                self.clear(event);
            }
        })
    }
}

impl<S: fmt::Debug> fmt::Debug for Registration<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

// A panic cannot leave the driver's state half-changed, since no user code runs under its locks.
impl std::panic::UnwindSafe for Entry {}
impl std::panic::RefUnwindSafe for Entry {}

struct Entry {
    /// `None` in a simulation. Before `readiness`, so that the table's reference is not the last.
    watched: Option<Watched>,
    readiness: Arc<Readiness>,
}

struct Watched {
    sources: Arc<Sources>,
    token: mio::Token,
    watch: Watch,
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.sources.remove(&mut self.watch, self.token);
    }
}
