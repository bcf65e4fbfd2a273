//! Tasks that borrow from the caller's stack.
//!
//! A scoped task is an ordinary one whose future has had its lifetime erased. Two things make that
//! sound. Its future holds a latch shut until it has been dropped, and the scope waits for the latch.
//! And its output never enters the task: it goes into a [`Parcel`], which the scope empties if the
//! handle does not.

mod ledger;

use std::any::Any;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem, thread};

use filch_core::{TaskFailure, unwind};
use filch_scheduler::{Latch, LatchGuard};

use self::ledger::{Entry, Ledger, Parcel};
use super::Handle;
use crate::task::{Id, JoinError, JoinHandle, is_large};

impl Handle {
    /// Runs tasks that may borrow from the caller, in parallel on the pool, and waits for them all.
    ///
    /// Like [`std::thread::scope`], this returns only once every task's future, and every output that
    /// was not taken, has been dropped: also after a panic, at shutdown, or if a handle was forgotten.
    /// Inside a task it acts as if in [`block_in_place`](crate::task::block_in_place). There is no async
    /// form, since leaking that future would end the borrows while tasks still used them.
    ///
    /// # Panics
    ///
    /// If `body` panics, or a task that nobody joined did, this passes the panic on once all tasks
    /// have ended. It also panics where [`block_on`](crate::block_on) would, and on a runtime that
    /// has no pool of workers, such as a `LocalRuntime`.
    ///
    /// # Examples
    ///
    /// ```
    /// let numbers: Vec<u64> = (1..=1000).collect();
    /// let sum: u64 = filch::runtime::Runtime::new()?.scope(|scope| {
    ///     let parts: Vec<_> =
    ///         numbers.chunks(100).map(|part| scope.spawn(async { part.iter().sum::<u64>() })).collect();
    ///     parts.into_iter().map(|part| part.join().unwrap()).sum()
    /// });
    /// assert_eq!(sum, 500_500);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[track_caller]
    pub fn scope<'env, F, R>(&self, body: F) -> R
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        filch_scheduler::assert_may_wait("scope");
        assert!(
            !self.0.is_local(),
            "`scope` needs a pool of workers, which a LocalRuntime or a simulation lacks"
        );
        Latch::with(|latch| {
            let scope = Scope {
                handle: self.clone(),
                latch,
                ledger: Ledger::default(),
                env: PhantomData,
            };
            self.0.within(|| {
                let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
                match (result, scope.close()) {
                    (Ok(value), None) => value,
                    (Ok(_), Some(payload)) | (Err(payload), None) => resume_unwind(payload),
                    (Err(payload), Some(other)) => {
                        unwind::discard(other);
                        resume_unwind(payload)
                    }
                }
            })
        })
    }
}

