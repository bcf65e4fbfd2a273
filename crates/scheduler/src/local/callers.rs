//! Which of the threads in a local executor's `block_on` runs its tasks.

use std::sync::Arc;
use std::task::{Poll, Waker};

use filch_core::sync::Mutex;

use crate::parker::Parker;
use crate::poll::MainFuture;

/// The right to run the tasks. One caller holds it, and the others poll only their own futures.
#[derive(Default)]
pub(super) struct RunLock(Mutex<Callers>);

#[derive(Default)]
struct Callers {
    is_locked: bool,
    /// They are unparked when it is released.
    waiting: Vec<Arc<Parker>>,
}

/// Releases the [`RunLock`] when dropped.
pub(super) struct RunGuard<'a>(&'a RunLock);

impl RunLock {
    /// Takes the lock, and polls `main` for as long as another caller holds it. Fails with the output of `main` if
    /// that comes first.
    pub(super) fn lock_or_finish<F: Future>(
        &self,
        main: &mut MainFuture<'_, F>,
    ) -> Result<RunGuard<'_>, F::Output> {
        if let Some(guard) = self.try_lock(None) {
            return Ok(guard);
        }
        let parker = Arc::new(Parker::default());
        let waker = Waker::from(parker.clone());
        scopeguard::defer!(
            self.0
                .lock()
                .waiting
                .retain(|other| !Arc::ptr_eq(other, &parker))
        );
        loop {
            if let Some(guard) = self.try_lock(Some(&parker)) {
                return Ok(guard);
            }
            if let Poll::Ready(output) = main.poll(&waker) {
                return Err(output);
            }
            parker.park(None);
        }
    }

    fn try_lock(&self, waiter: Option<&Arc<Parker>>) -> Option<RunGuard<'_>> {
        let mut callers = self.0.lock();
        if !std::mem::replace(&mut callers.is_locked, true) {
            return Some(RunGuard(self));
        }
        let is_new = |waiter: &&Arc<Parker>| {
            !callers
                .waiting
                .iter()
                .any(|other| Arc::ptr_eq(other, waiter))
        };
        let waiter = waiter.filter(is_new).cloned();
        callers.waiting.extend(waiter);
        None
    }
}

impl Drop for RunGuard<'_> {
    fn drop(&mut self) {
        let waiting = std::mem::take(&mut *self.0.0.lock()).waiting;
        waiting.iter().for_each(|parker| parker.unpark());
    }
}
