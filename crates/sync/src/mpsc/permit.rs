//! Room that is reserved in a bounded channel. Dropping a permit gives its room back.

use std::iter::FusedIterator;
use std::{fmt, mem};

use super::Sender;
use super::chan::Chan;

/// Room for one message in a bounded channel, from [`Sender::reserve`]. Dropping it unused gives the
/// room back.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (sender, _receiver) = mpsc::channel::<u8>(1);
/// let permit = sender.reserve().await?;
/// assert_eq!(sender.capacity(), 0);
/// drop(permit);
/// assert_eq!(sender.capacity(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Permit<'a, T>(&'a Chan<T>);

impl<'a, T> Permit<'a, T> {
    pub(super) fn new(chan: &'a Chan<T>) -> Self {
        Self(chan)
    }

    /// Sends `value` into the reserved room, without waiting.
    ///
    /// It arrives even if the receiver has been closed since the room was reserved. If the receiver has
    /// been dropped, `value` is dropped too.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = mpsc::channel(1);
    /// let permit = sender.reserve().await?;
    /// receiver.close();
    ///
    /// permit.send("promised");
    /// assert_eq!(receiver.recv().await, Some("promised"));
    /// assert_eq!(receiver.recv().await, None);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn send(self, value: T) {
        let chan = self.0;
        mem::forget(self);
        chan.send_reserved(value);
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.0.release(1);
    }
}

impl<T> fmt::Debug for Permit<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "Permit")
    }
}

/// Room for several messages, from [`Sender::reserve_many`]. It yields a [`Permit`] for each, and
/// dropping it gives back the room of the rest.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (sender, _receiver) = mpsc::channel(4);
/// let mut permits = sender.reserve_many(3).await?;
/// permits.next().unwrap().send("only one was needed");
/// drop(permits);
/// assert_eq!(sender.capacity(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct PermitIterator<'a, T> {
    chan: &'a Chan<T>,
    left: usize,
}

impl<'a, T> PermitIterator<'a, T> {
    pub(super) fn new(chan: &'a Chan<T>, left: usize) -> Self {
        Self { chan, left }
    }
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Permit<'a, T>> {
        self.left = self.left.checked_sub(1)?;
        Some(Permit(self.chan))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}

impl<T> FusedIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        self.chan.release(self.left);
    }
}

impl<T> fmt::Debug for PermitIterator<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chan.debug(f, "PermitIterator")
    }
}

/// A [`Permit`] that owns its sender, and so can move to another task. [`Sender::reserve_owned`] makes
/// one. Dropping it unused gives the room back.
pub struct OwnedPermit<T>(
    /// `None` only within the methods that consume it.
    Option<Sender<T>>,
);

impl<T> OwnedPermit<T> {
    pub(super) fn new(sender: Sender<T>) -> Self {
        Self(Some(sender))
    }

    /// Sends `value`, even if the receiver has been closed since, and returns the sender. If the
    /// receiver has been dropped, so is `value`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (mut sender, receiver) = mpsc::channel(2);
    /// for page in 1..=2 {
    ///     sender = sender.reserve_owned().await?.send(page);
    /// }
    /// assert_eq!(receiver.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn send(self, value: T) -> Sender<T> {
        let sender = self.into_sender();
        sender.0.send_reserved(value);
        sender
    }

    /// Gives the room back without sending, and returns the sender.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (sender, receiver) = mpsc::channel::<u8>(1);
    /// let permit = sender.reserve_owned().await?;
    /// assert_eq!(receiver.capacity(), 0);
    ///
    /// let sender = permit.release();
    /// assert_eq!(sender.capacity(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn release(self) -> Sender<T> {
        let sender = self.into_sender();
        sender.0.release(1);
        sender
    }

    /// Whether `self` and `other` hold room in the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.same_channel_as_sender(other.sender())
    }

    /// Whether this permit holds room in the channel that `sender` sends to.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.sender().same_channel(sender)
    }

    fn sender(&self) -> &Sender<T> {
        self.0.as_ref().expect("a permit is used once")
    }

    fn into_sender(mut self) -> Sender<T> {
        self.0.take().expect("a permit is used once")
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if let Some(sender) = &self.0 {
            sender.0.release(1);
        }
    }
}

impl<T> fmt::Debug for OwnedPermit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sender().0.debug(f, "OwnedPermit")
    }
}
