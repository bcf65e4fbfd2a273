//! Ticks at a steady rate.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::Instant;
use super::alarm::Alarm;

/// A tick taken later than this counts as missed. The value is Tokio's, so that ported code keeps
/// its schedule.
const TOLERANCE: Duration = Duration::from_millis(5);

/// A series of ticks one period apart, from [`interval`] or [`interval_at`].
///
/// Unlike a loop around [`sleep`](super::sleep()), it does not drift by the time that the work
/// between ticks takes.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, Instant, interval, sleep};
///
/// # #[cfg(feature = "sim")]
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// # filch::time::pause();
/// // The clock is paused, so times are exact.
/// let start = Instant::now();
/// let mut ticks = interval(Duration::from_secs(10));
/// let mut begun_at = Vec::new();
/// for _ in 0..3 {
///     ticks.tick().await;
///     begun_at.push(start.elapsed().as_secs());
///     sleep(Duration::from_secs(3)).await; // The work takes 3 s.
/// }
/// assert_eq!(begun_at, [0, 10, 20]);
/// # });
/// ```
#[derive(Debug)]
pub struct Interval {
    next: Alarm,
    /// Whether `next` has fired, and only announces the next tick. An interval that nobody polls arms no timer.
    has_ticked: bool,
    period: Duration,
    missed_tick_behavior: MissedTickBehavior,
}

/// Ticks at once, and then every `period`.
///
/// # Panics
/// If `period` is zero.
///
/// ```
/// use filch::time::{Duration, interval};
///
/// filch::block_on(async {
///     let mut ticks = interval(Duration::from_millis(1));
///     let first = ticks.tick().await;
///     assert_eq!(ticks.tick().await - first, ticks.period());
/// });
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`.
///
/// # Panics
/// If `period` is zero.
///
/// ```
/// use filch::time::{Duration, Instant, interval_at};
///
/// let start = Instant::now() + Duration::from_millis(1);
/// let mut ticks = interval_at(start, Duration::from_secs(1));
/// assert_eq!(filch::block_on(ticks.tick()), start);
/// ```
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(!period.is_zero(), "an interval's `period` must be non-zero");
    Interval {
        next: Alarm::at(start),
        has_ticked: false,
        period,
        missed_tick_behavior: MissedTickBehavior::default(),
    }
}

