//! Waiting until a deadline.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::Instant;
use super::alarm::Alarm;

pin_project! {
    /// The future of [`sleep`] and [`sleep_until`].
    ///
    /// Dropping it cancels its timer and loses nothing. Pin it to poll it by reference, or to
    /// [`reset`](Self::reset) it:
    ///
    /// ```
    /// use filch::time::{Duration, Instant, sleep};
    ///
    /// filch::block_on(async {
    ///     let mut idle = std::pin::pin!(sleep(Duration::MAX));
    ///     idle.as_mut().reset(Instant::now() + Duration::from_millis(1));
    ///     idle.as_mut().await;
    ///     assert!(idle.is_elapsed());
    /// });
    /// ```
    #[project(!Unpin)]
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Sleep {
        alarm: Alarm,
    }
}

/// Waits until `duration` has passed, counted from this call.
///
/// # Cancel safety
///
/// Dropping the future cancels the timer. A new one starts from nothing, so a `sleep` that is made
/// anew in each turn of a `select!` loop may never end. Pin one [`Sleep`] outside the loop instead.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, Instant, sleep};
///
/// # #[cfg(feature = "sim")]
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// # filch::time::pause();
/// // The clock is paused, so times are exact.
/// let start = Instant::now();
/// let (short, long) = (sleep(Duration::from_secs(2)), sleep(Duration::from_secs(3)));
/// short.await;
/// long.await;
/// // Both were counting from when they were made.
/// assert_eq!(start.elapsed(), Duration::from_secs(3));
/// # });
/// ```
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep {
        alarm: Alarm::after(duration),
    }
}

/// Waits until `deadline`, or not at all if that has passed. If it passed less than a millisecond
/// ago, the task still yields, so that the runtime can look at its sockets first.
///
/// # Cancel safety
///
/// Dropping the future loses nothing: a new one with the same deadline ends at the same time.
///
/// ```
/// use filch::time::{Duration, Instant, sleep_until};
///
/// let deadline = Instant::now() + Duration::from_millis(1);
/// filch::block_on(sleep_until(deadline));
/// assert!(Instant::now() >= deadline);
/// ```
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep {
        alarm: Alarm::at(deadline),
    }
}

impl Sleep {
    /// When the wait ends.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::time::{Duration, Instant, sleep, sleep_until};
    ///
    /// let lease = sleep(Duration::from_secs(30));
    /// let remaining = lease.deadline() - Instant::now();
    /// assert!(remaining <= Duration::from_secs(30));
    /// assert_eq!(sleep_until(lease.deadline()).deadline(), lease.deadline());
    /// ```
    pub fn deadline(&self) -> Instant {
        self.alarm.deadline()
    }

    /// Whether the timer has fired. A timer starts to run when it is first polled or reset, so
    /// until then this is false even if the deadline has passed.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::pin::pin;
    /// use filch::time::{Duration, sleep};
    ///
    /// # filch::block_on(async {
    /// let mut nap = pin!(sleep(Duration::from_millis(1)));
    /// assert!(!nap.is_elapsed());
    /// nap.as_mut().await;
    /// assert!(nap.is_elapsed());
    /// # });
    /// ```
    pub fn is_elapsed(&self) -> bool {
        self.alarm.is_elapsed()
    }

    /// Sets a new deadline, before or after the old one has passed. A task that is waiting will be
    /// woken at the new deadline.
    ///
    /// # Examples
    ///
    /// A session ends once no message has come for 10 s:
    ///
    /// ```
    /// use std::pin::pin;
    /// use filch::sync::mpsc;
    /// use filch::time::{Duration, Instant, sleep};
    ///
    /// # #[cfg(feature = "sim")]
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// # filch::time::pause();
    /// // The clock is paused, so times are exact.
    /// let (keyboard, mut keys) = mpsc::channel(1);
    /// let typist = keyboard.clone();
    /// filch::spawn(async move {
    ///     sleep(Duration::from_secs(7)).await;
    ///     typist.send('a').await
    /// });
    ///
    /// let (start, limit) = (Instant::now(), Duration::from_secs(10));
    /// let mut idle = pin!(sleep(limit));
    /// loop {
    ///     filch::select! {
    ///         _ = keys.recv() => idle.as_mut().reset(Instant::now() + limit),
    ///         () = &mut idle => break,
    ///     }
    /// }
    /// assert_eq!(start.elapsed(), Duration::from_secs(17));
    /// # });
    /// ```
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        self.project().alarm.reset(deadline);
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.project().alarm.poll(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Builder;
    use crate::runtime::driver::with_driver;
    use crate::task::{self, Priority};

    #[test]
    fn a_timer_is_put_off_by_1_ms_at_most_unless_its_task_is_high_or_the_slack_is_off() {
        let cases = [
            (Priority::Normal, false, true),
            (Priority::High, false, false),
            (Priority::Normal, true, false),
        ];
        let cases = cases
            .into_iter()
            .flat_map(|case| [(case, false), (case, true)]);
        for ((priority, slack_is_off, is_put_off), is_in_block_on) in cases {
            let mut builder = Builder::new();
            slack_is_off.then(|| builder.timer_slack(Duration::ZERO));
            let runtime = builder.worker_threads(1).build().unwrap();
            let due_at_deadline_and_after = async {
                let mut timer = std::pin::pin!(sleep(Duration::from_secs(3600)));
                assert!(
                    timer
                        .as_mut()
                        .poll(&mut Context::from_waker(std::task::Waker::noop()))
                        .is_pending()
                );
                let after = |millis| (timer.deadline() + Duration::from_millis(millis)).into_std();
                [0, 1].map(|millis| with_driver(|driver, _| driver.has_due_timer(after(millis))))
            };
            let work = async move {
                match is_in_block_on {
                    true => crate::block_on(due_at_deadline_and_after),
                    false => due_at_deadline_and_after.await,
                }
            };
            let task = task::Builder::new()
                .priority(priority)
                .spawn_on(work, runtime.handle());
            assert_eq!(task.join().unwrap(), [!is_put_off, true], "{priority:?}");
        }
    }
}
