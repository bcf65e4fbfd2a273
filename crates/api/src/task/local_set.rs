//! Tasks that need not be `Send`, beside any runtime.

use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use filch_core::Meta;
use filch_scheduler::context::EnteredSet;

use super::{JoinHandle, is_large};
use crate::runtime::{self, Runtime, UnhandledPanic};

/// Tasks that stay on one thread, so that they need not be `Send`.
///
/// They run, in the order in which they became ready, only while the set is being polled: by
/// [`run_until`](Self::run_until), [`block_on`](Self::block_on), or `.await`, which ends when they all
/// have. There, and in the tasks themselves, [`spawn_local`](super::spawn_local) adds to the set. Timers,
/// sockets and [`spawn`](super::spawn()) go to the current runtime, whose dumps and stall reports show the
/// set's tasks too. Dropping the set drops them.
///
/// A program that needs no pool is simpler with a [`LocalRuntime`](runtime::LocalRuntime).
///
/// # Examples
///
/// ```
/// use filch::task::{LocalSet, spawn_local};
///
/// let runtime = filch::runtime::Runtime::new()?;
/// let answer = LocalSet::new().block_on(&runtime, async {
///     let shared = std::rc::Rc::new(42);
///     spawn_local(async move { *shared }).await
/// })?;
/// assert_eq!(answer, 42);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// Awaiting the set waits for all its tasks:
///
/// ```
/// use std::cell::Cell;
/// use std::rc::Rc;
/// use filch::task::LocalSet;
///
/// # filch::block_on(async {
/// let (set, finished) = (LocalSet::new(), Rc::new(Cell::new(0)));
/// for finished in [finished.clone(), finished.clone()] {
///     set.spawn_local(async move { finished.set(finished.get() + 1) });
/// }
/// set.await;
/// assert_eq!(finished.get(), 2);
/// # });
/// ```
#[derive(Default)]
pub struct LocalSet(filch_scheduler::LocalSet);

/// Keeps a [`LocalSet`] current on this thread.
#[must_use = "the set is current only while the guard lives"]
pub struct LocalEnterGuard {
    _entered: EnteredSet,
}

impl LocalSet {
    /// An empty set.
    pub fn new() -> LocalSet {
        LocalSet::default()
    }

    /// Has [`spawn_local`](super::spawn_local) add to this set until the guard is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::rc::Rc;
    /// use filch::task::{LocalSet, spawn_local};
    ///
    /// let set = LocalSet::new();
    /// let task = {
    ///     let _guard = set.enter();
    ///     spawn_local(async { Rc::new("local") })
    /// };
    /// assert_eq!(*filch::block_on(set.run_until(task))?, "local");
    /// # std::io::Result::Ok(())
    /// ```
    pub fn enter(&self) -> LocalEnterGuard {
        LocalEnterGuard {
            _entered: self.0.enter(),
        }
    }

    /// Adds a task, which starts when the set is next polled.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        self.spawn_with(future, Meta::plain())
    }

    #[inline(always)]
    pub(super) fn spawn_with<F: Future + 'static>(
        &self,
        future: F,
        meta: Meta,
    ) -> JoinHandle<F::Output> {
        JoinHandle(if const { is_large::<F>() } {
            self.0.spawn(Box::pin(future), meta)
        } else {
            self.0.spawn(future, meta)
        })
    }

    /// What to do when one of the set's tasks panics. With [`ShutdownRuntime`](UnhandledPanic::ShutdownRuntime) the
    /// set drops its other tasks, and the poll of the set panics, as does each later one that would run tasks.
    pub fn unhandled_panic(&mut self, behavior: UnhandledPanic) -> &mut Self {
        (self.0).shut_down_on_panic(matches!(behavior, UnhandledPanic::ShutdownRuntime));
        self
    }

    /// [`run_until`](Self::run_until) inside the runtime's [`block_on`](Runtime::block_on).
    #[track_caller]
    pub fn block_on<F: Future>(&self, runtime: &Runtime, future: F) -> F::Output {
        runtime.block_on(self.run_until(future))
    }

    /// Runs `future`, and the set's tasks beside it, until it is ready. Unfinished tasks stay in the set.
    ///
    /// # Cancel safety
    ///
    /// Dropping it loses only what dropping `future` does.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::oneshot;
    /// use filch::task::{LocalSet, yield_now};
    ///
    /// # filch::block_on(async {
    /// let set = LocalSet::new();
    /// let (go, wait) = oneshot::channel();
    /// let task = set.spawn_local(wait);
    /// set.run_until(yield_now()).await;
    /// assert!(!task.is_finished());
    ///
    /// // A later call goes on with the same task.
    /// go.send(3).unwrap();
    /// assert_eq!(set.run_until(task).await?, Ok(3));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            let _entered = self.0.enter();
            let poll = future.as_mut().poll(cx);
            if poll.is_pending() {
                self.0.run_ready(cx.waker());
            }
            poll
        })
        .await
    }

    /// The set's id, which no runtime or other set has.
    pub fn id(&self) -> runtime::Id {
        runtime::Id(self.0.id())
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.run_ready(cx.waker()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSet").finish_non_exhaustive()
    }
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEnterGuard").finish_non_exhaustive()
    }
}
