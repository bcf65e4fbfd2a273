//! Which of the threads in a local executor's `block_on` runs its tasks, and waking the others.

use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;
use std::task::Wake;

use filch_core::Id;
use filch_core::sync::{AtomicBool, Mutex};

use super::queue::{LocalQueue, Ready};
use crate::parker::Parker;

/// The right to run the tasks. One caller holds it, and the others poll only their own futures.
#[derive(Default)]
pub(super) struct RunLock(Mutex<Callers>);

#[derive(Default)]
struct Callers {
    holder: Option<Arc<Parker>>,
    waiting: Vec<Arc<Parker>>,
}

/// One call of `block_on`. It is its main future's waker.
pub(super) struct Caller {
    pub(super) parker: Arc<Parker>,
    run_lock: Arc<RunLock>,
    queue: Arc<LocalQueue>,
    main_id: Id,
    is_woken: AtomicBool,
}

impl Caller {
    pub(super) fn new(run_lock: Arc<RunLock>, queue: Arc<LocalQueue>, main_id: Id) -> Arc<Self> {
        Arc::new(Self {
            parker: Arc::default(),
            run_lock,
            queue,
            main_id,
            is_woken: AtomicBool::new(true),
        })
    }

    /// Takes the run lock if it is free. If not, this caller is unparked when it is released.
    pub(super) fn try_lock(&self) -> bool {
        let mut callers = self.run_lock.0.lock();
        callers.waiting.retain(|other| !self.is(other));
        let is_free = callers.holder.is_none();
        match is_free {
            true => callers.holder = Some(self.parker.clone()),
            false => callers.waiting.push(self.parker.clone()),
        }
        is_free
    }

    /// Releases the run lock if this caller holds it, and otherwise stops waiting for it.
    pub(super) fn leave(&self) {
        let mut callers = self.run_lock.0.lock();
        callers.waiting.retain(|other| !self.is(other));
        if callers.holder.take_if(|holder| self.is(holder)).is_some() {
            if self.take_wake() {
                self.queue.remove_main();
            }
            let waiting = std::mem::take(&mut callers.waiting);
            drop(callers);
            waiting.iter().for_each(|parker| parker.unpark());
        }
    }

    /// Whether the main future has been woken since the last call.
    pub(super) fn take_wake(&self) -> bool {
        // Ordering: pairs with `wake_by_ref`, and shows what its callers did.
        self.is_woken.swap(false, AcqRel)
    }

    fn is(&self, parker: &Arc<Parker>) -> bool {
        Arc::ptr_eq(parker, &self.parker)
    }
}

impl Wake for Caller {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Ordering: pairs with `take_wake`.
        if self.is_woken.swap(true, AcqRel) {
            return;
        }
        // The mutex is held across the push, so that `leave` finds the queue's entry and removes it. A
        // caller that takes the run lock later needs no entry, since it begins by polling its future.
        let callers = self.run_lock.0.lock();
        match callers.holder.as_ref().filter(|holder| self.is(holder)) {
            Some(_) => self.queue.push(Ready::Main(self.main_id)),
            None => self.parker.unpark(),
        }
    }
}
