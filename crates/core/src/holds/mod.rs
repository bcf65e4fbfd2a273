//! Who holds which lock.
//!
//! Each thread has a block of slots. Taking a lock fills a free one, and unlocking empties it, from
//! whatever thread. Both are plain stores. A dump reads every block, and so never follows a pointer to a
//! lock that may be gone. Blocks are reused but never freed: they take up to 320 bytes for each lock or permit that
//! was held at once.
//!
//! No guard is larger for it. A lock with one holder keeps the slot in a [`HoldCell`], and a reader in the
//! place of its pointer to the value: see [`SharedHold`]. Either owns the slot until it empties it.

#[cfg(all(test, filch_loom))]
mod loom_models;
mod permits;
#[cfg(all(test, not(filch_loom)))]
mod tests;

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{iter, mem, ptr};

pub use self::permits::{HeldPermits, Waiter};
use crate::sync::{AtomicU64, AtomicUsize};
use crate::waits::{self, Place, Stamp};
use crate::{Id, Site, id};
use parking_lot::Mutex;

const FIRST_BLOCK: usize = 16;

/// A block of this length does not grow for permits.
const LAST_BLOCK_FOR_PERMITS: usize = 1 << 16;

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    /// Whether others may hold it too.
    pub is_shared: bool,
    /// Whether the guard borrows nothing, and so may have gone to another task.
    pub is_owned: bool,
}

/// One guard of a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// The lock's address.
    pub lock: usize,
    /// The task or the `block_on` that took it, if any did.
    pub task: Option<Id>,
    /// How many hand-offs that one had made by then.
    pub stamp: Stamp,
    /// The line that took it.
    pub site: Site,
    /// How it is held.
    pub mode: Mode,
    /// Present if there is no guard yet: the lock has been handed to the future at this place in its queue.
    pub granted_to: Option<Place>,
    /// For owned permits: the first task that the taker's thread spawned afterwards, to which they often go.
    pub next_task: Option<Id>,
}

#[derive(Debug, Default)]
struct Slot {
    /// Zero while it is free.
    lock: AtomicUsize,
    task: AtomicU64,
    /// The site, and above it the mode, the stamp and the place.
    how: AtomicU64,
    /// The address of a reader's value, or a number of permits. Ordering: none; only the slot's owner uses it.
    value: AtomicUsize,
    /// It means something only if `how` says so.
    next_task: AtomicU64,
}

type Block = &'static [Slot];

/// The list of all blocks. A dump follows it without a lock, which a forked child could inherit as held.
static ALL_BLOCKS: Link = Link(OnceLock::new());

struct Link(OnceLock<(Block, &'static Link)>);

static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks {
    end: &ALL_BLOCKS,
    spare: Vec::new(),
});

struct Blocks {
    /// The empty link at the end of [`ALL_BLOCKS`].
    end: &'static Link,
    /// Those that no thread is filling. Some of their slots may still be in use.
    spare: Vec<Block>,
}

/// A thread's way round its block.
struct Cursor {
    block: Block,
    next: usize,
    /// The free slots that it has found on this round.
    found: usize,
}

thread_local! {
    /// The slot that this thread filled last, which is usually free again.
    static LAST: Cell<Option<&'static Slot>> = const { Cell::new(None) };
    static CURSOR: RefCell<Cursor> = const { RefCell::new(Cursor::START) };
}

/// Where a lock keeps the slot of its one holder.
///
/// Ordering: none; only the holder uses it, and the lock orders those.
#[derive(Debug, Default)]
pub struct HoldCell(AtomicPtr<Slot>);

impl HoldCell {
    /// Of a lock that is not held.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The current task has just taken the lock at this address, alone.
    #[inline(always)]
    pub fn begin(&self, lock: usize, site: Site, is_owned: bool) {
        let slot = Slot::occupy(
            lock,
            site,
            Mode {
                is_shared: false,
                is_owned,
            },
        );
        self.0.store(ptr::from_ref(slot).cast_mut(), Relaxed);
    }

    /// For the holder alone to call, before it releases the lock. A slot that is vacated twice may by then
    /// be a reader's, whose [`SharedHold::value`] would go wrong.
    #[inline(always)]
    pub fn end(&self) {
        self.take().map(Slot::vacate);
    }

    /// For the holder to call as it becomes a reader of `value`.
    pub fn share<T: ?Sized>(&self, value: *const T) -> SharedHold<T> {
        let slot = self.take().expect("only a holder shares its lock");
        // Ordering: the release of the lock publishes it, so no other reader is seen beside a writer.
        slot.how.store(slot.how.load(Relaxed) | SHARED, Relaxed);
        SharedHold::in_slot(slot, value)
    }

    #[inline(always)]
    fn take(&self) -> Option<&'static Slot> {
        let slot = self.0.load(Relaxed);
        self.0.store(ptr::null_mut(), Relaxed);
        // SAFETY: only null and `&'static Slot` are stored there.
        unsafe { slot.as_ref() }
    }
}

