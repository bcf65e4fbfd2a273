//! [`Mutex`]: a semaphore of one permit, and a value.

mod guards;

use std::cell::UnsafeCell;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use filch_core::Site;
use filch_core::resource_trace::{Attribute, Resource, ResourceType};

pub use self::guards::{MappedMutexGuard, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
use crate::blocking::block_on;
use crate::guard::debug_lock;
use crate::operation::{Call, Kind};
use crate::semaphore::RawSemaphore;

/// A lock that a task can hold across an `.await`.
///
/// A task that waits for it leaves its thread free. If nothing is awaited while the lock is held,
/// [`std::sync::Mutex`] does the job too, and works in synchronous code as well. Use this one to keep
/// something, such as a connection, to one task for the whole of an exchange.
///
/// Tasks get the lock strictly in order of arrival. A task that locks it twice deadlocks. A panic does
/// not poison it: the next task gets the value as the last one left it.
///
/// # Examples
///
/// ```
/// use std::sync::Arc;
///
/// use filch::sync::Mutex;
///
/// # filch::block_on(async {
/// let journal = Arc::new(Mutex::new(Vec::new()));
/// let writers = ["a", "b"].map(|name| {
///     let journal = journal.clone();
///     filch::spawn(async move {
///         let mut journal = journal.lock().await;
///         journal.push(name);
///         filch::task::yield_now().await;
///         journal.push(name);
///     })
/// });
/// for writer in writers {
///     writer.await?;
/// }
///
/// // Either may have gone first, but neither came between the other's entries.
/// let entries = journal.lock().await.concat();
/// assert!(entries == "aabb" || entries == "bbaa");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Mutex<T: ?Sized> {
    /// Never closed.
    semaphore: RawSemaphore,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time has the value.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// Makes an unlocked mutex that holds `t`.
    #[inline]
    #[track_caller]
    pub fn new(t: T) -> Self {
        let resource = Resource::new(ResourceType::Mutex, &[Attribute::Locked(false)]);
        Self {
            semaphore: RawSemaphore::with_permits(1, resource),
            value: UnsafeCell::new(t),
        }
    }

    const_fn! {
        /// Like [`new`](Self::new), but it can initialise a `static`. tokio-console does not show such
        /// a mutex.
        ///
        /// # Examples
        ///
        /// ```
        /// use filch::sync::Mutex;
        ///
        /// static NEXT_TICKET: Mutex<u32> = Mutex::const_new(1);
        ///
        /// async fn take_ticket() -> u32 {
        ///     let mut next = NEXT_TICKET.lock().await;
        ///     *next += 1;
        ///     *next - 1
        /// }
        ///
        /// # filch::block_on(async {
        /// assert_eq!([take_ticket().await, take_ticket().await], [1, 2]);
        /// # });
        /// ```
        pub const fn const_new(t: T) -> Self {
            Self { semaphore: RawSemaphore::with_permits(1, Resource::none()), value: UnsafeCell::new(t) }
        }
    }

    /// Consumes the mutex, and returns its value.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Mutex;
    ///
    /// # filch::block_on(async {
    /// let found = Mutex::new(Vec::new());
    /// let search = async |place| found.lock().await.push(place);
    /// filch::join!(search("attic"), search("cellar"));
    /// assert_eq!(found.into_inner(), ["attic", "cellar"]);
    /// # });
    /// ```
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock, and returns a guard that gives access to the value. Dropping the guard
    /// unlocks.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue. But if a task is cancelled while it
    /// *holds* the guard, the mutex is unlocked with the value as it was at that `.await`, perhaps half
    /// updated.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Mutex;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let balance = Mutex::new(100);
    /// let mut guard = balance.lock().await;
    /// *guard -= 30;
    /// assert!(timeout(Duration::from_millis(1), balance.lock()).await.is_err());
    ///
    /// drop(guard);
    /// assert_eq!(*balance.lock().await, 70);
    /// # });
    /// ```
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        let call = Call::here(Kind::Lock);
        (self.semaphore).acquire(call, 1, move |_| MutexGuard::new(self, call.site))
    }

    /// Takes the lock if it is free now. It never waits, and never overtakes a task that does.
    ///
    /// # Examples
    ///
    /// Skipping a job that is already under way:
    ///
    /// ```
    /// use filch::sync::Mutex;
    ///
    /// let compaction = Mutex::new(());
    /// let running = compaction.try_lock()?;
    /// assert!(compaction.try_lock().is_err());
    ///
    /// drop(running);
    /// assert!(compaction.try_lock().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(MutexGuard::new(self, Site::here()))
    }

    /// Like [`lock`](Self::lock), but blocks the thread while it waits. It is for synchronous code.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::Mutex;
    ///
    /// # filch::block_on(async {
    /// let scores = Arc::new(Mutex::new(vec![3, 1, 2]));
    /// let shared = scores.clone();
    /// filch::task::spawn_blocking(move || shared.blocking_lock().sort()).await?;
    /// assert_eq!(*scores.lock().await, [1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn blocking_lock(&self) -> MutexGuard<'_, T> {
        block_on("blocking_lock", self.lock())
    }

    /// Like [`lock`](Self::lock), but the guard holds the `Arc` and borrows nothing. So it can move to
    /// another task, or be kept in a struct.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::Mutex;
    ///
    /// # filch::block_on(async {
    /// let index = Arc::new(Mutex::new("stale"));
    /// let mut guard = index.clone().lock_owned().await;
    /// filch::spawn(async move { *guard = "rebuilt" });
    ///
    /// // The lock was taken before the task began, so nobody can see the old value.
    /// assert_eq!(*index.lock().await, "rebuilt");
    /// # });
    /// ```
    #[track_caller]
    pub fn lock_owned(self: Arc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> {
        let call = Call::here(Kind::Lock);
        async move {
            self.semaphore.acquire(call, 1, drop).await;
            OwnedMutexGuard::new(self, call.site)
        }
    }

    /// Like [`try_lock`](Self::try_lock), but the guard holds the `Arc` and borrows nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::Mutex;
    ///
    /// let printers = ["hall", "office"].map(|name| Arc::new(Mutex::new(name)));
    /// let any_free = || printers.iter().find_map(|it| it.clone().try_lock_owned().ok());
    ///
    /// let (first, second) = (any_free().unwrap(), any_free().unwrap());
    /// assert_eq!((*first, *second), ("hall", "office"));
    /// assert!(any_free().is_none());
    /// ```
    #[track_caller]
    pub fn try_lock_owned(self: Arc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(OwnedMutexGuard::new(self, Site::here()))
    }

    /// Like [`blocking_lock`](Self::blocking_lock), but the guard holds the `Arc` and borrows nothing.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    #[track_caller]
    pub fn blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        block_on("blocking_lock_owned", self.lock_owned())
    }

    /// Returns the value without locking, since `&mut self` proves that nobody else has access.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Mutex;
    ///
    /// let mut retries = Mutex::new(3);
    /// *retries.get_mut() += 2;
    /// assert_eq!(retries.into_inner(), 5);
    /// ```
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "Mutex", self.try_lock().ok())
    }
}

/// A [`Mutex`] or [`RwLock`](crate::RwLock) could not be locked without waiting.
#[derive(Debug)]
pub struct TryLockError(());

impl TryLockError {
    #[inline]
    pub(crate) fn unless_acquired(semaphore: &RawSemaphore, permits: u32) -> Result<(), Self> {
        (semaphore.try_acquire(permits as usize)).map_err(|_| Self(()))
    }
}

impl fmt::Display for TryLockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("operation would block")
    }
}

impl Error for TryLockError {}
