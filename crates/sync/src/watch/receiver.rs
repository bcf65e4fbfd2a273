//! The receiving side of a `watch` channel.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{fmt, mem};

use super::error::RecvError;
use super::{Ref, Shared};
use crate::operation::{Call, Kind};

/// No value has this version.
const NOTHING_SEEN: u64 = u64::MAX;

/// Reads the value, and remembers which it has seen.
pub struct Receiver<T> {
    pub(super) shared: Arc<Shared<T>>,
    /// The version of that value.
    pub(super) seen: u64,
}

impl<T> Receiver<T> {
    /// The latest value, which this does not mark as seen.
    pub fn borrow(&self) -> Ref<'_, T> {
        self.shared.read(self.seen).0
    }

    /// The latest value, which this marks as seen.
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        let value;
        (value, self.seen) = self.shared.read(self.seen);
        value
    }

    /// Whether the latest value is unseen. It fails once the channel is closed, even if so.
    pub fn has_changed(&self) -> Result<bool, RecvError> {
        let now = self.shared.changes.now();
        if now.is_closed() {
            return Err(RecvError(()));
        }
        Ok(now.version() != self.seen)
    }

    /// Whether every sender has been dropped.
    pub fn is_closed(&self) -> bool {
        self.shared.changes.now().is_closed()
    }

    /// Counts the latest value as unseen.
    pub fn mark_changed(&mut self) {
        self.seen = NOTHING_SEEN;
    }

    /// Counts the latest value as seen.
    pub fn mark_unchanged(&mut self) {
        self.seen = self.shared.changes.now().version();
    }

    /// Waits for an unseen value, and marks it as seen. It fails if there is none and the channel is
    /// closed. Cancel safe.
    #[track_caller]
    pub fn changed(&mut self) -> impl Future<Output = Result<(), RecvError>> {
        let seen = &mut self.seen;
        // For the auto traits of an `async fn` that holds `self`.
        let receiver = PhantomData::<&Shared<T>>;
        (self.shared.changes).until(Call::here(Kind::WatchChanged), move |now| {
            let _captured = &receiver;
            if mem::replace(seen, now.version()) != now.version() {
                return Some(Ok(()));
            }
            now.is_closed().then_some(Err(RecvError(())))
        })
    }

    /// Waits for a value that `f` accepts, starting with the present one, seen or not.
    ///
    /// Each value that `f` is shown is marked as seen, and some may be skipped. It fails once the channel
    /// is closed and `f` has refused the last value. Cancel safe.
    #[track_caller]
    pub fn wait_for(
        &mut self,
        mut f: impl FnMut(&T) -> bool,
    ) -> impl Future<Output = Result<Ref<'_, T>, RecvError>> {
        let (shared, seen) = (&*self.shared, &mut self.seen);
        let mut is_first = true;
        shared
            .changes
            .until(Call::here(Kind::WatchChanged), move |now| {
                if mem::take(&mut is_first) || mem::replace(seen, now.version()) != now.version() {
                    let value;
                    (value, *seen) = shared.read(*seen);
                    if f(&value) {
                        return Some(Ok(value));
                    }
                }
                now.is_closed().then_some(Err(RecvError(())))
            })
    }

    /// Whether both receive from one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.shared.receivers.fetch_add(1, Relaxed);
        Self {
            shared: self.shared.clone(),
            seen: self.seen,
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        // Ordering: pairs with `Sender::receiver_count`.
        if self.shared.receivers.fetch_sub(1, Release) == 1 {
            self.shared.deserted.advance().wake();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Receiver")
            .field("value", &self.shared.value))
        .finish_non_exhaustive()
    }
}
