//! Who holds which lock.
//!
//! Each thread has a block of slots. Taking a lock fills a free one, and unlocking empties it, from
//! whatever thread. Both are plain stores. A dump reads every block, and so never follows a pointer to a
//! lock that may be gone. Blocks are reused but never freed: they take up to 200 bytes for each lock that
//! was held at once.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU64;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use filch_core::sync::{AtomicU64, AtomicUsize};
use filch_core::{Id, Site, current};
use parking_lot::Mutex;

const FIRST_BLOCK: usize = 16;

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
    /// The task that took it, if any did.
    pub task: Option<Id>,
    /// The line that took it.
    pub site: Site,
    /// How it is held.
    pub mode: Mode,
}

/// Shows a lock as held until it is [ended](Self::end).
#[derive(Clone, Copy, Debug)]
pub struct Hold(Option<&'static Slot>);

#[derive(Debug, Default)]
struct Slot {
    /// Zero while it is free.
    lock: AtomicUsize,
    task: AtomicU64,
    /// The site, and above it the mode.
    how: AtomicU64,
}

type Block = &'static [Slot];

static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks {
    all: Vec::new(),
    spare: Vec::new(),
});

struct Blocks {
    all: Vec<Block>,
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
    static CURSOR: RefCell<Cursor> = const { RefCell::new(Cursor { block: &[], next: 0, found: 0 }) };
}

impl Hold {
    /// Shows nothing.
    pub const NONE: Self = Self(None);

    /// The current task has just taken the lock at this address.
    #[inline(always)]
    pub fn begin(lock: usize, site: Site, mode: Mode) -> Self {
        // A model's atomics must not outlive it.
        if cfg!(filch_loom) {
            return Self::NONE;
        }
        let slot = LAST.get().filter(|slot| slot.is_free()).or_else(find_free);
        Self(slot.inspect(|slot| {
            slot.fill(Holder {
                lock,
                task: current::id(),
                site,
                mode,
            })
        }))
    }

    /// To be called once, before the lock is released.
    #[inline(always)]
    pub fn end(self) {
        if let Some(slot) = self.0 {
            // Ordering: the release of the lock publishes it, so the next holder is never seen beside us.
            slot.lock.store(0, Relaxed);
        }
    }

    /// From now on, others may hold the lock too.
    pub fn share(self) {
        if let Some(slot) = self.0 {
            // Ordering: as in `end`.
            slot.how.store(slot.how.load(Relaxed) | SHARED, Relaxed);
        }
    }
}

/// Where a lock keeps the [`Hold`] of its one holder, so that the guard need not.
///
/// Ordering: none; only the holder uses it, and the lock orders those.
#[derive(Debug, Default)]
pub struct HoldCell(AtomicPtr<Slot>);

impl HoldCell {
    /// With [`Hold::NONE`].
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Replaces what it keeps.
    #[inline(always)]
    pub fn set(&self, hold: Hold) {
        self.0.store(
            hold.0.map_or(ptr::null(), ptr::from_ref).cast_mut(),
            Relaxed,
        );
    }

    /// What it keeps.
    #[inline(always)]
    pub fn get(&self) -> Hold {
        // SAFETY: only null and `&'static Slot` are stored there.
        Hold(unsafe { self.0.load(Relaxed).as_ref() })
    }
}

/// Every guard in the process. The answer is exact for a task that is frozen throughout the call.
pub fn holders() -> impl Iterator<Item = Holder> {
    let blocks = BLOCKS.lock().all.clone();
    blocks.into_iter().flatten().filter_map(Slot::read)
}

const SHARED: u64 = 1 << 32;
const OWNED: u64 = 1 << 33;

impl Slot {
    #[inline(always)]
    fn is_free(&self) -> bool {
        // Ordering: none; only one thread at a time fills a block.
        self.lock.load(Relaxed) == 0
    }

    #[inline(always)]
    fn fill(
        &self,
        Holder {
            lock,
            task,
            site,
            mode,
        }: Holder,
    ) {
        let mode = (u64::from(mode.is_shared) * SHARED) | (u64::from(mode.is_owned) * OWNED);
        self.task.store(task.map_or(0, |id| id.0.get()), Relaxed);
        self.how
            .store(u64::from(site.to_bits().cast_unsigned()) | mode, Relaxed);
        // Ordering: pairs with `read`. Who sees this lock sees no earlier holder's task.
        self.lock.store(lock, Release);
    }

    fn read(&self) -> Option<Holder> {
        let lock = Some(self.lock.load(Acquire)).filter(|&lock| lock != 0)?;
        let (task, how) = (self.task.load(Relaxed), self.how.load(Relaxed));
        Some(Holder {
            lock,
            task: NonZeroU64::new(task).map(Id),
            // SAFETY: the low half is zero, or what `fill` had from `to_bits`.
            site: unsafe { Site::from_bits(how as i32) },
            mode: Mode {
                is_shared: how & SHARED != 0,
                is_owned: how & OWNED != 0,
            },
        })
    }
}

/// `None` only while the thread is ending.
#[inline(never)]
fn find_free() -> Option<&'static Slot> {
    let slot = CURSOR.try_with(|cursor| cursor.borrow_mut().advance()).ok();
    LAST.set(slot);
    slot
}

impl Cursor {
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
        let Blocks { all, spare } = &mut *BLOCKS.lock();
        let block = match spare.iter().position(|block| block.len() == len) {
            Some(place) => spare.swap_remove(place),
            None => {
                let block = &*Vec::from_iter((0..len).map(|_| Slot::default())).leak();
                all.push(block);
                block
            }
        };
        spare.extend(Some(std::mem::replace(&mut self.block, block)).filter(|old| !old.is_empty()));
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        LAST.set(None);
        BLOCKS.lock().spare.push(self.block);
    }
}

#[cfg(all(test, filch_loom))]
#[test]
fn loom_a_new_lock_is_never_read_with_an_earlier_holder() {
    loom::model(|| {
        let slot: &'static Slot = Box::leak(Box::default());
        let holder = |lock: usize| Holder {
            lock,
            task: NonZeroU64::new(lock as u64).map(Id),
            site: Site::NONE,
            mode: Mode {
                is_shared: false,
                is_owned: false,
            },
        };
        slot.fill(holder(1));
        let threads = [
            loom::thread::spawn(move || Hold(Some(slot)).end()),
            loom::thread::spawn(move || _ = slot.is_free().then(|| slot.fill(holder(2)))),
        ];
        let seen = slot.read();
        assert!(seen.is_none_or(|seen| seen.lock == 1 || seen == holder(2)));
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    });
}

#[cfg(all(test, not(filch_loom)))]
#[test]
fn slots_are_reused_however_long_others_stay_filled() {
    let lock = usize::MAX;
    let mode = Mode {
        is_shared: true,
        is_owned: false,
    };
    let begin = || Hold::begin(lock, Site::NONE, mode);
    let held = || holders().filter(|holder| holder.lock == lock).count();
    let kept = Vec::from_iter((0..1000).map(|_| begin()));
    for _ in 0..100_000 {
        [begin(), begin()].into_iter().for_each(Hold::end);
    }
    assert_eq!(held(), 1000);
    assert!(CURSOR.with_borrow(|cursor| cursor.block.len()) <= 4096);
    std::thread::spawn(|| kept.into_iter().for_each(Hold::end))
        .join()
        .unwrap();
    assert_eq!(held(), 0);
}
