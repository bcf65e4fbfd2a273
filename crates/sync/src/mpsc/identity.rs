//! What dumps know a channel by.

use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::plain::AtomicU64;
use filch_core::waits::Mailbox;

/// A [`Mailbox`] that the receiver keeps up to date. Ordering: none; it is only displayed.
pub(super) struct Identity(AtomicU64);

impl Identity {
    pub(super) fn new(mailbox: Mailbox) -> Self {
        Self(AtomicU64::new(mailbox.to_bits()))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> Mailbox {
        // SAFETY: only the bits of a `Mailbox` are stored there.
        unsafe { Mailbox::from_bits(self.0.load(Relaxed)) }
    }

    /// Makes the current task the reader.
    #[inline]
    pub(super) fn read_here(&self) -> Mailbox {
        let mailbox = self.get().read_here();
        self.0.store(mailbox.to_bits(), Relaxed);
        mailbox
    }
}
