//! Tasks that borrow from the caller's stack.
//!
//! A scoped task is an ordinary one whose future has had its lifetime erased. Two things make that
//! sound. Its future holds a latch shut until it has been dropped, and the scope waits for the latch.
//! And its output never enters the task: it goes into a [`Parcel`], which the scope empties if the
//! handle does not.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, thread};

use filch_core::{Failure, unwind};
use filch_scheduler::{Latch, LatchGuard};
use parking_lot::Mutex;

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
    /// With the panic of `body`, or else that of a task that nobody joined. Also where
    /// [`block_on`](crate::block_on) would, and with the handle of a `LocalRuntime`.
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
        let parcel = Arc::new(Parcel(Mutex::new(Contents::Awaited)));
        let (ledger, theirs) = (&self.ledger, parcel.clone());
        let future = Box::pin(async move { theirs.deliver(catch_panic(future).await, ledger) });
        // SAFETY: only the lifetime changes. The guard beside the future is dropped after it, and the
        // scope, which everything of lifetime `'scope` outlives, does not end before that.
        let future = unsafe { mem::transmute::<Erased<'scope>, Erased<'static>>(future) };
        let task = self.handle.spawn(Guarded {
            future,
            _guard: self.latch.guard(),
        });
        ledger.parcels.lock().insert(task.id(), parcel.clone());
        ScopedJoinHandle {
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
            let unclaimed = mem::take(&mut **self.ledger.parcels.lock());
            if unclaimed.is_empty() {
                return self.ledger.panic.lock().take();
            }
            unclaimed
                .into_values()
                .for_each(|parcel| parcel.abandon(&self.ledger));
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
pub struct ScopedJoinHandle<'scope, T> {
    task: JoinHandle<()>,
    parcel: Arc<Parcel<T>>,
    ledger: &'scope Ledger<'scope>,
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
            Some(Err(payload)) => Failure::Panicked(Box::new(payload)),
            None => Failure::Cancelled,
        };
        Poll::Ready(Err(JoinError::new(self.id(), failure)))
    }
}

impl<T> Drop for ScopedJoinHandle<'_, T> {
    fn drop(&mut self) {
        let entry = self.ledger.parcels.lock().remove(&self.id());
        self.parcel.abandon(self.ledger);
        drop(entry);
    }
}

impl<T> fmt::Debug for ScopedJoinHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedJoinHandle")
            .field("id", &self.id())
            .finish()
    }
}

/// What the scope must see to before it ends.
#[derive(Default)]
struct Ledger<'scope> {
    /// Those whose handles have not been dropped. `close` leaves the map empty, and it must have no
    /// destructor, since the scope is borrowed for `'scope`.
    parcels: Mutex<ManuallyDrop<BTreeMap<Id, Arc<dyn Abandon + Send + Sync + 'scope>>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Ledger<'_> {
    /// Drops a result that nobody wants, but keeps the first panic.
    fn write_off<T>(&self, result: thread::Result<T>) {
        let Err(payload) =
            result.and_then(|output| catch_unwind(AssertUnwindSafe(|| drop(output))))
        else {
            return;
        };
        let mut first = self.panic.lock();
        if first.is_none() {
            *first = Some(payload);
        } else {
            drop(first);
            unwind::discard(payload);
        }
    }
}

/// Carries one task's result to its handle.
struct Parcel<T>(Mutex<Contents<T>>);

enum Contents<T> {
    Awaited,
    Delivered(thread::Result<T>),
    Closed,
}

trait Abandon {
    /// Writes off the result, now or when it comes.
    fn abandon(&self, ledger: &Ledger<'_>);
}

impl<T> Parcel<T> {
    fn deliver(&self, result: thread::Result<T>, ledger: &Ledger<'_>) {
        let mut contents = self.0.lock();
        if let Contents::Awaited = *contents {
            *contents = Contents::Delivered(result);
        } else {
            drop(contents);
            ledger.write_off(result);
        }
    }

    fn take(&self) -> Option<thread::Result<T>> {
        match mem::replace(&mut *self.0.lock(), Contents::Closed) {
            Contents::Delivered(result) => Some(result),
            Contents::Awaited | Contents::Closed => None,
        }
    }
}

impl<T> Abandon for Parcel<T> {
    fn abandon(&self, ledger: &Ledger<'_>) {
        if let Some(result) = self.take() {
            ledger.write_off(result);
        }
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
