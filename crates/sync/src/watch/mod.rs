//! A channel that keeps only its latest value, which any number of receivers can read and wait on.

pub mod error;
mod receiver;
mod sender;

use std::ops::Deref;
use std::sync::PoisonError;

pub use self::receiver::Receiver;
pub use self::sender::Sender;
use crate::event::Event;
use crate::senders::Senders;
use filch_core::sync::AtomicUsize;
use filch_core::sync::{RwLock, RwLockReadGuard};

/// Makes a channel that holds `init`, which counts as seen.
pub fn channel<T>(init: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(init);
    let receiver = sender.subscribe();
    (sender, receiver)
}

struct Shared<T> {
    value: RwLock<T>,
    /// Advances only under the write lock, so a reader knows the version of what it reads. Closed
    /// when the last sender goes.
    changes: Event,
    senders: Senders,
    receivers: AtomicUsize,
    /// Advances each time the last receiver goes.
    deserted: Event,
}

impl<T> Shared<T> {
    /// The value and its version. The borrow counts as changed unless that is `seen`.
    fn read(&self, seen: u64) -> (Ref<'_, T>, u64) {
        let value = self.value.read().unwrap_or_else(PoisonError::into_inner);
        let version = self.changes.now().version();
        let has_changed = version != seen;
        (Ref { value, has_changed }, version)
    }
}

/// A borrow of the channel's value.
///
/// It holds a read lock that blocks the threads of senders, so keep it briefly, and never across an
/// `.await`. A second borrow on the same thread can deadlock with a sender.
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: RwLockReadGuard<'a, T>,
    has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not seen this value before the borrow. False for a sender's borrow.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
