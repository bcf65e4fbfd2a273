//! A channel that keeps only its latest value, which any number of receivers can read and wait on.
//!
//! Use it for a state, such as settings, progress or a request to shut down. Senders never wait for
//! receivers to catch up, so a slow receiver skips values. If each value matters, use
//! [`broadcast`](crate::broadcast) or [`mpsc`](crate::mpsc).
//!
//! Each receiver remembers whether it has *seen* the latest value. [`changed`](Receiver::changed) waits
//! for one that it has not, and [`borrow_and_update`](Receiver::borrow_and_update) reads the value and
//! marks it as seen.
//!
//! # Examples
//!
//! ```
//! use filch::sync::watch;
//!
//! # filch::block_on(async {
//! let (level, mut receiver) = watch::channel("info");
//! let logger = filch::spawn(async move {
//!     let mut in_force = *receiver.borrow_and_update();
//!     while receiver.changed().await.is_ok() {
//!         in_force = *receiver.borrow_and_update();
//!     }
//!     in_force
//! });
//!
//! level.send("debug")?;
//! level.send("warn")?;
//! drop(level);
//! // The logger may have skipped "debug", but it never misses the last value.
//! assert_eq!(logger.await?, "warn");
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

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

/// Makes a channel that holds `init`. The receiver starts out having seen that value.
///
/// # Examples
///
/// ```
/// use filch::sync::watch;
///
/// let (_sender, receiver) = watch::channel(20);
/// assert_eq!(*receiver.borrow(), 20);
/// assert!(!receiver.has_changed()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
///
/// # Examples
///
/// Copy or clone the value out before waiting for anything:
///
/// ```
/// use filch::sync::watch;
///
/// let (sender, receiver) = watch::channel(String::from("eu-west"));
/// let region = receiver.borrow().clone();
///
/// // The borrow has ended, so this does not block.
/// sender.send(String::from("eu-north"))?;
/// assert_eq!(region, "eu-west");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: RwLockReadGuard<'a, T>,
    has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not seen this value before the borrow. False for a sender's borrow.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (sender, mut receiver) = watch::channel(1);
    /// sender.send(2)?;
    /// assert!(receiver.borrow_and_update().has_changed());
    /// assert!(!receiver.borrow_and_update().has_changed());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
