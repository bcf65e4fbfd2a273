//! The serving side: the lock, and waking waiters outside it.

use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::Waker;

use filch_core::waits::Place;

use super::Protocol;
use super::list::{End, List};
use crate::operation::address;
use crate::panics::{FirstPanic, wake};
use crate::primitives::{Lock, LockGuard};

/// How many wakers are taken in one hold of the lock. They wait on the stack, at 16 bytes each.
const BATCH: usize = if cfg!(filch_loom) { 2 } else { 32 };

/// Waiters and state under one lock. It dereferences to the protocol's own fields.
pub(crate) struct Queue<P: Protocol> {
    protocol: P,
    locked: Lock<Locked<P>>,
}

struct Locked<P: Protocol> {
    list: List<P::Request>,
    state: P::State,
}

// No user code runs under the lock, so no panic leaves a change half made.
impl<P: Protocol> UnwindSafe for Queue<P> {}
impl<P: Protocol> RefUnwindSafe for Queue<P> {}

impl<P: Protocol> Queue<P> {
    const_fn! {
        pub(crate) const fn new(protocol: P, state: P::State) -> Self {
            let list = List::EMPTY;
            Self { protocol, locked: Lock::new(Locked { list, state }) }
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, P> {
        Guard {
            queue: self,
            locked: self.locked.lock(),
        }
    }
}

impl<P: Protocol> Deref for Queue<P> {
    type Target = P;

    #[inline]
    fn deref(&self) -> &P {
        &self.protocol
    }
}

/// A locked queue. It dereferences to the protocol's state.
pub(crate) struct Guard<'a, P: Protocol> {
    queue: &'a Queue<P>,
    locked: LockGuard<'a, Locked<P>>,
}

impl<P: Protocol> Guard<'_, P> {
    #[inline]
    pub(super) fn list(&mut self) -> &mut List<P::Request> {
        &mut self.locked.list
    }

    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        !self.locked.list.is_empty()
    }

    /// Shows `decide` the request at one end, if there is one. If it returns true, that waiter is
    /// served and leaves the queue.
    #[inline]
    #[must_use = "the waiter has to be woken"]
    pub(crate) fn serve(
        &mut self,
        end: End,
        decide: impl FnOnce(&mut P::Request) -> bool,
    ) -> Option<Waker> {
        let queue = self.queue;
        self.list().serve(end, |request, node| {
            let is_served = decide(request);
            if is_served {
                P::served(
                    queue,
                    request,
                    node.call(),
                    Place::new(address(queue), node),
                );
            }
            is_served
        })
    }

    /// [`serve`](Self::serve), then unlock and wake. If nobody was served, the guard comes back.
    #[inline(always)]
    pub(crate) fn wake_one(
        mut self,
        end: End,
        decide: impl FnOnce(&mut P::Request) -> bool,
    ) -> Result<(), Self> {
        let Some(waker) = self.serve(end, decide) else {
            return Err(self);
        };
        drop(self);
        wake(Some(waker));
        Ok(())
    }

    /// Calls `next` under the lock until it returns `None`, and wakes what it returns outside the lock.
    /// The lock is therefore released between batches. A waker's panic is held back to the end.
    #[inline]
    pub(crate) fn wake_each(mut self, mut next: impl FnMut(&mut Self) -> Option<Waker>) {
        let Some(first) = next(&mut self) else { return };
        match next(&mut self) {
            Some(second) => self.wake_in_batches([first, second], next),
            None => {
                drop(self);
                wake(Some(first));
            }
        }
    }

    #[inline(never)]
    fn wake_in_batches(
        mut self,
        taken: [Waker; 2],
        mut next: impl FnMut(&mut Self) -> Option<Waker>,
    ) {
        let queue = self.queue;
        let mut panic = FirstPanic::default();
        let mut batch = [const { None }; BATCH];
        let mut count = taken.len();
        [batch[0], batch[1]] = taken.map(Some);
        loop {
            while count < BATCH
                && let Some(waker) = next(&mut self)
            {
                batch[count] = Some(waker);
                count += 1;
            }
            drop(self);
            for waker in batch[..count].iter_mut().filter_map(Option::take) {
                panic.wake(waker);
            }
            if count < BATCH {
                return panic.resume();
            }
            count = 0;
            self = queue.lock();
        }
    }
}

impl<P: Protocol> Deref for Guard<'_, P> {
    type Target = P::State;

    #[inline]
    fn deref(&self) -> &P::State {
        &self.locked.state
    }
}

impl<P: Protocol> DerefMut for Guard<'_, P> {
    #[inline]
    fn deref_mut(&mut self) -> &mut P::State {
        &mut self.locked.state
    }
}