/// A reader's pointer to its value, which shows the lock as held until it is dropped.
///
/// The pointer keeps its provenance and metadata, but has the address of the slot. The slot has its own.
#[derive(Debug)]
pub struct SharedHold<T: ?Sized>(*const T);

impl<T: ?Sized> SharedHold<T> {
    /// The current task has just become a reader of the lock at this address.
    #[inline(always)]
    pub fn begin(lock: usize, site: Site, is_owned: bool, value: *const T) -> Self {
        Self::in_slot(
            Slot::occupy(
                lock,
                site,
                Mode {
                    is_shared: true,
                    is_owned,
                },
            ),
            value,
        )
    }

    /// The pointer that it was given.
    #[inline(always)]
    pub fn value(&self) -> *const T {
        self.0.with_addr(self.slot().value.load(Relaxed))
    }

    /// The same hold, with another pointer.
    pub fn with_value<U: ?Sized>(self, value: *const U) -> SharedHold<U> {
        SharedHold::in_slot(mem::ManuallyDrop::new(self).slot(), value)
    }

    #[inline(always)]
    fn in_slot(slot: &'static Slot, value: *const T) -> Self {
        slot.value.store(value.addr(), Relaxed);
        Self(value.with_addr(ptr::from_ref(slot).expose_provenance()))
    }

    #[inline(always)]
    fn slot(&self) -> &'static Slot {
        // SAFETY: `in_slot` gave it the address of a `&'static Slot`, which it exposed.
        unsafe { &*ptr::with_exposed_provenance(self.0.addr()) }
    }
}

impl<T: ?Sized> Drop for SharedHold<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.slot().vacate();
    }
}

/// Every guard in the process. The answer is exact for a task that is frozen throughout the call.
pub fn holders() -> impl Iterator<Item = Holder> {
    let links = iter::successors(ALL_BLOCKS.0.get(), |(_, next)| next.0.get());
    links.flat_map(|(block, _)| *block).filter_map(Slot::read)
}

const SHARED: u64 = 1 << 32;
const OWNED: u64 = 1 << 33;
const GRANTED: u64 = 1 << 34;
const HAS_NEXT_TASK: u64 = 1 << 35;
const STAMP_SHIFT: u32 = 36;
const TICKET_SHIFT: u32 = STAMP_SHIFT + Stamp::BITS;

