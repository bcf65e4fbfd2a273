//! A hierarchical timing wheel that is exact to the nanosecond and is told the time.
//!
//! A time is read as digits in base 64. An entry lives at the level of the highest digit in which
//! its deadline differs from `elapsed`, in the slot of that digit. So:
//!
//! 1. The wheel holds an entry exactly as long as its deadline is after `elapsed`.
//! 2. Slots are in deadline order, level after level.
//! 3. When `elapsed` moves, only the slot that it lands in has entries to move down. Entries are
//!    not moved level by level, so having many levels costs nothing.

use std::mem;

use super::paged_slab::{Key, PagedSlab};
use super::{NEVER, Nanos};

const DIGIT_BITS: u32 = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = Nanos::BITS.div_ceil(DIGIT_BITS) as usize;
const NONE: Key = Key::MAX;

pub(super) struct Wheel<T> {
    elapsed: Nanos,
    entries: PagedSlab<Entry<T>>,
    /// For each level, a bit for each slot that has entries.
    occupied: [u64; LEVELS],
    /// Empty until the first entry, so that a runtime without timers is quick to build.
    slots: Box<[[Slot; SLOTS]]>,
}

/// A doubly linked list, in order of arrival.
#[derive(Clone, Copy)]
struct Slot {
    head: Key,
    tail: Key,
    /// The earliest deadline since the slot was last empty.
    floor: Nanos,
    /// The same for deadlines with their slack added.
    floor_with_slack: Nanos,
}

const EMPTY: Slot = Slot {
    head: NONE,
    tail: NONE,
    floor: NEVER,
    floor_with_slack: NEVER,
};

struct Entry<T> {
    deadline: Nanos,
    /// The deadline with its slack added.
    latest: Nanos,
    previous: Key,
    next: Key,
    value: T,
}

/// Whether entries may be put off.
#[derive(Clone, Copy)]
pub(super) enum Slack {
    Added,
    Ignored,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Wheel {
            elapsed: 0,
            entries: PagedSlab::new(),
            occupied: [0; LEVELS],
            slots: Box::default(),
        }
    }
}

impl<T> Wheel<T> {
    pub(super) fn elapsed(&self) -> Nanos {
        self.elapsed
    }

    /// Adds an entry whose deadline is after `elapsed`. Its key is valid until that changes.
    #[inline]
    pub(super) fn insert(&mut self, deadline: Nanos, slack: Nanos, value: T) -> Key {
        debug_assert!(deadline > self.elapsed);
        if self.slots.is_empty() {
            filch_core::cold_path();
            self.slots = vec![[EMPTY; SLOTS]; LEVELS].into();
        }
        let key = self.entries.insert(Entry {
            deadline,
            latest: deadline.saturating_add(slack),
            previous: NONE,
            next: NONE,
            value,
        });
        self.link(key);
        key
    }

