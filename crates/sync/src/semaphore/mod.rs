//! [`Semaphore`] and its errors.

mod claim;
mod permit;
mod raw;

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use filch_core::Site;
use filch_core::resource_trace::{Attribute, Resource, ResourceType, Update};

pub(crate) use self::claim::Claim;
pub use self::permit::{OwnedSemaphorePermit, SemaphorePermit};
pub(crate) use self::raw::RawSemaphore;
use crate::blocking::block_on;
use crate::operation::{Call, Kind};

/// A pool of permits, which limits how many tasks do something at once.
///
/// A task acquires a permit before the work, and drops it afterwards. A permit can stand for a
/// connection or an open file. With [`acquire_many`](Self::acquire_many) it can also stand for a unit
/// of something, such as a megabyte of memory.
///
/// Requests are served strictly in order of arrival: one for many permits holds up later ones for few.
///
/// # Examples
///
/// At most two downloads run at a time:
///
/// ```
/// use std::time::Duration;
///
/// use filch::sync::Semaphore;
/// use filch::time::sleep;
///
/// use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
///
/// static SLOTS: Semaphore = Semaphore::const_new(2);
/// static RUNNING: AtomicUsize = AtomicUsize::new(0);
///
/// /// Returns how many downloads were running when this one began, itself included.
/// async fn download() -> usize {
///     let _permit = SLOTS.acquire().await.unwrap();
///     let running = RUNNING.fetch_add(1, SeqCst) + 1;
///     sleep(Duration::from_millis(1)).await;
///     RUNNING.fetch_sub(1, SeqCst);
///     running
/// }
///
/// # filch::block_on(async {
/// let downloads = Vec::from_iter((0..10).map(|_| filch::spawn(download())));
/// for download in downloads {
///     assert!(download.await? <= 2);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Semaphore(RawSemaphore);

impl Semaphore {
    /// The most permits that a semaphore can hold.
    pub const MAX_PERMITS: usize = raw::MAX_PERMITS;

