//! Putting a deadline on a future.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use filch_core::waits;
use pin_project_lite::pin_project;

use super::Instant;
use super::alarm::Alarm;
use super::error::Elapsed;
use crate::task::coop;

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    ///
    /// Dropping it drops the inner future, and loses whatever that loses.
    #[project(!Unpin)]
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Timeout<T> {
        #[pin]
        future: T,
        alarm: Alarm,
    }
}

/// Runs `future` for at most `duration`, counted from this call.
///
/// The future is polled before the deadline is looked at, so one that is ready wins however late
/// it is. A poll that does not return cannot be cut short.
///
/// # Cancel safety
///
/// The inner future is dropped with the `Timeout`, which an `.await` does as soon as the time is
/// up. That loses whatever cancelling the inner future loses. To keep it, pass `&mut` of a pinned
/// future.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, timeout};
///
/// filch::block_on(async {
///     assert_eq!(timeout(Duration::ZERO, async { 7 }).await, Ok(7));
///     let never = std::future::pending::<()>();
///     assert!(timeout(Duration::from_millis(1), never).await.is_err());
/// });
/// ```
///
/// A time-out on a task's handle does not stop the task. Lend the handle, so that you can abort it:
///
/// ```
/// use std::future::pending;
/// use filch::time::{Duration, timeout};
///
/// # filch::block_on(async {
/// let mut task = filch::spawn(pending::<()>());
/// assert!(timeout(Duration::from_millis(1), &mut task).await.is_err());
/// assert!(!task.is_finished());
///
/// task.abort();
/// assert!(task.await.unwrap_err().is_cancelled());
/// # });
/// ```
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        alarm: Alarm::after(duration),
        future: future.into_future(),
    }
}

/// Runs `future` until `deadline` at the latest, and is otherwise like [`timeout`].
///
/// # Examples
///
/// Three steps of 4 s each share a deadline of 10 s:
///
/// ```
/// use filch::time::{Duration, Instant, sleep, timeout_at};
///
/// # #[cfg(feature = "sim")]
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// # filch::time::pause();
/// // The clock is paused, so times are exact.
/// let deadline = Instant::now() + Duration::from_secs(10);
/// let step = || sleep(Duration::from_secs(4));
/// assert!(timeout_at(deadline, step()).await.is_ok());
/// assert!(timeout_at(deadline, step()).await.is_ok());
/// assert!(timeout_at(deadline, step()).await.is_err());
/// # });
/// ```
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        alarm: Alarm::at(deadline),
        future: future.into_future(),
    }
}

impl<T> Timeout<T> {
    /// The inner future.
    pub fn get_ref(&self) -> &T {
        &self.future
    }

    /// The inner future, mutably.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.future
    }

    /// Drops the deadline and returns the inner future.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::oneshot;
    /// use filch::time::{Duration, timeout};
    ///
    /// # filch::block_on(async {
    /// let (answer, receiver) = oneshot::channel();
    /// let hurried = timeout(Duration::ZERO, receiver);
    ///
    /// let patient = hurried.into_inner();
    /// filch::spawn(async { answer.send(5) });
    /// assert_eq!(patient.await, Ok(5));
    /// # });
    /// ```
    pub fn into_inner(self) -> T {
        self.future
    }
}

impl<T: Future> Future for Timeout<T> {
    type Output = Result<T::Output, Elapsed>;

    // A `JoinHandle` takes the line that polls it for its own.
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let mark = waits::Mark::now();
        let had_budget = coop::has_budget_remaining();
        if let Poll::Ready(output) = this.future.as_mut().poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // A future that spends the whole budget in every poll must still time out. One that was
        // given none has not had its chance yet, and the charge then makes the task yield.
        let elapsed = if had_budget && !coop::has_budget_remaining() {
            this.alarm.poll_uncharged(cx.waker())
        } else {
            this.alarm.poll(cx)
        };
        // The end of a slice is no reason to fail a future that can finish in this poll.
        if elapsed.is_ready() && filch_core::budget::ran_out_of_time() {
            filch_core::budget::lift_time_limit();
            if let Poll::Ready(output) = this.future.poll(cx) {
                return mark.unless_pending(Poll::Ready(Ok(output)));
            }
        }
        mark.unless_pending(elapsed.map(|()| Err(Elapsed(()))))
    }
}