    #[inline]
    pub(super) fn value_mut(&mut self, key: Key) -> &mut T {
        &mut self.entries[key].value
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> T {
        let entry = self.entries.remove(key);
        let (level, digit) = self.place(entry.deadline);
        let slot = &mut self.slots[level][digit];
        match entry.previous {
            NONE => slot.head = entry.next,
            previous => self.entries[previous].next = entry.next,
        }
        match entry.next {
            NONE => slot.tail = entry.previous,
            next => self.entries[next].previous = entry.previous,
        }
        if slot.head == NONE {
            self.take_slot(level, digit);
        }
        entry.value
    }

    /// Gives an entry a later deadline, with no slack beyond what it had, if that leaves it in its slot. Returns whether it did.
    #[inline]
    pub(super) fn try_extend(&mut self, key: Key, deadline: Nanos) -> bool {
        let Entry {
            deadline: old,
            latest,
            ..
        } = self.entries[key];
        let stays = deadline > old && self.place(deadline) == self.place(old);
        if stays {
            // The floors of the slot are still lower bounds.
            let entry = &mut self.entries[key];
            (entry.deadline, entry.latest) = (deadline, latest.max(deadline));
        }
        stays
    }

    /// The earliest deadline, or [`NEVER`]. If finding it means looking at more than `scan_limit`
    /// entries, this may be the earlier deadline of a removed one.
    pub(super) fn earliest(&self, slack: Slack, mut scan_limit: usize) -> Nanos {
        let pick = |with_slack, without| match slack {
            Slack::Added => with_slack,
            Slack::Ignored => without,
        };
        let mut earliest = NEVER;
        for (level, digit) in self.occupied_slots() {
            let slot = &self.slots[level][digit];
            if slot.floor >= earliest {
                break;
            }
            let floor = pick(slot.floor_with_slack, slot.floor);
            let mut key = slot.head;
            while key != NONE && earliest > floor {
                let entry = &self.entries[key];
                let time = if scan_limit > 0 {
                    pick(entry.latest, entry.deadline)
                } else {
                    floor
                };
                (key, earliest, scan_limit) =
                    (entry.next, earliest.min(time), scan_limit.saturating_sub(1));
            }
        }
        earliest
    }

    /// Moves `elapsed` to `now`, and passes on the entries that are due. They come only roughly in
    /// deadline order, but those with equal deadlines come in order of arrival.
    pub(super) fn advance(&mut self, now: Nanos, mut due: impl FnMut(Nanos, T)) {
        if now <= self.elapsed {
            return;
        }
        // Where `now` itself would be placed. Every slot before that is due as a whole.
        let landing = self.place(now);
        self.elapsed = now;
        while let Some((level, digit)) = self.first_slot().filter(|slot| *slot <= landing) {
            let mut key = self.take_slot(level, digit).head;
            while key != NONE {
                let Entry { deadline, next, .. } = self.entries[key];
                if deadline <= now {
                    due(deadline, self.entries.remove(key).value);
                } else {
                    self.link(key);
                }
                key = next;
            }
            if (level, digit) == landing {
                break;
            }
        }
    }

    /// The level and the slot for a time after `elapsed`.
    #[inline]
    fn place(&self, time: Nanos) -> (usize, usize) {
        let level = (time ^ self.elapsed).ilog2() / DIGIT_BITS;
        let digit = (time >> (level * DIGIT_BITS)) as usize % SLOTS;
        (level as usize, digit)
    }

    #[inline]
    fn link(&mut self, key: Key) {
        let Entry {
            deadline, latest, ..
        } = self.entries[key];
        let (level, digit) = self.place(deadline);
        let slot = &mut self.slots[level][digit];
        slot.floor = slot.floor.min(deadline);
        slot.floor_with_slack = slot.floor_with_slack.min(latest);
        let previous = mem::replace(&mut slot.tail, key);
        match previous {
            NONE => slot.head = key,
            previous => self.entries[previous].next = key,
        }
        let entry = &mut self.entries[key];
        (entry.previous, entry.next) = (previous, NONE);
        self.occupied[level] |= 1 << digit;
    }

    fn first_slot(&self) -> Option<(usize, usize)> {
        self.occupied_slots().next()
    }

    /// In deadline order.
    fn occupied_slots(&self) -> impl Iterator<Item = (usize, usize)> {
        self.occupied
            .iter()
            .enumerate()
            .flat_map(|(level, &(mut digits))| {
                std::iter::from_fn(move || {
                    let digit = (digits != 0).then(|| digits.trailing_zeros() as usize)?;
                    digits &= digits - 1;
                    Some((level, digit))
                })
            })
    }

    #[inline]
    fn take_slot(&mut self, level: usize, digit: usize) -> Slot {
        self.occupied[level] &= !(1 << digit);
        mem::replace(&mut self.slots[level][digit], EMPTY)
    }
}

#[cfg(test)]
mod tests;
