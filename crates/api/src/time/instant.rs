//! A point in time by the runtime's clock.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::{Duration, Instant as StdInstant};

/// Further off than a timer can count, yet within what every OS's instants can hold.
const NEVER: Duration = Duration::from_secs(1000 * 365 * 24 * 60 * 60);

/// A reading of a clock that never goes back.
///
/// It differs from [`std::time::Instant`] in two ways. With the feature `sim` or `test-util` it
/// follows the current runtime's clock, which can be paused. And adding too long a duration does
/// not panic, but gives an instant that never comes. Subtracting too long a duration does panic:
/// [`checked_sub`](Self::checked_sub) avoids that.
///
/// ```
/// use filch::time::{Duration, Instant, sleep};
///
/// let start = Instant::now();
/// filch::block_on(sleep(Duration::from_millis(2)));
/// assert!(start.elapsed() >= Duration::from_millis(2));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(StdInstant);

impl Instant {
    /// The present. This never starts a runtime.
    #[inline]
    pub fn now() -> Instant {
        #[cfg(feature = "sim")]
        if filch_driver::Driver::is_any_clock_altered()
            && let Some(now) = crate::runtime::driver::try_with_driver(|driver, _| driver.now())
        {
            return Instant(now);
        }
        Instant(StdInstant::now())
    }

    /// Wraps the standard library's instant.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, Instant, sleep_until};
    ///
    /// // A deadline from a library that knows only std.
    /// let deadline = std::time::Instant::now() + Duration::from_millis(1);
    /// filch::block_on(sleep_until(Instant::from_std(deadline)));
    /// assert!(std::time::Instant::now() >= deadline);
    /// ```
    pub fn from_std(std: StdInstant) -> Instant {
        Instant(std)
    }

    /// Converts to the standard library's instant.
    pub fn into_std(self) -> StdInstant {
        self.0
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    pub fn duration_since(&self, earlier: Instant) -> Duration {
        self.saturating_duration_since(earlier)
    }

    /// The time from `earlier` to this instant, or `None` if `earlier` is later.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, Instant};
    ///
    /// let issued = Instant::now();
    /// let expires = issued + Duration::from_secs(60);
    /// assert_eq!(expires.checked_duration_since(issued), Some(Duration::from_secs(60)));
    /// assert_eq!(issued.checked_duration_since(expires), None);
    /// assert_eq!(issued.duration_since(expires), Duration::ZERO);
    /// ```
    pub fn checked_duration_since(&self, earlier: Instant) -> Option<Duration> {
        self.0.checked_duration_since(earlier.0)
    }

    /// The same as [`duration_since`](Self::duration_since).
    pub fn saturating_duration_since(&self, earlier: Instant) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    /// The time since this instant, or zero if it is still to come.
    pub fn elapsed(&self) -> Duration {
        Instant::now() - *self
    }

    /// The instant `duration` later, or `None` if that cannot be represented.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, Instant};
    ///
    /// let now = Instant::now();
    /// assert_eq!(now.checked_add(Duration::MAX), None);
    /// assert!(now + Duration::MAX > now + Duration::from_secs(100 * 365 * 24 * 3600));
    /// ```
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Instant> {
        self.0.checked_add(duration).map(Instant)
    }

    /// The instant `duration` earlier, or `None` if that cannot be represented.
    pub fn checked_sub(&self, duration: Duration) -> Option<Instant> {
        self.0.checked_sub(duration).map(Instant)
    }
}

impl From<StdInstant> for Instant {
    fn from(std: StdInstant) -> Instant {
        Instant(std)
    }
}

impl From<Instant> for StdInstant {
    fn from(instant: Instant) -> StdInstant {
        instant.0
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    #[inline]
    fn add(self, duration: Duration) -> Instant {
        let sum = self.checked_add(duration);
        sum.or_else(|| self.checked_add(NEVER)).unwrap_or(self)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Instant) -> Duration {
        self.duration_since(earlier)
    }
}

impl Sub<Duration> for Instant {
    type Output = Instant;

    fn sub(self, duration: Duration) -> Instant {
        Instant(self.0 - duration)
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
