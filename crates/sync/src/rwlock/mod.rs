//! [`RwLock`]: a semaphore of which a reader takes one permit and a writer all, and a value.

mod borrowed;
mod owned;

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

use filch_core::Site;
use filch_core::resource_trace::{Attribute, Resource, ResourceType, Update};

pub use self::borrowed::{RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard};
pub use self::owned::{OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard};
use crate::TryLockError;
use crate::blocking::block_on;
use crate::guard::debug_lock;
use crate::operation::{Call, Kind};
use crate::semaphore::RawSemaphore;

const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for many readers or one writer, which a task can hold across an `.await`.
///
/// Use it in place of a [`Mutex`](crate::Mutex) when most tasks only read, and hold the lock for long
/// enough to get in each other's way. If nothing is awaited while it is held, [`std::sync::RwLock`]
/// does the job too.
///
/// Tasks get the lock strictly in order of arrival. A waiting writer holds up the readers that come
/// after it, so readers cannot starve it. But a task that takes a second read guard deadlocks if a
/// writer has arrived since its first. A panic does not poison the lock.
///
/// # Examples
///
/// ```
/// use std::collections::HashMap;
/// use std::sync::Arc;
///
/// use filch::sync::RwLock;
///
/// # filch::block_on(async {
/// let routes = Arc::new(RwLock::new(HashMap::from([("/", "home")])));
/// routes.write().await.insert("/help", "manual");
///
/// let lookups = ["/", "/help"].map(|path| {
///     let routes = routes.clone();
///     filch::spawn(async move { routes.read().await[path] })
/// });
/// let [first, second] = lookups;
/// assert_eq!((first.await?, second.await?), ("home", "manual"));
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct RwLock<T: ?Sized> {
    /// Never closed.
    semaphore: RawSemaphore,
    max_readers: u32,
    value: UnsafeCell<T>,
}