impl Slot {
    /// Fills a free slot for the current task. It is the caller's until it is [vacated](Self::vacate).
    #[inline(always)]
    fn occupy(lock: usize, site: Site, mode: Mode) -> &'static Self {
        let (task, stamp) = waits::stamp();
        Self::occupy_for(Holder {
            lock,
            task,
            stamp,
            site,
            mode,
            granted_to: None,
            next_task: None,
        })
    }

    #[inline(always)]
    fn occupy_for(holder: Holder) -> &'static Self {
        debug_assert_ne!(
            holder.lock, 0,
            "the slot would stay free, and lose its value"
        );
        // A model's atomics must not be used by the next.
        let slot = match cfg!(filch_loom) {
            true => Some(&*Box::leak(Box::default())),
            false => LAST.get(),
        };
        match slot.filter(|slot| slot.is_free()) {
            Some(slot) => slot.fill(holder),
            None => occupy_next(holder),
        }
    }

    /// The same, unless the thread's block is long and the slots at hand are taken.
    #[inline(always)]
    fn try_occupy_for(holder: Holder) -> Option<&'static Self> {
        let has_room = LAST.get().is_none_or(Slot::is_free) || can_spare_a_slot();
        has_room.then(|| Self::occupy_for(holder))
    }

    #[inline(always)]
    fn vacate(&self) {
        // Ordering: pairs with `is_free`. The release of the lock publishes it to dumps, so the next holder
        // is never seen beside us.
        self.lock.store(0, Release);
    }

    /// Only one thread at a time fills a block, so it stays free.
    #[inline(always)]
    fn is_free(&self) -> bool {
        // Ordering: pairs with `vacate`, so that the last owner has read its value before that is replaced.
        self.lock.load(Acquire) == 0
    }

    #[inline(always)]
    fn fill(
        &self,
        Holder {
            lock,
            task,
            stamp,
            site,
            mode,
            granted_to,
            next_task,
        }: Holder,
    ) -> &Self {
        let mode = (u64::from(mode.is_shared) * SHARED) | (u64::from(mode.is_owned) * OWNED);
        let mode = mode
            | stamp.to_bits() << STAMP_SHIFT
            | granted_to.map_or(0, |place| {
                GRANTED | u64::from(place.ticket()) << TICKET_SHIFT
            });
        let mode = match next_task {
            Some(next_task) => {
                self.next_task.store(id::number(next_task), Relaxed);
                mode | HAS_NEXT_TASK
            }
            None => mode,
        };
        self.task.store(task.map_or(0, id::number), Relaxed);
        self.how
            .store(u64::from(site.to_bits().cast_unsigned()) | mode, Relaxed);
        // Ordering: pairs with `read`. Who sees this lock sees no earlier holder's task.
        self.lock.store(lock, Release);
        self
    }

    fn read(&self) -> Option<Holder> {
        let lock = Some(self.lock.load(Acquire)).filter(|&lock| lock != 0)?;
        let (task, how) = (self.task.load(Relaxed), self.how.load(Relaxed));
        Some(Holder {
            lock,
            task: id::from_number(task),
            stamp: Stamp::from_bits(how >> STAMP_SHIFT),
            // SAFETY: the low half is zero, or what `fill` had from `to_bits`.
            site: unsafe { Site::from_bits(how as i32) },
            mode: Mode {
                is_shared: how & SHARED != 0,
                is_owned: how & OWNED != 0,
            },
            next_task: id::from_number(self.next_task.load(Relaxed))
                .filter(|_| how & HAS_NEXT_TASK != 0),
            granted_to: (how & GRANTED != 0)
                .then(|| Place::with_ticket(lock, (how >> TICKET_SHIFT) as u16)),
        })
    }
}

#[inline(never)]
fn occupy_next(holder: Holder) -> &'static Slot {
    let own = CURSOR.try_with(|cursor| {
        let slot = cursor.borrow_mut().advance();
        LAST.set(Some(slot));
        slot.fill(holder)
    });
    // A thread that is ending borrows a block for the moment.
    own.unwrap_or_else(|_| {
        let mut borrowed = Cursor::START;
        borrowed.advance().fill(holder)
    })
}

/// Whether the next slot can be had without a block longer than [`LAST_BLOCK_FOR_PERMITS`].
#[inline(never)]
fn can_spare_a_slot() -> bool {
    let look = |cursor: &RefCell<Cursor>| {
        let cursor = &mut *cursor.borrow_mut();
        if cursor.block.len() < LAST_BLOCK_FOR_PERMITS {
            return true;
        }
        cursor.next %= cursor.block.len();
        let is_free = cursor.block[cursor.next].is_free();
        cursor.next += usize::from(!is_free);
        is_free
    };
    CURSOR.try_with(look).unwrap_or(false)
}

impl Cursor {
    const START: Self = Self {
        block: &[],
        next: 0,
        found: 0,
    };

    fn advance(&mut self) -> &'static Slot {
        loop {
            while let Some(slot) = self.block.get(self.next) {
                self.next += 1;
                if slot.is_free() {
                    self.found += 1;
                    return slot;
                }
            }
            // So a search takes four steps on average.
            if self.found * 4 <= self.block.len() {
                self.grow();
            }
            (self.next, self.found) = (0, 0);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let len = FIRST_BLOCK.max(2 * self.block.len());
        let Blocks { end, spare } = &mut *BLOCKS.lock();
        let block = match spare.iter().position(|block| block.len() == len) {
            Some(place) => spare.swap_remove(place),
            None => {
                let block = &*Vec::from_iter((0..len).map(|_| Slot::default())).leak();
                let new_end = &*Box::leak(Box::new(Link(OnceLock::new())));
                _ = mem::replace(end, new_end).0.set((block, new_end));
                block
            }
        };
        spare.extend(Some(mem::replace(&mut self.block, block)).filter(|old| !old.is_empty()));
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        LAST.set(None);
        BLOCKS.lock().spare.push(self.block);
    }
}
