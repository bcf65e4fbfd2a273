//! Holds that are no guards of a lock: a semaphore's permits, and what has been granted to a waiting future.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::{Holder, Mode, Slot};
use crate::waits::Place;
use crate::{Site, current, id};

/// A number of permits, which shows them as held until it is dropped. The number is in the slot, so this is one word.
#[derive(Debug)]
pub struct HeldPermits(&'static Slot);

impl HeldPermits {
    /// The current task has just taken `count` permits of the semaphore at this address.
    #[inline(always)]
    pub fn begin(semaphore: usize, site: Site, is_owned: bool, count: usize) -> Self {
        let holder = Holder {
            lock: semaphore,
            task: current::holder(),
            site,
            mode: Mode {
                is_shared: true,
                is_owned,
            },
            granted_to: None,
            next_task: is_owned.then(id::upcoming).flatten(),
        };
        let mut held = Self(Slot::occupy_for(holder));
        held.set(count);
        held
    }

    /// How many they are.
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.value.load(Relaxed)
    }

    /// Changes that.
    #[inline(always)]
    pub fn set(&mut self, count: usize) {
        self.0.value.store(count, Relaxed);
    }
}

impl Drop for HeldPermits {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.vacate();
    }
}

/// Whose a future in a lock's queue is, and once the lock has been handed to it, the slot that says so.
///
/// A task may never poll that future again, and then holds the lock without a guard. The word is zero, the number
/// of an id, or with the top bit set the exposed address of the slot.
#[derive(Clone, Copy, Debug)]
pub struct Waiter(u64);

/// No address has it. An id of a simulation does, and that is kept as [`SIMULATED`].
const GRANTED: u64 = 1 << 63;
/// No id has it otherwise.
const SIMULATED: u64 = 1 << 61;

impl Waiter {
    /// Of a future that is in no queue.
    pub const NONE: Self = Self(0);

    /// The current task or `block_on`.
    #[inline]
    pub fn current() -> Self {
        let number = current::holder().map_or(0, id::number);
        Self(if number & GRANTED == 0 {
            number
        } else {
            number ^ GRANTED ^ SIMULATED
        })
    }

    /// Shows it as a holder of the lock at this address, until [`end_grant`](Self::end_grant).
    #[inline]
    pub fn grant(&mut self, lock: usize, place: Place, site: Site, is_shared: bool) {
        let number = if self.0 & SIMULATED == 0 {
            self.0
        } else {
            self.0 ^ GRANTED ^ SIMULATED
        };
        let slot = Slot::occupy_for(Holder {
            lock,
            task: id::from_number(number),
            site,
            mode: Mode {
                is_shared,
                is_owned: false,
            },
            granted_to: Some(place),
            next_task: None,
        });
        self.0 = GRANTED | ptr::from_ref(slot).expose_provenance() as u64;
    }

    /// Does nothing unless it has been granted the lock.
    ///
    /// # Safety
    ///
    /// After a grant, this must be called for one copy only. The slot may be another's afterwards.
    #[inline]
    pub unsafe fn end_grant(self) {
        if self.0 & GRANTED != 0 {
            // SAFETY: `grant` exposed the address of a `&'static Slot`.
            unsafe { &*ptr::with_exposed_provenance::<Slot>((self.0 ^ GRANTED) as usize) }.vacate();
        }
    }
}
