//! The handles of a single task.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use filch_core::waits::{self, Age, Kind};
use filch_core::{Site, TaskRef};

use super::{Id, JoinError, coop};

/// Waits for a task's output, by `.await` or by [`join`](Self::join).
///
/// Dropping the handle detaches the task, which goes on running. By the time that the handle gives a
/// result, the task's future has been dropped.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` in `select!` loses nothing: the output stays in the task.
///
/// # Examples
///
/// ```
/// let endless = filch::spawn(std::future::pending::<()>());
/// endless.abort();
/// assert!(endless.join().unwrap_err().is_cancelled());
/// ```
pub struct JoinHandle<T>(pub(crate) filch_core::JoinHandle<T>);

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// Blocks until the task has ended. It may be called from any thread or task.
    ///
    /// # Panics
    ///
    /// Where [`block_on`](crate::block_on) would.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        join(self.is_finished(), self)
    }

    /// Has the task dropped in place of its next poll, and returns at once. If it has finished or does
    /// so in its current poll, or is a blocking job that has started, its result stands.
    pub fn abort(&self) {
        self.0.task().abort();
    }

    /// A handle that can abort the task but not take its output.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle(self.0.task())
    }

    /// Whether the task has ended, so that joining it would not wait.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.meta().id
    }

    /// Polls without charging the budget.
    #[inline]
    pub(super) fn poll_result(&mut self, waker: &Waker) -> Poll<Result<T, JoinError>> {
        self.0
            .poll_outcome(waker)
            .map_err(|failure| JoinError::new(self.id(), failure))
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let charge = ready!(coop::poll_proceed(cx));
        // A task that has ended is in no cycle, so a note of it need not be withdrawn.
        let Poll::Ready(result) = self.poll_result(cx.waker()) else {
            let task = filch_core::id::number(self.id());
            waits::note(Kind::Join, Site::here(), task, Age::Continued, cx.waker());
            return Poll::Pending;
        };
        charge.made_progress();
        Poll::Ready(result)
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .finish()
    }
}

/// Blocks on a task's handle. One that has finished needs neither a parker nor a stand-in.
#[track_caller]
pub(crate) fn join<H: Future + Unpin>(is_finished: bool, mut handle: H) -> H::Output {
    filch_scheduler::assert_may_wait("join");
    if is_finished
        && let Poll::Ready(result) = Pin::new(&mut coop::unconstrained(&mut handle))
            .poll(&mut Context::from_waker(Waker::noop()))
    {
        return result;
    }
    crate::block_on(handle)
}

/// A [`JoinHandle`] that aborts its task when dropped.
///
/// # Examples
///
/// ```
/// let task = filch::spawn(std::future::pending::<()>());
/// let watcher = task.abort_handle();
/// drop(filch::task::AbortOnDrop::new(task));
/// while !watcher.is_finished() {
///     std::thread::yield_now();
/// }
/// ```
#[must_use = "dropping this aborts the task"]
pub struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> AbortOnDrop<T> {
    /// Ties the task to the result: dropping that aborts it.
    pub fn new(handle: JoinHandle<T>) -> Self {
        Self(handle)
    }

    /// See [`JoinHandle::abort`].
    pub fn abort(&self) {
        self.0.abort();
    }

    /// See [`JoinHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.id()
    }
}

impl<T> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<T> fmt::Debug for AbortOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortOnDrop")
            .field("id", &self.id())
            .finish()
    }
}

/// Aborts a task, from any thread. Dropping it does nothing to the task.
///
/// # Examples
///
/// ```
/// let task = filch::spawn(std::future::pending::<()>());
/// let handle = task.abort_handle();
/// std::thread::spawn(move || handle.abort());
/// assert!(task.join().unwrap_err().is_cancelled());
/// ```
#[derive(Clone)]
pub struct AbortHandle(TaskRef);

impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}

impl AbortHandle {
    /// See [`JoinHandle::abort`].
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.meta().id
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("id", &self.id())
            .finish()
    }
}
