//! How much a task has computed lately, in four bits of its header.

use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::Origin;

/// The time that a task has used since an event last concerned it, in steps whose length the scheduler picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage(u8);

impl Usage {
    /// An event has woken it, and it has not been polled since.
    pub const AWAKENED: Self = Self(0);
    /// None to speak of.
    pub const NONE: Self = Self(1);
    /// [`STEPS`](Self::STEPS) or more, in short polls.
    pub const HEAVY: Self = Self(Self::NONE.0 + Self::STEPS);
    /// As much in its last poll alone.
    pub const LONG_POLL: Self = Self(Self::HEAVY.0 + 1);
    /// As much in each of its last two polls, which the OS has hardly both interrupted.
    pub const LONG_POLLS: Self = Self(Self::LONG_POLL.0 + 1);
    /// How many steps make a task heavy.
    pub const STEPS: u8 = 10;

    /// What it is after one more poll, which took this many steps.
    #[inline]
    #[must_use]
    pub fn after_poll(self, steps: u64) -> Self {
        if steps > Self::STEPS.into() {
            return if self >= Self::LONG_POLL {
                Self::LONG_POLLS
            } else {
                Self::LONG_POLL
            };
        }
        Self(self.max(Self::NONE).0 + steps as u8).min(Self::HEAVY)
    }
}

/// A task's [`Usage`], in the bits that the [`Origin`] of its block leaves free.
///
/// Ordering: none. Only the holder of the `Runnable` writes it, and the origin never changes.
pub(crate) struct UsageAndOrigin(AtomicU16);

const _: () = assert!((Usage::LONG_POLLS.0 as u32) < 1 << (u16::BITS - Origin::BITS));

impl UsageAndOrigin {
    #[inline]
    pub(crate) fn new(origin: Origin) -> Self {
        Self(AtomicU16::new(pack(Usage::NONE, origin)))
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        Origin::from_bits(self.0.load(Relaxed) % (1 << Origin::BITS))
    }

    #[inline]
    pub(crate) fn usage(&self) -> Usage {
        Usage((self.0.load(Relaxed) >> Origin::BITS) as u8)
    }

    #[inline]
    pub(crate) fn set_usage(&self, usage: Usage) {
        self.0.store(pack(usage, self.origin()), Relaxed);
    }
}

#[inline]
fn pack(usage: Usage, origin: Origin) -> u16 {
    u16::from(usage.0) << Origin::BITS | origin.to_bits()
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_usage_leaves_every_origin_as_it_was() {
        for bits in 0..1 << Origin::BITS {
            let both = UsageAndOrigin::new(Origin::from_bits(bits));
            for usage in [Usage::LONG_POLLS, Usage::AWAKENED, Usage::HEAVY] {
                both.set_usage(usage);
                assert_eq!((both.usage(), both.origin().to_bits()), (usage, bits));
            }
        }
    }

    #[test]
    fn short_polls_add_up_and_a_long_one_is_remembered_until_the_next() {
        let after = |polls: &[u64]| {
            (polls.iter()).fold(Usage::AWAKENED, |usage, &steps| usage.after_poll(steps))
        };
        assert_eq!(after(&[0, 0]), Usage::NONE);
        assert!(after(&[4, 5]) < Usage::HEAVY);
        assert_eq!([after(&[5, 5]), after(&[9; 9])], [Usage::HEAVY; 2]);
        assert_eq!(after(&[0, u64::MAX]), Usage::LONG_POLL);
        assert_eq!(after(&[11, 0]), Usage::HEAVY);
    }
}
