//! Guessing whom a task that waits on a oneshot channel has asked.
//!
//! To ask an actor, a task makes a oneshot channel, sends its sender to the actor's mpsc channel, and waits. Nothing
//! can see inside a message, so each thread remembers the latest of the first two steps. That costs each one store.

use std::cell::Cell;

use filch_core::waits::Mailbox;

thread_local! {
    /// The address of the last oneshot channel that was made here.
    static MADE: Cell<usize> = const { Cell::new(0) };
    /// Where the last message since then was sent.
    static SENT_TO: Cell<Mailbox> = const { Cell::new(Mailbox::UNKNOWN) };
}

#[inline(always)]
pub(crate) fn made_oneshot(address: usize) {
    MADE.set(address);
    SENT_TO.set(Mailbox::UNKNOWN);
}

#[inline(always)]
pub(crate) fn sent_to(mailbox: Mailbox) {
    SENT_TO.set(mailbox);
}

/// For a oneshot channel whose receiver begins to wait.
#[inline]
pub(crate) fn asked_with(address: usize) -> Mailbox {
    if MADE.get() == address {
        SENT_TO.get()
    } else {
        Mailbox::UNKNOWN
    }
}
