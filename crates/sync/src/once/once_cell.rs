//! [`OnceCell`]: a slot, and one permit to fill it.

use std::error::Error;
use std::{fmt, mem};

use super::{Slot, value_traits};
use crate::operation::{Call, Kind};
use crate::{Semaphore, SemaphorePermit, TryAcquireError};

/// A value that is made once, by async code, when a task first asks for it.
///
/// Use it for something that is costly to set up and then shared, such as a pool of connections. If
/// making the value needs no `.await`, [`std::sync::OnceLock`] does the job. If one task supplies the
/// value and the others only wait, use [`SetOnce`](crate::SetOnce).
///
/// # Examples
///
/// ```
/// use filch::sync::OnceCell;
///
/// static SCHEMA: OnceCell<String> = OnceCell::const_new();
///
/// async fn schema() -> &'static str {
///     SCHEMA.get_or_init(|| async { String::from("id, name") }).await
/// }
///
/// # filch::block_on(async {
/// assert!(!SCHEMA.initialized());
/// let (here, there) = (schema().await, filch::spawn(schema()).await?);
/// assert!(std::ptr::eq(here, there));
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct OnceCell<T> {
    slot: Slot<T>,
    /// Closed once the slot has been filled through it.
    turn: Semaphore,
}

value_traits!(OnceCell);

impl<T> OnceCell<T> {
    /// Makes an empty cell.
    pub fn new() -> Self {
        Self::const_new()
    }

    /// Makes a cell that holds `value`, or an empty one for `None`.
    ///
    /// # Examples
    ///
    /// A setting takes the place of a lookup:
    ///
    /// ```
    /// use filch::sync::OnceCell;
    ///
    /// # filch::block_on(async {
    /// let configured = Some(5432);
    /// let port = OnceCell::new_with(configured);
    /// assert_eq!(*port.get_or_init(|| async { 0 }).await, 5432);
    /// # });
    /// ```
    pub fn new_with(value: Option<T>) -> Self {
        value.map_or_else(Self::new, Self::const_new_with)
    }

    const_fn! {
        /// Makes an empty cell. It can initialise a `static`.
        pub const fn const_new() -> Self {
            Self { slot: Slot::empty(), turn: Semaphore::const_new(1) }
        }
    }

    const_fn! {
        /// Makes a cell that holds `value`. It can initialise a `static`.
        pub const fn const_new_with(value: T) -> Self {
            Self { slot: Slot::full(value), turn: Semaphore::const_new(1) }
        }
    }

    /// Whether the cell holds a value.
    pub fn initialized(&self) -> bool {
        self.get().is_some()
    }

    /// The value, or `None` if the cell is empty or a task is still making it. It never waits.
    pub fn get(&self) -> Option<&T> {
        self.slot.get()
    }

    /// A mutable reference to the value, or `None` if the cell is empty.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.slot.get_mut()
    }

    /// Consumes the cell, and returns its value if it has one.
    pub fn into_inner(mut self) -> Option<T> {
        self.slot.take()
    }

    /// Takes the value out, so that the cell can be initialised again.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::OnceCell;
    ///
    /// # filch::block_on(async {
    /// let mut token = OnceCell::from("expired");
    /// assert_eq!(token.take(), Some("expired"));
    /// assert_eq!(*token.get_or_init(|| async { "fresh" }).await, "fresh");
    /// # });
    /// ```
    pub fn take(&mut self) -> Option<T> {
        mem::take(self).into_inner()
    }

    /// Puts `value` in the cell. It never waits.
    ///
    /// # Errors
    ///
    /// If the cell has a value, or a task is making one. The error says which, and holds `value`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{OnceCell, SetError};
    ///
    /// let locale = OnceCell::new();
    /// locale.set("fi")?;
    /// assert_eq!(locale.set("sv"), Err(SetError::AlreadyInitializedError("sv")));
    /// assert_eq!(locale.get(), Some(&"fi"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Returns the value. If the cell is empty, it first awaits `f()` to make one.
    ///
    /// One caller at a time runs its `f`, while the others wait for the result. An `f` that asks this
    /// cell for its value deadlocks.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped while `f` is under way, that work is lost and the cell stays empty. The
    /// next caller then runs its own `f`.
    ///
    /// # Panics
    ///
    /// If `f` panics. The cell stays empty then too.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::OnceCell;
    ///
    /// # filch::block_on(async {
    /// let cell = OnceCell::new();
    /// let slow = cell.get_or_init(|| async {
    ///     filch::task::yield_now().await;
    ///     "slow"
    /// });
    /// let quick = cell.get_or_init(|| async { "quick" });
    ///
    /// // `slow` begins first, so `quick` waits for it and never runs its own closure.
    /// assert_eq!(filch::join!(slow, quick), (&"slow", &"slow"));
    /// # });
    /// ```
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

    /// Like [`get_or_init`](Self::get_or_init), for an `f` that can fail.
    ///
    /// # Errors
    ///
    /// The error of this caller's `f`. It is not stored: the cell stays empty, and the next caller
    /// tries its own.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped while `f` is under way, that work is lost and the cell stays empty.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::OnceCell;
    ///
    /// # filch::block_on(async {
    /// let limit = OnceCell::<u32>::new();
    /// assert!(limit.get_or_try_init(|| async { "many".parse() }).await.is_err());
    /// assert_eq!(limit.get_or_try_init(|| async { "64".parse() }).await, Ok(&64));
    /// # });
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use std::time::Duration;
    ///
    /// use filch::sync::OnceCell;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let cell = OnceCell::new();
    /// let mut stuck = Box::pin(cell.get_or_init(|| pending()));
    /// assert!(timeout(Duration::from_millis(1), &mut stuck).await.is_err());
    /// assert!(cell.set(1).unwrap_err().is_initializing_err());
    ///
    /// drop(stuck);
    /// assert!(cell.set(1).is_ok());
    /// # });
    /// ```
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
