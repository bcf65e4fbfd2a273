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
    /// Dropping the future loses no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Polls for the next tick. Only the latest caller is woken.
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
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due at once.
    pub fn reset_immediately(&mut self) {
        self.reset_at(Instant::now());
    }

    /// Puts the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        self.reset_at(Instant::now() + after);
    }

    /// Puts the next tick at `deadline`. Later ticks count from there.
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
/// ```
/// use filch::time::{Duration, MissedTickBehavior, interval};
///
/// let mut ticks = interval(Duration::from_secs(10));
/// ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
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