    /// Makes a semaphore that has `permits` free permits.
    ///
    /// # Panics
    ///
    /// If `permits` is over [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        let attributes = [Attribute::Permits(Update::Set(permits as u64))];
        let resource = Resource::new(ResourceType::Semaphore, &attributes);
        Self(RawSemaphore::with_permits(permits, resource))
    }

    const_fn! {
        /// Like [`new`](Self::new), but it can initialise a `static`. tokio-console does not show such
        /// a semaphore.
        ///
        /// # Panics
        ///
        /// If `permits` is over [`MAX_PERMITS`](Self::MAX_PERMITS).
        #[track_caller]
        pub const fn const_new(permits: usize) -> Self {
            Self(RawSemaphore::with_permits(permits, Resource::none()))
        }
    }

    /// How many permits are free now. Those that a waiting request has collected so far are not.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Semaphore;
    ///
    /// let pool = Semaphore::new(3);
    /// let permit = pool.try_acquire()?;
    /// assert_eq!(pool.available_permits(), 2);
    /// drop(permit);
    /// assert_eq!(pool.available_permits(), 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn available_permits(&self) -> usize {
        self.0.available()
    }

    /// Adds `n` permits, which go to waiters first.
    ///
    /// # Panics
    ///
    /// If more than [`MAX_PERMITS`](Self::MAX_PERMITS) would be free.
    ///
    /// # Examples
    ///
    /// A peer grants the right to send, a few messages at a time:
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::Semaphore;
    ///
    /// # filch::block_on(async {
    /// let window = Arc::new(Semaphore::new(0));
    /// let granted = window.clone();
    /// filch::spawn(async move { granted.add_permits(2) });
    ///
    /// window.acquire().await?.forget();
    /// window.acquire().await?.forget();
    /// assert!(window.try_acquire().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn add_permits(&self, n: usize) {
        raw::assert_within_limit(n);
        (self.0.resource).update(Attribute::Permits(Update::Add(n as u64)));
        self.0.release(n);
    }

    /// Removes up to `n` free permits for good, and returns how many it removed. Permits that are held
    /// are not affected.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Semaphore;
    ///
    /// let pool = Semaphore::new(4);
    /// let in_use = pool.try_acquire_many(3)?;
    /// assert_eq!(pool.forget_permits(2), 1);
    ///
    /// drop(in_use);
    /// assert_eq!(pool.available_permits(), 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn forget_permits(&self, n: usize) -> usize {
        let forgotten = self.0.forget(n);
        self.trace_taken(forgotten);
        forgotten
    }

    #[inline]
    fn trace_taken(&self, permits: usize) {
        (self.0.resource).update(Attribute::Permits(Update::Subtract(permits as u64)));
    }

    /// Waits for one permit. Dropping the result returns it.
    ///
    /// # Errors
    ///
    /// If the semaphore is closed first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Semaphore;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let turnstile = Semaphore::new(1);
    /// let inside = turnstile.acquire().await?;
    /// assert!(timeout(Duration::from_millis(1), turnstile.acquire()).await.is_err());
    ///
    /// drop(inside);
    /// assert_eq!(turnstile.acquire().await?.num_permits(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits for `n` permits, and returns them as one value.
    ///
    /// It collects permits as they become free. A request for more than will ever exist waits for ever,
    /// and so does every request behind it.
    ///
    /// # Errors
    ///
    /// If the semaphore is closed first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses its place in the queue, and gives back the permits that it had
    /// collected.
    ///
    /// # Panics
    ///
    /// If `n` is over [`MAX_PERMITS`](Self::MAX_PERMITS), which it can be only on a 32-bit target.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Semaphore;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let megabytes = Semaphore::new(100);
    /// let _video = megabytes.acquire_many(70).await?;
    /// assert!(timeout(Duration::from_millis(1), megabytes.acquire_many(50)).await.is_err());
    ///
    /// // The cancelled request has given back the 30 that it had collected.
    /// assert_eq!(megabytes.available_permits(), 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn acquire_many(
        &self,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_as(Call::here(Kind::Acquire), n)
    }

    #[inline]
    pub(crate) fn acquire_as(
        &self,
        call: Call,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.0.acquire(call, n, move |result| {
            result.map(|()| SemaphorePermit::new(self, n, call.site))
        })
    }

    /// Takes a permit if one is free now. It never waits, and never overtakes a task that does.
    ///
    /// # Errors
    ///
    /// [`NoPermits`](TryAcquireError::NoPermits) if none is free, and
    /// [`Closed`](TryAcquireError::Closed) if the semaphore is closed.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Semaphore;
    ///
    /// let capacity = Semaphore::new(1);
    /// let admit = || capacity.try_acquire().map_err(|_| "503 Service Unavailable");
    ///
    /// let first = admit()?;
    /// assert_eq!(admit().unwrap_err(), "503 Service Unavailable");
    /// drop(first);
    /// assert!(admit().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `n` permits if that many are free now, and otherwise takes none. It fails as
    /// [`try_acquire`](Self::try_acquire) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{Semaphore, TryAcquireError};
    ///
    /// let seats = Semaphore::new(5);
    /// let _family = seats.try_acquire_many(4)?;
    /// assert_eq!(seats.try_acquire_many(2).unwrap_err(), TryAcquireError::NoPermits);
    /// assert_eq!(seats.available_permits(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.0.try_acquire(n as usize)?;
        Ok(SemaphorePermit::new(self, n, Site::here()))
    }

    /// Like [`acquire`](Self::acquire), but blocks the thread while it waits. It is for synchronous
    /// code.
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
    /// use filch::sync::Semaphore;
    ///
    /// let disk = Arc::new(Semaphore::new(1));
    /// let held_by_task = disk.clone().try_acquire_owned()?;
    /// filch::spawn(async move { drop(held_by_task) });
    ///
    /// let _permit = disk.blocking_acquire()?;
    /// assert_eq!(disk.available_permits(), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn blocking_acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        block_on("blocking_acquire", self.acquire())
    }

    /// Like [`acquire_many`](Self::acquire_many), but blocks the thread while it waits. It is for
    /// synchronous code.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    #[track_caller]
    pub fn blocking_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        block_on("blocking_acquire_many", self.acquire_many(n))
    }

    /// Like [`acquire`](Self::acquire), but the permit holds the `Arc` and borrows nothing, so it can
    /// move to another task.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue.
    ///
    /// # Examples
    ///
    /// Acquiring before spawning also limits how many tasks pile up:
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::{Semaphore, mpsc};
    ///
    /// # filch::block_on(async {
    /// let limit = Arc::new(Semaphore::new(2));
    /// let (results, receiver) = mpsc::unbounded_channel();
    /// for job in 0..6 {
    ///     let (permit, results) = (limit.clone().acquire_owned().await?, results.clone());
    ///     filch::spawn(async move {
    ///         _ = results.send(job * job);
    ///         drop(permit);
    ///     });
    /// }
    ///
    /// // Once both permits are back, every job is done.
    /// let _all = limit.acquire_many(2).await?;
    /// assert_eq!(receiver.len(), 6);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn acquire_owned(
        self: Arc<Self>,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        self.acquire_many_owned(1)
    }

    /// Like [`acquire_many`](Self::acquire_many), but the permits hold the `Arc` and borrow nothing.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses its place in the queue, and gives back the permits that it had
    /// collected.
    ///
    /// # Examples
    ///
    /// Limiting a queue by its bytes, where a bounded channel would count messages:
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::{Semaphore, mpsc};
    ///
    /// # filch::block_on(async {
    /// let bytes = Arc::new(Semaphore::new(1024));
    /// let (queue, mut receiver) = mpsc::unbounded_channel();
    ///
    /// let message = vec![0_u8; 1000];
    /// let permit = bytes.clone().acquire_many_owned(message.len().try_into()?).await?;
    /// queue.send((message, permit))?;
    /// assert_eq!(bytes.available_permits(), 24);
    ///
    /// drop(receiver.recv().await);
    /// assert_eq!(bytes.available_permits(), 1024);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        let call = Call::here(Kind::Acquire);
        async move {
            self.0.acquire(call, n, |result| result).await?;
            Ok(OwnedSemaphorePermit::new(self, n, call.site))
        }
    }

    /// Like [`try_acquire`](Self::try_acquire), but the permit holds the `Arc` and borrows nothing.
    #[track_caller]
    pub fn try_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// Like [`try_acquire_many`](Self::try_acquire_many), but the permits hold the `Arc` and borrow
    /// nothing.
    #[track_caller]
    pub fn try_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.0.try_acquire(n as usize)?;
        Ok(OwnedSemaphorePermit::new(self, n, Site::here()))
    }

    /// Like [`blocking_acquire`](Self::blocking_acquire), but the permit holds the `Arc` and borrows
    /// nothing.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    #[track_caller]
    pub fn blocking_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        block_on("blocking_acquire_owned", self.acquire_owned())
    }

    /// Like [`blocking_acquire_many`](Self::blocking_acquire_many), but the permits hold the `Arc` and
    /// borrow nothing.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    #[track_caller]
    pub fn blocking_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        block_on("blocking_acquire_many_owned", self.acquire_many_owned(n))
    }

    /// Makes every request for permits fail from now on, including those that are waiting. Permits that
    /// are held stay valid. A semaphore cannot be reopened.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::{Semaphore, TryAcquireError};
    ///
    /// # filch::block_on(async {
    /// let pool = Arc::new(Semaphore::new(0));
    /// let waiter = filch::spawn(pool.clone().acquire_owned());
    ///
    /// pool.close();
    /// assert!(waiter.await?.is_err());
    /// assert_eq!(pool.try_acquire().unwrap_err(), TryAcquireError::Closed);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// The semaphore is closed.
#[derive(Debug)]
pub struct AcquireError(());

impl fmt::Display for AcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TryAcquireError::Closed.fmt(f)
    }
}

impl Error for AcquireError {}

/// Why permits could not be acquired without waiting.
#[derive(Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// The semaphore is closed.
    Closed,
    /// Too few are free.
    NoPermits,
}

impl fmt::Display for TryAcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "semaphore closed",
            Self::NoPermits => "no permits available",
        })
    }
}

impl Error for TryAcquireError {}
