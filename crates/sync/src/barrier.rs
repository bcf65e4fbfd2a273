//! [`Barrier`]: a count of arrivals, and an event that advances each time a group is full.

use std::fmt;
use std::sync::atomic::Ordering::AcqRel;

use crate::event::{Event, Snapshot};
use crate::operation::{Call, Kind};
use filch_core::resource_trace::{Attribute, Resource, ResourceType, Update};
use filch_core::sync::AtomicU64;

/// Holds tasks back until a given number of them have arrived, and then lets them all go on.
///
/// It then starts counting again, so one barrier can separate any number of phases.
///
/// # Examples
///
/// ```
/// use std::sync::Arc;
///
/// use filch::sync::{Barrier, Mutex};
///
/// # filch::block_on(async {
/// let shared = Arc::new((Barrier::new(3), Mutex::new(0)));
/// let players = [10, 20, 30].map(|stake| {
///     let shared = shared.clone();
///     filch::spawn(async move {
///         let (everyone_paid, pot) = &*shared;
///         *pot.lock().await += stake;
///         everyone_paid.wait().await;
///         *pot.lock().await
///     })
/// });
/// for player in players {
///     assert_eq!(player.await?, 60);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Barrier {
    size: u64,
    arrivals: AtomicU64,
    /// Groups fill in order, so its version is never more than the number of full groups, whichever
    /// leader gets to it first.
    full: Event,
    resource: Resource,
}

impl Barrier {
    /// Makes a barrier for groups of `n` tasks. With 0, as with 1, no task ever waits.
    #[inline]
    #[track_caller]
    pub fn new(n: usize) -> Barrier {
        let size = n.max(1) as u64;
        let attributes = [Attribute::Size(size), Attribute::Arrived(Update::Set(0))];
        Barrier {
            size,
            arrivals: AtomicU64::new(0),
            full: Event::new(),
            resource: Resource::new(ResourceType::Barrier, &attributes),
        }
    }

    /// Waits until the group is full. Exactly one of its members is told that it is the
    /// [leader](BarrierWaitResult::is_leader).
    ///
    /// # Cancel safety
    ///
    /// It is not cancel safe. Once the future has been polled, it counts as arrived even if it is
    /// dropped, so the others go on without it.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Barrier;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let pair = Barrier::new(2);
    /// assert!(timeout(Duration::from_millis(1), pair.wait()).await.is_err());
    ///
    /// // The cancelled wait still counts, so this one fills the group.
    /// assert!(timeout(Duration::from_secs(60), pair.wait()).await.is_ok());
    /// # });
    /// ```
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = BarrierWaitResult> {
        let call = Call::here(Kind::Barrier);
        let traced = self.resource.async_op("Barrier::wait", "poll");
        traced.trace(async move {
            self.resource.update(Attribute::Arrived(Update::Add(1)));
            // Ordering: a leader acquires what every earlier arrival did, and passes it on through `full`.
            let number = self.arrivals.fetch_add(1, AcqRel);
            if (number + 1).is_multiple_of(self.size) {
                self.full.advance().wake();
                return BarrierWaitResult(true);
            }
            let group = number / self.size;
            let has_passed = move |now: Snapshot| (now.version() > group).then_some(());
            self.full.until_uncharged(call, has_passed).await;
            BarrierWaitResult(false)
        })
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Barrier").field("n", &self.size)).finish_non_exhaustive()
    }
}

/// What [`Barrier::wait`] returns.
#[derive(Debug, Clone)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for exactly one task of each group. Use it to have a job done once between two phases.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Barrier;
    ///
    /// # filch::block_on(async {
    /// let barrier = Barrier::new(2);
    /// for _phase in 0..3 {
    ///     let (one, other) = filch::join!(barrier.wait(), barrier.wait());
    ///     assert_ne!(one.is_leader(), other.is_leader());
    /// }
    /// # });
    /// ```
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
