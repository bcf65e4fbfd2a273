//! [`OnceCell`]: a slot, and one permit to fill it.

use std::error::Error;
use std::{fmt, mem};

use super::{Slot, value_traits};
use crate::operation::{Call, Kind};
use crate::{Semaphore, SemaphorePermit, TryAcquireError};

/// A value that is made once, by whichever task first asks for it.
pub struct OnceCell<T> {
    slot: Slot<T>,
    /// Closed once the slot has been filled through it.
    turn: Semaphore,
}

value_traits!(OnceCell);

impl<T> OnceCell<T> {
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
            Self { slot: Slot::empty(), turn: Semaphore::const_new(1) }
        }
    }

    const_fn! {
        /// A cell that holds `value`, for a `static`.
        pub const fn const_new_with(value: T) -> Self {
            Self { slot: Slot::full(value), turn: Semaphore::const_new(1) }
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

    /// Takes the value out, and leaves the cell as new.
    pub fn take(&mut self) -> Option<T> {
        mem::take(self).into_inner()
    }

    /// Sets the value, unless there is one or a task is making one.
    pub fn set(&self, value: T) -> Result<(), SetError<T>> {
        if self.initialized() {
            return Err(SetError::AlreadyInitializedError(value));
        }
        match self.turn.try_acquire() {
            Ok(turn) => {
                self.fill(turn, value);
                Ok(())
            }
            Err(TryAcquireError::NoPermits) => Err(SetError::InitializingError(value)),
            Err(TryAcquireError::Closed) => Err(SetError::AlreadyInitializedError(value)),
        }
    }

    /// The value, which `f` makes if there is none.
    ///
    /// One caller at a time runs its `f`, while the others wait. If it panics or is dropped, the next
    /// has its turn. An `f` that asks this cell for its value deadlocks.
    #[track_caller]
    pub fn get_or_init<F, Fut>(&self, f: F) -> impl Future<Output = &T>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        let call = Call::here(Kind::Initialize);
        async move {
            if let Some(value) = self.get() {
                return value;
            }
            let Ok(turn) = self.turn.acquire_as(call, 1).await else {
                return self.filled();
            };
            let value = f().await;
            self.fill(turn, value);
            self.filled()
        }
    }

    /// [`get_or_init`](Self::get_or_init) for an `f` that can fail, which gives the next caller its turn.
    #[track_caller]
    pub fn get_or_try_init<E, F, Fut>(&self, f: F) -> impl Future<Output = Result<&T, E>>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        let call = Call::here(Kind::Initialize);
        async move {
            if let Some(value) = self.get() {
                return Ok(value);
            }
            let Ok(turn) = self.turn.acquire_as(call, 1).await else {
                return Ok(self.filled());
            };
            let value = f().await?;
            self.fill(turn, value);
            Ok(self.filled())
        }
    }

    fn filled(&self) -> &T {
        self.get()
            .expect("the slot is filled before the semaphore is closed")
    }

    fn fill(&self, turn: SemaphorePermit<'_>, value: T) {
        assert!(
            self.slot.set(value).is_ok(),
            "only the holder of the turn fills the slot"
        );
        turn.forget();
        self.turn.close();
    }
}

/// Why [`OnceCell::set`] gave its value back.
#[derive(Debug, PartialEq, Eq)]
pub enum SetError<T> {
    /// The cell has a value.
    AlreadyInitializedError(T),
    /// A task is making one.
    InitializingError(T),
}

impl<T> SetError<T> {
    /// Whether the cell had a value.
    pub fn is_already_init_err(&self) -> bool {
        matches!(self, Self::AlreadyInitializedError(_))
    }

    /// Whether a task was making one.
    pub fn is_initializing_err(&self) -> bool {
        matches!(self, Self::InitializingError(_))
    }
}

impl<T> fmt::Display for SetError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AlreadyInitializedError(_) => "AlreadyInitializedError",
            Self::InitializingError(_) => "InitializingError",
        })
    }
}

impl<T: fmt::Debug> Error for SetError<T> {}
