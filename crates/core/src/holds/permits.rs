//! Holds that are no guards of a lock: a semaphore's permits, and what has been granted to a waiting future.

use std::num::NonZeroUsize;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::{Holder, Mode, Slot};
use crate::waits::{self, Place, Stamp};
use crate::{Id, Site, current, id};

/// A number of permits, which shows them as held until it is dropped.
///
/// It is one word: the exposed address of a slot that has the number, or else twice the number plus one. Programs
/// forget permits on purpose, which would leak a slot each, so a thread that has used up many takes no more.
#[derive(Debug)]
pub struct HeldPermits(NonZeroUsize);

impl HeldPermits {
    /// The current task has just taken `count` permits of the semaphore at this address.
    #[inline(always)]
    pub fn begin(semaphore: usize, site: Site, is_owned: bool, count: usize) -> Self {
        let holder = Holder {
            lock: semaphore,
            task: current::holder(),
            // No cycle through a semaphore is certain, wherever its permits are.
            stamp: Stamp::default(),
            site,
            mode: Mode {
                is_shared: true,
                is_owned,
            },
            granted_to: None,
            next_task: is_owned.then(id::upcoming).flatten(),
        };
        let slot = Slot::try_occupy_for(holder);
        let slot = slot.and_then(|slot| NonZeroUsize::new(ptr::from_ref(slot).expose_provenance()));
        let mut held = Self(slot.unwrap_or(NonZeroUsize::MIN));
        held.set(count);
        held
    }

    /// How many they are.
    #[inline(always)]
    pub fn get(&self) -> usize {
        (self.slot()).map_or(self.0.get() / 2, |slot| slot.value.load(Relaxed))
    }

    /// Changes that, to at most half of `usize::MAX`.
    #[inline(always)]
    pub fn set(&mut self, count: usize) {
        match self.slot() {
            Some(slot) => slot.value.store(count, Relaxed),
            None => self.0 = NonZeroUsize::MIN | count << 1,
        }
    }

    #[inline(always)]
    fn slot(&self) -> Option<&'static Slot> {
        // SAFETY: an even word is the address of a `&'static Slot`, which `begin` exposed.
        (self.0.get() & 1 == 0).then(|| unsafe { &*ptr::with_exposed_provenance(self.0.get()) })
    }
}

impl Drop for HeldPermits {
    #[inline(always)]
    fn drop(&mut self) {
        self.slot().map(Slot::vacate);
    }
}

/// Whose a future in a lock's queue is, and once the lock has been handed to it, the slot that says so.
///
/// A task may never poll that future again, and then holds the lock without a guard. The word is zero, the rotated
/// number of an id above a [`Stamp`], or with the lowest bit set the exposed address of the slot.
#[derive(Clone, Copy, Debug)]
pub struct Waiter(u64);

/// No slot's address has it, since a slot is aligned.
const GRANTED: u64 = 1;
/// An id has two flags at the top, and below them bits that its count does not reach in years of spawning. This
/// brings those into the places of [`GRANTED`] and the stamp.
const ID_ROTATION: u32 = 2 + 1 + Stamp::BITS;
const STAMP: u64 = ((1 << Stamp::BITS) - 1) << 1;

impl Waiter {
    /// Of a future that is in no queue.
    pub const NONE: Self = Self(0);

    /// The current task or `block_on`.
    #[inline]
    pub fn current() -> Self {
        let (task, stamp) = waits::stamp();
        Self(Self::id_bits(task) | stamp.to_bits() << 1)
    }

    /// For a future in a queue: whether a task has polled it, and that is not the current one.
    #[inline]
    pub fn is_another_task(self) -> bool {
        let task = self.0 & !STAMP;
        task != 0 && task != Self::id_bits(current::holder())
    }

    #[inline]
    fn id_bits(task: Option<Id>) -> u64 {
        task.map_or(0, id::number).rotate_left(ID_ROTATION) & !(STAMP | GRANTED)
    }

    /// Shows it as a holder of the lock at this address, until [`end_grant`](Self::end_grant).
    #[inline]
    pub fn grant(&mut self, lock: usize, place: Place, site: Site, is_shared: bool) {
        let slot = Slot::occupy_for(Holder {
            lock,
            task: id::from_number((self.0 & !STAMP).rotate_right(ID_ROTATION)),
            stamp: Stamp::from_bits(self.0 >> 1),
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
