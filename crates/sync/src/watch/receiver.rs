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

/// The receiving end of a `watch` [`channel`](super::channel). It reads the latest value, and remembers
/// whether it has seen it.
///
/// A clone starts out having seen what the original has, and keeps its own record from then on.
///
/// # Examples
///
/// ```
/// use filch::sync::watch;
///
/// let (sender, mut display) = watch::channel(0);
/// let alarm = display.clone();
/// sender.send(95)?;
///
/// assert_eq!(*display.borrow_and_update(), 95);
/// assert!(!display.has_changed()?);
/// assert!(alarm.has_changed()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Receiver<T> {
    pub(super) shared: Arc<Shared<T>>,
    /// The version of that value.
    pub(super) seen: u64,
}

impl<T> Receiver<T> {
    /// Borrows the latest value, without marking it as seen. Senders block until the [`Ref`] is
    /// dropped.
    ///
    /// In a loop with [`changed`](Self::changed), use [`borrow_and_update`](Self::borrow_and_update).
    /// Otherwise a value that arrives between the two calls is handled twice.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (sender, receiver) = watch::channel("red");
    /// sender.send("green")?;
    /// assert_eq!(*receiver.borrow(), "green");
    /// assert!(receiver.has_changed()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn borrow(&self) -> Ref<'_, T> {
        self.shared.read(self.seen).0
    }

    /// Borrows the latest value, and marks it as seen. Senders block until the [`Ref`] is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (sender, mut receiver) = watch::channel("red");
    /// sender.send("green")?;
    /// assert_eq!(*receiver.borrow_and_update(), "green");
    /// assert!(!receiver.has_changed()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        let value;
        (value, self.seen) = self.shared.read(self.seen);
        value
    }

    /// Whether there is a value that this receiver has not seen. Sending an equal value counts as a
    /// change.
    ///
    /// # Errors
    ///
    /// Once every sender has been dropped, even if the last value has not been seen. That value can
    /// still be borrowed.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (sender, receiver) = watch::channel(5);
    /// sender.send(5)?;
    /// assert!(receiver.has_changed()?);
    ///
    /// drop(sender);
    /// assert!(receiver.has_changed().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Marks the latest value as not seen, so that the next [`changed`](Self::changed) returns at once.
    ///
    /// # Examples
    ///
    /// Having one loop handle the first value as well as later ones:
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = watch::channel("defaults");
    /// drop(sender);
    ///
    /// receiver.mark_changed();
    /// let mut applied = Vec::new();
    /// while receiver.changed().await.is_ok() {
    ///     applied.push(*receiver.borrow_and_update());
    /// }
    /// assert_eq!(applied, ["defaults"]);
    /// # });
    /// ```
    pub fn mark_changed(&mut self) {
        self.seen = NOTHING_SEEN;
    }

    /// Marks the latest value as seen, without reading it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (sender, mut receiver) = watch::channel(0);
    /// sender.send(1)?;
    /// receiver.mark_unchanged();
    /// assert!(!receiver.has_changed()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn mark_unchanged(&mut self) {
        self.seen = self.shared.changes.now().version();
    }

    /// Waits until there is a value that this receiver has not seen, and marks it as seen.
    ///
    /// # Errors
    ///
    /// If every sender has been dropped, and the last value has been seen.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing: it has marked no value as seen.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// # filch::block_on(async {
    /// let (progress, mut receiver) = watch::channel(0);
    /// for percent in [30, 60, 100] {
    ///     progress.send(percent)?;
    /// }
    /// drop(progress);
    ///
    /// // The three sends show as one change.
    /// receiver.changed().await?;
    /// assert_eq!(*receiver.borrow(), 100);
    /// assert!(receiver.changed().await.is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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

    /// Waits until the value is one for which `f` returns true, and borrows it.
    ///
    /// `f` is first called on the present value, seen or not, and each value that it is called on is
    /// marked as seen. A value that is replaced quickly may be skipped, so wait for a condition that
    /// stays true. Senders block while `f` runs.
    ///
    /// # Errors
    ///
    /// If every sender has been dropped, and `f` has refused the last value.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the values that `f` refused stay marked as seen. Nothing else is lost.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// # filch::block_on(async {
    /// let (committed, mut receiver) = watch::channel(0);
    /// filch::spawn(async move { (1..=10).try_for_each(|index| committed.send(index)) });
    ///
    /// // `== 7` could be missed.
    /// let index = *receiver.wait_for(|&index| index >= 7).await?;
    /// assert!((7..=10).contains(&index));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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

    /// Whether `self` and `other` receive from the same channel.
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
