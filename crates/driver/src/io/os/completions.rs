//! The ends of POSIX asynchronous operations, which FreeBSD reports through the driver's kqueue.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Sources;
use crate::io::readiness::Readiness;
use crate::io::{Direction, ReadyEvent};

/// A token at which operations report that they have ended, from
/// [`Driver::watch_completions`](crate::Driver::watch_completions).
pub struct Completions {
    sources: Arc<Sources>,
    token: mio::Token,
    readiness: Arc<Readiness>,
}

impl Completions {
    pub(crate) fn new(
        sources: &Arc<Sources>,
        announce: impl FnOnce(BorrowedFd<'_>, usize),
    ) -> io::Result<Self> {
        let readiness = Arc::default();
        let (kqueue, token) = sources.reserve(&readiness)?;
        // This is made first, so that the token is given back if `announce` panics.
        let completions = Completions {
            sources: sources.clone(),
            token,
            readiness,
        };
        announce(kqueue, token.0);
        Ok(completions)
    }

    /// Waits for a report that has not been cleared. Only the latest caller is woken.
    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<io::Result<ReadyEvent>> {
        self.readiness.poll(cx.waker(), Direction::Read)
    }

    /// Forgets `event`, unless a newer one has come.
    pub fn clear(&self, event: ReadyEvent) {
        self.readiness.clear(event);
    }
}

impl Drop for Completions {
    fn drop(&mut self) {
        self.sources.forget(self.token);
    }
}

impl std::fmt::Debug for Completions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Completions").field(&self.token.0).finish()
    }
}
