//! Which of the threads in a local executor's `block_on` runs its tasks.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, Waker};

use filch_core::sync::{AtomicUsize, Mutex};

use crate::parker::Parker;
use crate::poll::MainFuture;

/// The right to run the tasks. One caller holds it, and the others poll only their own futures.
#[derive(Default)]
pub(super) struct RunLock {
    /// Ordering: the Release that frees it pairs with the Acquire that takes it next.
    state: AtomicUsize,
    /// They are unparked when it is released as [`AWAITED`]. A caller makes it so while it has this locked, so the
    /// holder finds that caller here.
    waiting: Mutex<Vec<Arc<Parker>>>,
}

const FREE: usize = 0;
const HELD: usize = 1;
const AWAITED: usize = 2;

/// Releases the [`RunLock`] when dropped.
pub(super) struct RunGuard<'a>(&'a RunLock);

impl RunLock {
    /// Takes the lock, and polls `main` for as long as another caller holds it. Fails with the output of `main` if
    /// that comes first.
    pub(super) fn lock_or_finish<F: Future>(
        &self,
        main: &mut MainFuture<'_, F>,
    ) -> Result<RunGuard<'_>, F::Output> {
        if (self.state.compare_exchange(FREE, HELD, Acquire, Relaxed)).is_ok() {
            return Ok(RunGuard(self));
        }
        let parker = Arc::new(Parker::default());
        let waker = Waker::from(parker.clone());
        let is_ours = |other: &Arc<Parker>| Arc::ptr_eq(other, &parker);
        scopeguard::defer!(self.waiting.lock().retain(|other| !is_ours(other)));
        loop {
            let mut waiting = self.waiting.lock();
            if self.state.swap(AWAITED, Acquire) == FREE {
                return Ok(RunGuard(self));
            }
            if !waiting.iter().any(is_ours) {
                waiting.push(parker.clone());
            }
            drop(waiting);
            if let Poll::Ready(output) = main.poll(&waker) {
                return Err(output);
            }
            parker.park(None);
        }
    }
}

impl Drop for RunGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.state.swap(FREE, Release) == AWAITED {
            let waiting = std::mem::take(&mut *self.0.waiting.lock());
            waiting.iter().for_each(|parker| parker.unpark());
        }
    }
}
