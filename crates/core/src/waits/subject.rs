//! Subjects of notes that hold two things in their one word.

use std::ptr;

use crate::{Id, Site, current, id};

/// How much of a lock's address is kept. No common system gives a process more.
const ADDRESS_BITS: u32 = 48;

/// One future's place in the queue of a lock or a semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub u64);

impl Place {
    /// That of the pinned `waiter` at the lock with this address.
    #[inline(always)]
    pub fn new<W>(lock: usize, waiter: &W) -> Self {
        let ticket = (ptr::from_ref(waiter).addr() / align_of::<W>()) as u16;
        Self::with_ticket(lock, ticket)
    }

    #[inline(always)]
    pub(crate) fn with_ticket(lock: usize, ticket: u16) -> Self {
        Self(Self(lock as u64).lock() | u64::from(ticket) << ADDRESS_BITS)
    }

    /// What all the places at one lock share.
    #[inline(always)]
    pub fn lock(self) -> u64 {
        self.0 % (1 << ADDRESS_BITS)
    }

    /// What tells it from nearly all other places at that lock.
    #[inline(always)]
    pub(crate) fn ticket(self) -> u16 {
        (self.0 >> ADDRESS_BITS) as u16
    }
}

/// An mpsc channel as a dump knows it: by the line that made it, and by who was last seen to read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mailbox(u64);

impl Mailbox {
    /// Says nothing of any channel.
    pub const UNKNOWN: Self = Self(0);

    /// A channel that nobody has read yet.
    #[inline]
    pub fn made_at(site: Site) -> Self {
        Self(site.to_bits().cast_unsigned().into())
    }

    /// The same channel, read by the current task or `block_on`.
    #[inline]
    #[must_use]
    pub fn read_here(self) -> Self {
        let reader = current::holder().map_or(0, Self::key_of);
        Self(u64::from(self.0 as u32) | u64::from(reader) << u32::BITS)
    }

    /// The line that made it.
    pub fn site(self) -> Site {
        // SAFETY: the low half is zero, or what `made_at` had from `to_bits`.
        unsafe { Site::from_bits(self.0 as i32) }
    }

    /// The [key](Self::key_of) of its reader, if one has been seen.
    pub fn reader(self) -> Option<u32> {
        Some((self.0 >> u32::BITS) as u32).filter(|&key| key != 0)
    }

    /// As much of an id as there is room for. Two tasks share it only if four billion ids lie between them.
    #[inline]
    pub fn key_of(reader: Id) -> u32 {
        id::number(reader) as u32
    }

    /// The subject of a note, or a value for an atomic.
    #[inline]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// # Safety
    ///
    /// `bits` must be zero, or come from [`to_bits`](Self::to_bits).
    #[inline]
    pub unsafe fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}