/// Spawns tasks that may borrow anything that outlives `'env`. See [`Handle::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    handle: Handle,
    latch: Arc<Latch>,
    ledger: Ledger<'scope>,
    /// Both lifetimes are invariant, so that neither can be shortened to let a shorter borrow in.
    env: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> Scope<'scope, '_> {
    /// Spawns a task, which may itself spawn more in this scope.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// use filch::runtime::Runtime;
    ///
    /// let visited = AtomicU32::new(0);
    /// Runtime::new()?.scope(|scope| {
    ///     scope.spawn(async {
    ///         visited.fetch_add(1, Relaxed);
    ///         scope.spawn(async { visited.fetch_add(1, Relaxed) });
    ///     });
    /// });
    /// assert_eq!(visited.into_inner(), 2);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn spawn<F>(&'scope self, future: F) -> ScopedJoinHandle<'scope, F::Output>
    where
        F: Future + Send + 'scope,
        F::Output: Send + 'scope,
    {
        if const { is_large::<F>() } {
            self.spawn_inline(Box::pin(future))
        } else {
            self.spawn_inline(future)
        }
    }

    #[track_caller]
    fn spawn_inline<F>(&'scope self, future: F) -> ScopedJoinHandle<'scope, F::Output>
    where
        F: Future + Send + 'scope,
        F::Output: Send + 'scope,
    {
        let parcel = Arc::new(Parcel::new());
        let (ledger, theirs) = (&self.ledger, parcel.clone());
        let future = Box::pin(async move { theirs.deliver(catch_panic(future).await, ledger) });
        // SAFETY: only the lifetime changes. The guard beside the future is dropped after it, and the
        // scope, which everything of lifetime `'scope` outlives, does not end before that.
        let future = unsafe { mem::transmute::<Erased<'scope>, Erased<'static>>(future) };
        let task = self.handle.spawn(Guarded {
            future,
            _guard: self.latch.guard(),
        });
        ScopedJoinHandle {
            entry: ledger.enter(parcel.clone()),
            task,
            parcel,
            ledger,
        }
    }

    /// Waits for every task, and drops what they left. Returns the first panic that nobody took.
    /// It cannot unwind.
    fn close(&self) -> Option<Box<dyn Any + Send>> {
        // An output's destructor may spawn again.
        loop {
            self.latch.wait();
            if !self.ledger.abandon_all() {
                return self.ledger.take_panic();
            }
        }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// Waits for a task of a [`Scope`], by `.await` or [`join`](Self::join). If it is dropped instead, the
/// task goes on, and the scope passes on its panic, if any.
///
/// # Examples
///
/// A task's output may borrow too:
///
/// ```
/// use filch::runtime::Runtime;
///
/// let text = String::from("tasks that borrow");
/// let longest = Runtime::new()?.scope(|scope| {
///     scope.spawn(async { text.split(' ').max_by_key(|word| word.len()) }).join()
/// })?;
/// assert_eq!(longest, Some("borrow"));
/// # std::io::Result::Ok(())
/// ```
pub struct ScopedJoinHandle<'scope, T> {
    task: JoinHandle<()>,
    parcel: Arc<Parcel<T>>,
    ledger: &'scope Ledger<'scope>,
    entry: Entry,
}

impl<T> ScopedJoinHandle<'_, T> {
    /// Blocks until the task has ended. See [`JoinHandle::join`].
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        crate::task::join(self.is_finished(), self)
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.task.id()
    }
}

impl<T> Future for ScopedJoinHandle<'_, T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(Pin::new(&mut self.task).poll(cx))?;
        let failure = match self.parcel.take() {
            Some(Ok(output)) => return Poll::Ready(Ok(output)),
            Some(Err(payload)) => TaskFailure::Panicked(Box::new(payload)),
            None => TaskFailure::Cancelled,
        };
        Poll::Ready(Err(JoinError::new(self.id(), failure)))
    }
}

impl<T> Drop for ScopedJoinHandle<'_, T> {
    fn drop(&mut self) {
        self.ledger.abandon(self.entry);
    }
}

impl<T> fmt::Debug for ScopedJoinHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedJoinHandle")
            .field("id", &self.id())
            .finish()
    }
}

type Erased<'a> = Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

/// Fields are dropped in order, even if one panics.
struct Guarded {
    future: Erased<'static>,
    _guard: LatchGuard,
}

impl Future for Guarded {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.future.as_mut().poll(cx)
    }
}

/// Catches a panic of `future`, or of its destructor once it is ready.
async fn catch_panic<F: Future>(future: F) -> thread::Result<F::Output> {
    let mut slot = pin!(Some(future));
    let result = std::future::poll_fn(|cx| {
        let future = slot
            .as_mut()
            .as_pin_mut()
            .expect("it is there until it is ready");
        catch_unwind(AssertUnwindSafe(|| future.poll(cx)))
            .map_or_else(|payload| Poll::Ready(Err(payload)), |poll| poll.map(Ok))
    })
    .await;
    match (result, catch_unwind(AssertUnwindSafe(|| slot.set(None)))) {
        (result, Ok(())) => result,
        (Err(first), Err(second)) => {
            unwind::discard(second);
            Err(first)
        }
        (Ok(output), Err(payload)) => {
            unwind::discard(output);
            Err(payload)
        }
    }
}
