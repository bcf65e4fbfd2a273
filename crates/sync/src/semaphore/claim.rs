//! What waits in the queue of a semaphore or a channel.

use std::task::Waker;

use filch_core::holds::Waiter;

use crate::wait::{End, Guard, Protocol};

/// A request for permits, which collects them as they are returned.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(super) wanted: usize,
    pub(super) missing: usize,
}

impl Claim {
    #[inline]
    pub(crate) fn new(wanted: usize) -> Self {
        Self {
            wanted,
            missing: wanted,
        }
    }

    #[inline]
    pub(crate) fn held(self) -> usize {
        self.wanted - self.missing
    }

    /// Takes what it lacks from `permits`, as far as they go, and says whether it now has enough.
    #[inline]
    pub(crate) fn fill(&mut self, permits: &mut usize) -> bool {
        let taken = self.missing.min(*permits);
        *permits -= taken;
        self.missing -= taken;
        self.missing == 0
    }

    /// Wakes the oldest waiter if `permits` are just what it lacks, as they usually are.
    #[inline(always)]
    pub(crate) fn complete_oldest<P: Protocol<Request: HasClaim>>(
        queue: Guard<'_, P>,
        mut permits: usize,
    ) -> Result<(), Guard<'_, P>> {
        queue.wake_one(End::Oldest, |request| {
            request.with_claim(|claim| claim.missing == permits && claim.fill(&mut permits))
        })
    }

    /// Gives `permits` to the oldest waiter, and returns its waker if that satisfies it.
    #[inline]
    pub(crate) fn fill_oldest<P: Protocol<Request: HasClaim>>(
        queue: &mut Guard<'_, P>,
        permits: &mut usize,
    ) -> Option<Waker> {
        if *permits == 0 {
            return None;
        }
        queue.serve(End::Oldest, |request| {
            request.with_claim(|claim| claim.fill(permits))
        })
    }
}

/// A request that is served by filling a [`Claim`].
pub(crate) trait HasClaim {
    fn with_claim<R>(&mut self, access: impl FnOnce(&mut Claim) -> R) -> R;
}

impl HasClaim for Claim {
    #[inline(always)]
    fn with_claim<R>(&mut self, access: impl FnOnce(&mut Claim) -> R) -> R {
        access(self)
    }
}

/// A semaphore's claim, which asks for fewer permits than a channel's can, and has the room to say whose it is.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    wanted: u32,
    missing: u32,
    pub(super) waiter: Waiter,
}

impl Ticket {
    #[inline]
    pub(super) fn new(wanted: u32) -> Self {
        Self {
            wanted,
            missing: wanted,
            waiter: Waiter::NONE,
        }
    }

    #[inline]
    pub(super) fn claim(self) -> Claim {
        Claim {
            wanted: self.wanted as usize,
            missing: self.missing as usize,
        }
    }
}

impl HasClaim for Ticket {
    #[inline(always)]
    fn with_claim<R>(&mut self, access: impl FnOnce(&mut Claim) -> R) -> R {
        let mut claim = self.claim();
        let result = access(&mut claim);
        self.missing = claim.missing as u32;
        result
    }
}