impl Interval {
    /// Waits for the next tick, and returns when it was due.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no tick.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, Instant, interval_at, timeout};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let start = Instant::now();
    /// let mut ticks = interval_at(start + Duration::from_secs(10), Duration::from_secs(10));
    /// assert!(timeout(Duration::from_secs(4), ticks.tick()).await.is_err());
    ///
    /// // The cancelled wait has not moved the tick.
    /// assert_eq!(ticks.tick().await - start, Duration::from_secs(10));
    /// # });
    /// ```
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// The form of [`tick`](Self::tick) for a hand-written future or stream. Only the task that
    /// polled last is woken.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use filch::time::{Duration, interval};
    ///
    /// # filch::block_on(async {
    /// let mut ticks = interval(Duration::from_millis(1));
    /// let due = ticks.deadline();
    /// assert_eq!(poll_fn(|cx| ticks.poll_tick(cx)).await, due);
    /// assert_eq!(ticks.deadline(), due + ticks.period());
    /// # });
    /// ```
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        let due = self.next.deadline();
        if self.has_ticked {
            self.reset_at(due);
        }
        ready!(self.next.poll(cx));
        self.has_ticked = true;
        let behavior = self.missed_tick_behavior;
        self.next.announce(behavior.tick_after(due, self.period));
        Poll::Ready(due)
    }

    /// Puts the next tick one period from now.
    ///
    /// # Examples
    ///
    /// A heartbeat is put off when a real message has just been sent:
    ///
    /// ```
    /// use filch::time::{Duration, interval, sleep};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let mut heartbeats = interval(Duration::from_secs(30));
    /// let start = heartbeats.tick().await;
    /// sleep(Duration::from_secs(20)).await;
    ///
    /// heartbeats.reset();
    /// assert_eq!(heartbeats.tick().await - start, Duration::from_secs(50));
    /// # });
    /// ```
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due at once.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, interval, sleep};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let mut refreshes = interval(Duration::from_secs(3600));
    /// let start = refreshes.tick().await;
    /// sleep(Duration::from_secs(5)).await;
    ///
    /// refreshes.reset_immediately();
    /// assert_eq!(refreshes.tick().await - start, Duration::from_secs(5));
    /// # });
    /// ```
    pub fn reset_immediately(&mut self) {
        self.reset_at(Instant::now());
    }

    /// Puts the next tick `after` from now.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, interval};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let mut polls = interval(Duration::from_secs(1));
    /// let start = polls.tick().await;
    ///
    /// // The server has asked for a minute's rest. After it, the usual period applies again.
    /// polls.reset_after(Duration::from_secs(60));
    /// assert_eq!(polls.tick().await - start, Duration::from_secs(60));
    /// assert_eq!(polls.tick().await - start, Duration::from_secs(61));
    /// # });
    /// ```
    pub fn reset_after(&mut self, after: Duration) {
        self.reset_at(Instant::now() + after);
    }

    /// Puts the next tick at `deadline`. Later ticks count from there.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, Instant, interval};
    ///
    /// let mut ticks = interval(Duration::from_secs(60));
    /// let opening = Instant::now() + Duration::from_millis(1);
    /// ticks.reset_at(opening);
    ///
    /// assert_eq!(filch::block_on(ticks.tick()), opening);
    /// assert_eq!(ticks.deadline(), opening + Duration::from_secs(60));
    /// ```
    pub fn reset_at(&mut self, deadline: Instant) {
        self.has_ticked = false;
        self.next.reset(deadline);
    }

    /// What happens after a missed tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.missed_tick_behavior
    }

    /// Sets what happens after a missed tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.missed_tick_behavior = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }
}

/// How an [`Interval`] goes on after a tick that was taken more than 5 ms late.
///
/// Say ticks are due every 10 s, and the one due at 10 s is taken at 35 s.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, MissedTickBehavior, interval, sleep};
///
/// # #[cfg(feature = "sim")]
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// # filch::time::pause();
/// // The clock is paused, so times are exact.
/// for (behavior, expected) in [
///     (MissedTickBehavior::Burst, [35, 35, 40]),
///     (MissedTickBehavior::Delay, [45, 55, 65]),
///     (MissedTickBehavior::Skip, [40, 50, 60]),
/// ] {
///     let mut ticks = interval(Duration::from_secs(10));
///     ticks.set_missed_tick_behavior(behavior);
///     let start = ticks.tick().await;
///     sleep(Duration::from_secs(35)).await;
///     ticks.tick().await;
///
///     for seconds in expected {
///         ticks.tick().await;
///         assert_eq!(start.elapsed().as_secs(), seconds);
///     }
/// }
/// # });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTickBehavior {
    /// Catch up: two more ticks at once, and then at 40 s.
    #[default]
    Burst,
    /// Start a new schedule: the next ticks are at 45 s and 55 s.
    Delay,
    /// Keep the schedule and drop what was missed: the next ticks are at 40 s and 50 s.
    Skip,
}

impl MissedTickBehavior {
    fn tick_after(self, due: Instant, period: Duration) -> Instant {
        if self == Self::Burst {
            return due + period;
        }
        let late = due.elapsed();
        let shift = match self {
            _ if late <= TOLERANCE => Duration::ZERO,
            // The remainder is at most `late`, which would need centuries not to fit.
            Self::Skip => late - Duration::from_nanos((late.as_nanos() % period.as_nanos()) as u64),
            _ => late,
        };
        due + shift + period
    }
}
