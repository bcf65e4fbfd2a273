//! Which of the threads in a local executor's `block_on` runs its tasks, and waking the others.

use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;
use std::task::Wake;

use filch_core::Id;
use filch_core::sync::{AtomicBool, Mutex};

use super::queue::{LocalQueue, Ready};
use crate::parker::Parker;

/// The right to run the tasks. One caller has it, and the others poll only their own futures.
#[derive(Default)]
pub(super) struct Seat(Mutex<Callers>);

#[derive(Default)]
struct Callers {
    seated: Option<Arc<Parker>>,
    waiting: Vec<Arc<Parker>>,
}

/// One call of `block_on`. It is its main future's waker.
pub(super) struct Caller {
    pub(super) parker: Arc<Parker>,
    seat: Arc<Seat>,
    queue: Arc<LocalQueue>,
    main_id: Id,
    is_woken: AtomicBool,
}

impl Caller {
    pub(super) fn new(seat: Arc<Seat>, queue: Arc<LocalQueue>, main_id: Id) -> Arc<Self> {
        Arc::new(Self {
            parker: Arc::default(),
            seat,
            queue,
            main_id,
            is_woken: AtomicBool::new(true),
        })
    }

    /// Takes the seat if it is free. If not, this caller is unparked when it becomes so.
    pub(super) fn try_sit(&self) -> bool {
        let mut callers = self.seat.0.lock();
        callers.waiting.retain(|other| !self.is(other));
        let is_free = callers.seated.is_none();
        match is_free {
            true => callers.seated = Some(self.parker.clone()),
            false => callers.waiting.push(self.parker.clone()),
        }
        is_free
    }

    /// Gives up the seat, or the wait for it.
    pub(super) fn leave(&self) {
        let mut callers = self.seat.0.lock();
        callers.waiting.retain(|other| !self.is(other));
        if callers.seated.take_if(|seated| self.is(seated)).is_some() {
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
        // Under the lock, so that the entry cannot outlast the caller's time in the seat. A caller that
        // sits down later begins by polling its future.
        let callers = self.seat.0.lock();
        match callers.seated.as_ref().filter(|seated| self.is(seated)) {
            Some(_) => self.queue.push(Ready::Main(self.main_id)),
            None => self.parker.unpark(),
        }
    }
}
