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
/// # Panics
///
/// If the handle is polled again after it has given its result.
///
/// # Examples
///
/// ```
/// let endless = filch::spawn(std::future::pending::<()>());
/// endless.abort();
/// assert!(endless.join().unwrap_err().is_cancelled());
/// ```
///
/// The outer `Result` says whether the task ran to its end. What the task returned is inside it:
///
/// ```
/// # filch::block_on(async {
/// let parsed = filch::spawn(async { "ten".parse::<u32>() }).await;
/// assert!(matches!(parsed, Ok(Err(_))));
/// # });
/// ```
///
/// A task whose handle is dropped still runs:
///
/// ```
/// use filch::sync::oneshot;
///
/// # filch::block_on(async {
/// let (done, heard) = oneshot::channel();
/// drop(filch::spawn(async { done.send("saved") }));
/// assert_eq!(heard.await, Ok("saved"));
/// # });
/// ```
pub struct JoinHandle<T>(pub(crate) filch_core::JoinHandle<T>);

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// Blocks the thread until the task has ended. It is for code that is not async, on any thread.
    /// In a task it works too, but `.await` costs less.
    ///
    /// # Panics
    ///
    /// In a task of a runtime of one thread or of a simulation, and wherever else
    /// [`block_on`](crate::block_on) would.
    ///
    /// # Examples
    ///
    /// ```
    /// fn total(prices: Vec<u32>) -> u32 {
    ///     filch::spawn(async move { prices.iter().sum() }).join().unwrap()
    /// }
    /// assert_eq!(total(vec![5, 7]), 12);
    /// ```
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        join(self.is_finished(), self)
    }

    /// Asks for the task to be cancelled, and returns at once. The runtime drops the task's future
    /// instead of polling it again, so the task stops at the `.await` where it is waiting. Await
    /// the handle to know that this has happened.
    ///
    /// It is too late if the task has finished, finishes in the poll that is under way, or is a
    /// blocking job that has started. The handle then gives the usual result.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use std::sync::Arc;
    ///
    /// # filch::block_on(async {
    /// let connection = Arc::new("database");
    /// let borrowed = connection.clone();
    /// let task = filch::spawn(async move {
    ///     let _borrowed = borrowed;
    ///     pending::<()>().await;
    /// });
    ///
    /// task.abort();
    /// assert!(task.await.unwrap_err().is_cancelled());
    /// assert_eq!(Arc::strong_count(&connection), 1, "the task has dropped what it held");
    /// # });
    /// ```
    pub fn abort(&self) {
        self.0.task().abort();
    }

    /// A handle that can abort the task but not take its output.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    ///
    /// # filch::block_on(async {
    /// let download = filch::spawn(pending::<Vec<u8>>());
    /// let cancel_button = download.abort_handle();
    /// filch::spawn(async move { cancel_button.abort() });
    /// assert!(download.await.unwrap_err().is_cancelled());
    /// # });
    /// ```
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle(self.0.task())
    }

    /// Whether the task has ended, so that joining it would not wait.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::task::yield_now;
    ///
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// // This runs on a `LocalRuntime`, which has one thread.
    /// let task = filch::spawn(async { 1 });
    /// assert!(!task.is_finished(), "it has had no turn yet");
    /// yield_now().await;
    /// assert!(task.is_finished());
    /// # });
    /// ```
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
/// Use it for a helper task that must not outlive its owner. Cancelling a future that holds one
/// cancels the helper too.
///
/// # Examples
///
/// ```
/// use std::future::pending;
/// use filch::sync::oneshot;
/// use filch::task::AbortOnDrop;
///
/// # filch::block_on(async {
/// let (alive, watcher) = oneshot::channel::<()>();
/// let heartbeat = AbortOnDrop::new(filch::spawn(async move {
///     let _alive = alive;
///     pending::<()>().await;
/// }));
///
/// drop(heartbeat);
/// assert!(watcher.await.is_err(), "the task has dropped its sender");
/// # });
/// ```
#[must_use = "dropping this aborts the task"]
pub struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> AbortOnDrop<T> {
    /// Wraps a handle, so that dropping the wrapper aborts the task.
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
