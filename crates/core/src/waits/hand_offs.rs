//! Whether a guard may have left the task that took it.
//!
//! A move runs no code, so nothing sees a guard go. What can be seen are the ways out that the runtime provides:
//! spawning a task or a job, and sending a message that is able to contain a guard. Each is a *hand-off*. A task
//! counts its hand-offs, and each hold is [stamped](Stamp) with the count at the time. If the two are still equal,
//! the guard has not left in any of those ways. If all the hand-offs between them were spawns, it is with its taker
//! or with one of the tasks that were spawned, which are its *heirs*.
//!
//! A task that has taken no lock counts nothing, and only sets a bit.

use std::mem;

use super::caller::with_hand_offs;
use crate::{Id, current};

/// A longer run of spawns is treated like a message, which may have gone anywhere.
const MOST_HEIRS: usize = 64;

/// A count of hand-offs, modulo what fits into a hold's spare bits. Several in a row count as one unless they are
/// spawns, so it comes round only after thousands of turns of locking and handing off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(u16);

impl Stamp {
    pub(crate) const BITS: u32 = 12;

    /// From the low [`BITS`](Self::BITS) of `bits`.
    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self((bits % (1 << Self::BITS)) as u16)
    }

    #[inline(always)]
    pub(crate) fn to_bits(self) -> u64 {
        self.0.into()
    }
}

/// The hand-offs of one task or `block_on`.
#[derive(Clone, Debug, Default)]
pub struct HandOffs {
    /// Whether it has made any, counted or not.
    pub(super) has_any: bool,
    /// Whether the next has to be counted, since a hold may depend on it.
    pub(super) is_counting: bool,
    pub(super) log: Log,
}

/// The hand-offs that were counted.
#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    pub(super) count: Stamp,
    /// The tasks that the latest of them spawned, back to the last message.
    heirs: Vec<Id>,
}

impl Log {
    pub(super) fn is_empty(&self) -> bool {
        self.count == Stamp(0) && self.heirs.is_empty()
    }
}

impl HandOffs {
    /// Whether the task has ever made one, and so may have passed on a guard that it was given.
    pub fn has_any(&self) -> bool {
        self.has_any
    }

    /// The tasks to which a hold with this stamp may have gone. `None` if it may be anywhere.
    pub fn heirs_since(&self, stamp: Stamp) -> Option<&[Id]> {
        let Log { count, heirs } = &self.log;
        let since = Stamp::from_bits(count.0.wrapping_sub(stamp.0).into());
        Some(&heirs[heirs.len().checked_sub(since.0.into())?..])
    }

    /// The heirs of all its holds.
    pub fn heirs(&self) -> &[Id] {
        &self.log.heirs
    }

    fn add(&mut self, heir: Option<Id>) {
        let log = &mut self.log;
        log.count = Stamp::from_bits(log.count.to_bits() + 1);
        match heir.filter(|_| log.heirs.len() < MOST_HEIRS) {
            Some(heir) => log.heirs.push(heir),
            None => {
                // Every hold so far may be anywhere now, which no further hand-off can change.
                log.heirs.clear();
                self.is_counting = false;
            }
        }
    }
}

/// Notes that the current task is spawning the task or the job `heir`.
#[inline(always)]
pub fn note_spawn(heir: Id) {
    note_hand_off(Some(heir));
}

/// Notes that the current task is giving a `T` to other tasks. It is free if no guard could be in a `T`.
#[inline(always)]
pub fn note_message<T>() {
    if const { mem::needs_drop::<T>() && size_of::<T>() >= size_of::<usize>() } {
        note_hand_off(None);
    }
}

#[inline(always)]
fn note_hand_off(heir: Option<Id>) {
    #[cold]
    #[inline(never)]
    fn count(heir: Option<Id>) {
        update_current(|hand_offs| hand_offs.add(heir));
    }

    let is_counting = match current::task() {
        // SAFETY: the task is current (rule 7).
        Some(task) => unsafe { task.with_waits(|waits| waits.0.note_hand_off()) },
        None => with_hand_offs(|hand_offs| {
            hand_offs.has_any = true;
            hand_offs.is_counting
        }),
    };
    if is_counting {
        count(heir);
    }
}

/// Who takes a lock or joins its queue now, and the stamp for that hold.
#[inline(always)]
pub(crate) fn stamp() -> (Option<Id>, Stamp) {
    match current::task() {
        // SAFETY: the task is current, so it is alive and its waits are ours (rule 7).
        Some(task) => unsafe {
            let stamp = task.with_waits(|mut waits| waits.stamp());
            (Some(task.header().meta.id), stamp)
        },
        None => {
            let stamp = with_hand_offs(|hand_offs| {
                hand_offs.is_counting = true;
                hand_offs.log.count
            });
            (super::polled_as(), stamp)
        }
    }
}

/// Lends `update` those of the current task, or else of the `block_on` that is being polled.
pub(super) fn update_current(update: impl FnOnce(&mut HandOffs)) {
    match current::task() {
        // SAFETY: the task is current (rule 7), and no `update` calls back into this module.
        Some(task) => unsafe { task.with_waits(|mut waits| waits.update_hand_offs(update)) },
        None => with_hand_offs(update),
    }
}
