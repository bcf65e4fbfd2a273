//! [`SetOnce`]: a slot, and an event that closes when it is filled.

use std::error::Error;
use std::fmt;

use super::{Slot, value_traits};
use crate::event::Event;
use crate::operation::{Call, Kind};

/// A value that is set once, and that any number of tasks can wait for.
pub struct SetOnce<T> {
    slot: Slot<T>,
    filled: Event,
}

value_traits!(SetOnce);

impl<T> SetOnce<T> {
    /// An empty cell.
    pub fn new() -> Self {
        Self::const_new()
    }

    /// A cell that holds `value`, if there is one.
    pub fn new_with(value: Option<T>) -> Self {
        value.map_or_else(Self::new, Self::const_new_with)
    }

    const_fn! {
        /// An empty cell, for a `static`.
        pub const fn const_new() -> Self {
            Self { slot: Slot::empty(), filled: Event::new() }
        }
    }

    const_fn! {
        /// A cell that holds `value`, for a `static`.
        pub const fn const_new_with(value: T) -> Self {
            Self { slot: Slot::full(value), filled: Event::new() }
        }
    }

    /// Whether it holds a value.
    pub fn initialized(&self) -> bool {
        self.get().is_some()
    }

    /// The value, if there is one.
    pub fn get(&self) -> Option<&T> {
        self.slot.get()
    }

    /// The value, if there is one, to change.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.slot.get_mut()
    }

    /// Gives up the cell for its value.
    pub fn into_inner(mut self) -> Option<T> {
        self.slot.take()
    }

    /// Sets the value and wakes whoever waits, unless there is one already.
    pub fn set(&self, value: T) -> Result<(), SetOnceError<T>> {
        self.slot.set(value).map_err(SetOnceError)?;
        self.filled.close();
        Ok(())
    }

    /// Waits for the value. Cancel safe.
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
