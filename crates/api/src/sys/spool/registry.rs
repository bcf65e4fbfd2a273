//! The spools of the process, by which handles on one file find each other's writes.

use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, Weak};

use super::Spool;
use crate::sys::detached::{PerProcess, lock};
use crate::sys::inode::FileId;

/// So many spools may gather writes at once, which bounds the memory that the process spends on it. The handles
/// of any others have one write under way each.
const MAX_GATHERING: usize = 32;

static REGISTRY: PerProcess<Registry> = PerProcess::new();

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    File(FileId),
    Stream(FileId),
    /// For one handle and its clones, which share this number.
    Clones(usize),
    Stdout,
    Stderr,
}

#[derive(Default)]
pub(super) struct Registry {
    spools: Mutex<HashMap<Key, Weak<Spool>>>,
    /// How many spools of files are not empty, by the remainder of the inode's number. It spares most reads the lock.
    ///
    /// Ordering: the program's own order of a write and a read shows the increment to the reader. The decrement is
    /// a release, which pairs with the loads, so that a reader who sees zero comes after the writes.
    busy: [AtomicU32; 32],
    /// Ordering: none. It is only a count.
    gathering: AtomicUsize,
}

/// Whether a write to this file has been accepted and is not over.
pub(crate) fn has_writes(file: FileId) -> bool {
    busy_spool(file).is_some_and(|spool| !lock(&spool.state).is_empty())
}

/// Whether that is so of any file.
pub(crate) fn has_any_writes() -> bool {
    (REGISTRY.get().busy.iter()).any(|count| count.load(Acquire) > 0)
}

/// Blocks until the writes to this file that have been accepted so far are over.
pub(crate) fn finish_writes(file: FileId) {
    if let Some(spool) = busy_spool(file) {
        let state = lock(&spool.state);
        let last = state.last();
        spool.advance_to(state, last);
    }
}

fn busy_spool(file: FileId) -> Option<Arc<Spool>> {
    let registry = REGISTRY.get();
    if registry.busy(file).load(Acquire) == 0 {
        return None;
    }
    lock(&registry.spools).get(&Key::File(file))?.upgrade()
}

pub(super) fn spool_for(key: Key) -> Arc<Spool> {
    let registry = REGISTRY.get();
    let mut spools = lock(&registry.spools);
    let entry = spools.entry(key).or_default();
    entry.upgrade().unwrap_or_else(|| {
        let spool = Arc::new(Spool {
            key,
            registry,
            state: Mutex::default(),
            has_finished: Condvar::new(),
        });
        *entry = Arc::downgrade(&spool);
        spool
    })
}

pub(super) fn all_spools() -> Vec<Arc<Spool>> {
    let spools = lock(&REGISTRY.get().spools);
    spools.values().filter_map(Weak::upgrade).collect()
}

impl Registry {
    /// Whether it was made before a fork, by the parent.
    pub(super) fn is_inherited(&self) -> bool {
        !ptr::eq(self, REGISTRY.get())
    }

    /// Removes the entry of a spool that is being dropped, unless a new one has taken its place.
    pub(super) fn forget(&self, key: Key) {
        if self.is_inherited() {
            return;
        }
        let mut spools = lock(&self.spools);
        if (spools.get(&key)).is_some_and(|spool| spool.strong_count() == 0) {
            spools.remove(&key);
        }
        let room = 4 * spools.len().max(16);
        if spools.capacity() > 2 * room {
            spools.shrink_to(room);
        }
    }

    pub(super) fn note_busy(&self, key: Key) {
        if let Key::File(file) = key {
            self.busy(file).fetch_add(1, Relaxed);
        }
    }

    pub(super) fn note_empty(&self, key: Key) {
        if let Key::File(file) = key {
            self.busy(file).fetch_sub(1, Release);
        }
    }

    fn busy(&self, FileId(_, inode): FileId) -> &AtomicU32 {
        &self.busy[inode as usize % self.busy.len()]
    }

    pub(super) fn permit_gathering(&'static self) -> Option<GatherPermit> {
        let more = |count| (count < MAX_GATHERING).then_some(count + 1);
        self.gathering.fetch_update(Relaxed, Relaxed, more).ok()?;
        Some(GatherPermit(self))
    }
}

pub(super) struct GatherPermit(&'static Registry);

impl Drop for GatherPermit {
    fn drop(&mut self) {
        self.0.gathering.fetch_sub(1, Relaxed);
    }
}