// SAFETY: readers share the value between threads, and a writer may move it to another.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    /// Makes an unlocked lock that holds `value`.
    #[inline]
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self::with_max_readers(value, MAX_READERS)
    }

    /// Makes an unlocked lock that admits at most `max_reads` readers at once.
    ///
    /// # Panics
    ///
    /// If `max_reads` is 0, or over `u32::MAX >> 3`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::RwLock;
    ///
    /// let archive = RwLock::with_max_readers("tape", 2);
    /// let _readers = [archive.try_read()?, archive.try_read()?];
    /// assert!(archive.try_read().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn with_max_readers(value: T, max_reads: u32) -> Self {
        let attributes = [
            Attribute::MaxReaders(max_reads.into()),
            Attribute::Locked(false),
            Attribute::Readers(Update::Set(0)),
        ];
        Self::with_resource(
            value,
            max_reads,
            Resource::new(ResourceType::RwLock, &attributes),
        )
    }

    const_fn! {
        /// Like [`new`](Self::new), but it can initialise a `static`. tokio-console does not show such
        /// a lock.
        ///
        /// # Examples
        ///
        /// ```
        /// use filch::sync::RwLock;
        ///
        /// static BANNED: RwLock<Vec<&str>> = RwLock::const_new(Vec::new());
        ///
        /// # filch::block_on(async {
        /// BANNED.write().await.push("mallory");
        /// assert!(BANNED.read().await.contains(&"mallory"));
        /// # });
        /// ```
        pub const fn const_new(value: T) -> Self {
            Self::const_with_max_readers(value, MAX_READERS)
        }
    }

    const_fn! {
        /// Like [`with_max_readers`](Self::with_max_readers), but it can initialise a `static`.
        /// tokio-console does not show such a lock.
        ///
        /// # Panics
        ///
        /// If `max_reads` is 0, or over `u32::MAX >> 3`.
        #[track_caller]
        pub const fn const_with_max_readers(value: T, max_reads: u32) -> Self {
            Self::with_resource(value, max_reads, Resource::none())
        }
    }

    const_fn! {
        #[track_caller]
        const fn with_resource(value: T, max_reads: u32, resource: Resource) -> Self {
            assert!(max_reads != 0, "a RwLock may not be created with 0 readers");
            assert!(max_reads <= MAX_READERS, "a RwLock admits at most u32::MAX >> 3 readers");
            Self {
                semaphore: RawSemaphore::with_permits(max_reads as usize, resource),
                max_readers: max_reads,
                value: UnsafeCell::new(value),
            }
        }
    }

    /// Consumes the lock, and returns its value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access: until no writer holds the lock, and none that came earlier waits for
    /// it.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let menu = RwLock::new(["soup", "pie"]);
    /// let (one, other) = (menu.read().await, menu.read().await);
    /// assert_eq!((one[0], other[1]), ("soup", "pie"));
    /// assert!(menu.try_write().is_err());
    /// # });
    /// ```
    #[inline]
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        let call = Call::here(Kind::Read);
        (self.semaphore).acquire(call, 1, move |_| RwLockReadGuard::new(self, call.site))
    }

    /// Takes shared access if [`read`](Self::read) would not have to wait. So it also fails while a
    /// writer is only waiting.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::RwLock;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let lock = RwLock::new(0);
    /// let _reader = lock.try_read()?;
    ///
    /// let mut writer = Box::pin(lock.write());
    /// assert!(timeout(Duration::from_millis(1), &mut writer).await.is_err());
    /// assert!(lock.try_read().is_err());
    ///
    /// drop(writer);
    /// assert!(lock.try_read().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(RwLockReadGuard::new(self, Site::here()))
    }

    /// Like [`read`](Self::read), but blocks the thread while it waits. It is for synchronous code.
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
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let prices = Arc::new(RwLock::new(vec![4, 6]));
    /// let mut update = prices.write().await;
    /// let shared = prices.clone();
    /// let total = filch::task::spawn_blocking(move || shared.blocking_read().iter().sum::<u32>());
    ///
    /// update.push(10);
    /// drop(update);
    /// assert_eq!(total.await?, 20);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn blocking_read(&self) -> RwLockReadGuard<'_, T> {
        block_on("blocking_read", self.read())
    }

    /// Like [`read`](Self::read), but the guard holds the `Arc` and borrows nothing. So it can move to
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
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let document = Arc::new(RwLock::new(String::from("draft")));
    /// let frozen = document.clone().read_owned().await;
    /// let backup = filch::spawn(async move { frozen.to_string() });
    ///
    /// // This waits for the backup.
    /// document.write().await.push_str(", revised");
    /// assert_eq!(backup.await?, "draft");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn read_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockReadGuard<T>> {
        let call = Call::here(Kind::Read);
        async move {
            self.semaphore.acquire(call, 1, drop).await;
            OwnedRwLockReadGuard::new(self, call.site)
        }
    }

    /// Like [`try_read`](Self::try_read), but the guard holds the `Arc` and borrows nothing.
    #[track_caller]
    pub fn try_read_owned(self: Arc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(OwnedRwLockReadGuard::new(self, Site::here()))
    }

    /// Like [`blocking_read`](Self::blocking_read), but the guard holds the `Arc` and borrows nothing.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    #[track_caller]
    pub fn blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        block_on("blocking_read_owned", self.read_owned())
    }

    /// Waits for exclusive access: until everyone who holds the lock, or came earlier, is done with it.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue. The readers that it was holding up go
    /// ahead.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::RwLock;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let version = RwLock::new(1);
    /// let reader = version.read().await;
    /// assert!(timeout(Duration::from_millis(1), version.write()).await.is_err());
    ///
    /// drop(reader);
    /// *version.write().await += 1;
    /// assert_eq!(*version.read().await, 2);
    /// # });
    /// ```
    #[inline]
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        let call = Call::here(Kind::Write);
        (self.semaphore).acquire(call, self.max_readers, move |_| {
            RwLockWriteGuard::new(self, call.site)
        })
    }

    /// Takes exclusive access if nobody holds the lock now. It never waits.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::RwLock;
    ///
    /// let cache = RwLock::new(vec!["expired"]);
    /// let reader = cache.try_read()?;
    /// assert!(cache.try_write().is_err());
    ///
    /// drop(reader);
    /// cache.try_write()?.clear();
    /// assert!(cache.into_inner().is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, self.max_readers)?;
        Ok(RwLockWriteGuard::new(self, Site::here()))
    }

    /// Like [`write`](Self::write), but blocks the thread while it waits. It is for synchronous code.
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
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let words = Arc::new(RwLock::new(vec!["pear", "fig"]));
    /// let shared = words.clone();
    /// filch::task::spawn_blocking(move || shared.blocking_write().sort()).await?;
    /// assert_eq!(*words.read().await, ["fig", "pear"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn blocking_write(&self) -> RwLockWriteGuard<'_, T> {
        block_on("blocking_write", self.write())
    }

    /// Like [`write`](Self::write), but the guard holds the `Arc` and borrows nothing. So it can move
    /// to another task, or be kept in a struct.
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
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let table = Arc::new(RwLock::new(Vec::new()));
    /// let mut loading = table.clone().write_owned().await;
    /// filch::spawn(async move { loading.extend([1, 4, 9]) });
    ///
    /// // Readers wait until the table has been loaded.
    /// assert_eq!(*table.read().await, [1, 4, 9]);
    /// # });
    /// ```
    #[track_caller]
    pub fn write_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockWriteGuard<T>> {
        let call = Call::here(Kind::Write);
        async move {
            (self.semaphore.acquire(call, self.max_readers, drop)).await;
            OwnedRwLockWriteGuard::new(self, call.site)
        }
    }

    /// Like [`try_write`](Self::try_write), but the guard holds the `Arc` and borrows nothing.
    #[track_caller]
    pub fn try_write_owned(self: Arc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, self.max_readers)?;
        Ok(OwnedRwLockWriteGuard::new(self, Site::here()))
    }

    /// Like [`blocking_write`](Self::blocking_write), but the guard holds the `Arc` and borrows
    /// nothing.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    #[track_caller]
    pub fn blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        block_on("blocking_write_owned", self.write_owned())
    }

    /// Returns the value without locking, since `&mut self` proves that nobody else has access.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "RwLock", self.try_read().ok())
    }
}
