//! [`SetOnce`]: a slot, and an event that closes when it is filled.

use std::error::Error;
use std::fmt;

use super::{Slot, value_traits};
use crate::event::Event;
use crate::operation::{Call, Kind};

/// A value that is set once, and that any number of tasks can wait for.
///
/// It is like a [`oneshot`](crate::oneshot) channel with many receivers, each of which gets a
/// reference. But it has no sender whose drop could end the wait: if nobody sets the value, they wait
/// for ever. If the first task to ask should make the value, use [`OnceCell`](crate::OnceCell).
///
/// # Examples
///
/// ```
/// use filch::sync::SetOnce;
///
/// static PORT: SetOnce<u16> = SetOnce::const_new();
///
/// # filch::block_on(async {
/// let clients = ["a", "b"]
///     .map(|path| filch::spawn(async move { format!(":{}/{path}", PORT.wait().await) }));
/// PORT.set(8080)?;
///
/// let [first, second] = clients;
/// assert_eq!([first.await?, second.await?], [":8080/a", ":8080/b"]);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct SetOnce<T> {
    slot: Slot<T>,
    filled: Event,
}

value_traits!(SetOnce);

impl<T> SetOnce<T> {
    /// Makes an empty cell.
    pub fn new() -> Self {
        Self::const_new()
    }

    /// Makes a cell that holds `value`, or an empty one for `None`.
    pub fn new_with(value: Option<T>) -> Self {
        value.map_or_else(Self::new, Self::const_new_with)
    }

    const_fn! {
        /// Makes an empty cell. It can initialise a `static`.
        pub const fn const_new() -> Self {
            Self { slot: Slot::empty(), filled: Event::new() }
        }
    }

    const_fn! {
        /// Makes a cell that holds `value`. It can initialise a `static`.
        pub const fn const_new_with(value: T) -> Self {
            Self { slot: Slot::full(value), filled: Event::new() }
        }
    }

    /// Whether the cell holds a value.
    pub fn initialized(&self) -> bool {
        self.get().is_some()
    }

    /// The value, or `None` if it has not been set. It never waits.
    pub fn get(&self) -> Option<&T> {
        self.slot.get()
    }

    /// A mutable reference to the value, or `None` if it has not been set.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.slot.get_mut()
    }

    /// Consumes the cell, and returns its value if it has one.
    pub fn into_inner(mut self) -> Option<T> {
        self.slot.take()
    }

    /// Sets the value, and wakes every task that waits for it.
    ///
    /// # Errors
    ///
    /// If the cell has a value already. The error holds `value`.
    ///
    /// # Examples
    ///
    /// Keeping the first of several failures:
    ///
    /// ```
    /// use filch::sync::{SetOnce, SetOnceError};
    ///
    /// let cause = SetOnce::new();
    /// cause.set("disk full")?;
    /// assert_eq!(cause.set("write failed"), Err(SetOnceError("write failed")));
    /// assert_eq!(cause.get(), Some(&"disk full"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set(&self, value: T) -> Result<(), SetOnceError<T>> {
        self.slot.set(value).map_err(SetOnceError)?;
        self.filled.close();
        Ok(())
    }

    /// Waits until the value has been set, and returns it.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::SetOnce;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let verdict = SetOnce::new();
    /// assert!(timeout(Duration::from_millis(1), verdict.wait()).await.is_err());
    ///
    /// verdict.set("approved")?;
    /// assert_eq!(*verdict.wait().await, "approved");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = &T> {
        self.filled
            .until_uncharged(Call::here(Kind::SetOnce), move |_| self.get())
    }
}

/// The cell had a value already. This holds the one that was refused.
#[derive(Debug, PartialEq, Eq)]
pub struct SetOnceError<T>(pub T);

impl<T> fmt::Display for SetOnceError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SetOnceError")
    }
}

impl<T: fmt::Debug> Error for SetOnceError<T> {}
