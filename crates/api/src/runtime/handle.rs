//! Reaching a runtime from any thread.

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::{error, fmt, io};

use filch_core::task_trace::{Kind, Spawned};
use filch_core::{Meta, new_task_from};
use filch_scheduler::{Runtime, blocking_job, context};

use super::{Dump, Id, RuntimeMetrics};
use crate::task::{JoinHandle, is_large};

/// A reference to a runtime. It is cheap to clone, and does not keep the runtime from shutting down.
///
/// # Examples
///
/// ```
/// let runtime = filch::runtime::Runtime::new()?;
/// let handle = runtime.handle().clone();
/// let thread = std::thread::spawn(move || handle.spawn(async { 7 }).join());
/// assert_eq!(thread.join().unwrap()?, 7);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Runtime>);

// No panic leaves the scheduler half changed.
impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl Handle {
    /// The current runtime or, on a thread that has none, the process's default runtime.
    ///
    /// # Panics
    ///
    /// If the default runtime is needed and cannot be started.
    ///
    /// # Examples
    ///
    /// A thread of your own has no runtime, so give it a handle:
    ///
    /// ```
    /// use filch::runtime::{Handle, Runtime};
    ///
    /// let runtime = Runtime::new()?;
    /// let handle = runtime.block_on(async { Handle::current() });
    ///
    /// let thread = std::thread::spawn(move || handle.spawn(async { Handle::current().id() }));
    /// assert_eq!(thread.join().unwrap().join()?, runtime.handle().id());
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn current() -> Self {
        match Self::try_current() {
            Ok(handle) => handle,
            Err(_) => Handle(super::context::default_runtime().clone()),
        }
    }

    /// The runtime that this thread belongs to or has entered. Never starts the default runtime.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Handle;
    ///
    /// assert!(Handle::try_current().is_err());
    /// assert!(filch::spawn(async { Handle::try_current().is_ok() }).join()?);
    /// # std::io::Result::Ok(())
    /// ```
    pub fn try_current() -> Result<Self, TryCurrentError> {
        context::with_current(|runtime| runtime.cloned())
            .map(Handle)
            .ok_or(TryCurrentError(()))
    }

    /// Makes this the thread's current runtime until the guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard {
            _entered: context::enter(self.0.clone()),
            handle: PhantomData,
        }
    }

    /// Spawns a task on this runtime. See [`spawn`](crate::spawn).
    #[track_caller]
    #[inline]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        crate::task::spawn_with(future, Meta::plain(), Some(self))
    }

    /// Runs a job on this runtime's blocking pool. See [`spawn_blocking`](crate::task::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.spawn_blocking_with(job, Meta::plain()).0
    }

    /// Also returns false if the pool has refused the job.
    pub(crate) fn spawn_blocking_with<F, R>(&self, job: F, meta: Meta) -> (JoinHandle<R>, bool)
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        if !is_in_this_crate(meta.location()) {
            filch_core::waits::note_spawn(meta.id);
        }
        let kind = Kind::blocking::<F>();
        let (job, handle) = if const { is_large::<F>() } {
            new_task_from(blocking_job(Box::new(job)), meta, Spawned::boxed::<F>(kind))
        } else {
            new_task_from(blocking_job(job), meta, Spawned::inline::<F>(kind))
        };
        let is_queued = if self.0.is_simulated() {
            #[cfg(feature = "sim")]
            filch_sim::mark_as_job(job.meta().id);
            self.0.spawn(job);
            true
        } else {
            self.0.spawn_blocking(job)
        };
        (JoinHandle(handle), is_queued)
    }

    /// Runs a future on the calling thread, inside this runtime. See [`block_on`](crate::block_on).
    ///
    /// With the handle of a [`LocalRuntime`](super::LocalRuntime) or a current-thread runtime, this does not
    /// run that runtime's tasks, timers or sockets: only its own `block_on` does.
    ///
    /// # Panics
    ///
    /// As [`Runtime::block_on`](super::Runtime::block_on) does.
    ///
    /// # Examples
    ///
    /// A blocking job calls async code:
    ///
    /// ```
    /// use std::future::pending;
    /// use filch::runtime::{Handle, Runtime};
    /// use filch::time::{Duration, timeout};
    ///
    /// let runtime = Runtime::new()?;
    /// let job = runtime.spawn_blocking(|| {
    ///     Handle::current().block_on(timeout(Duration::from_millis(1), pending::<()>()))
    /// });
    /// assert!(job.join()?.is_err());
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.block_on_pinned(std::pin::pin!(Some(future)))
    }

    /// The future stays in the caller's frame, so that a debug build does not copy it down the stack.
    #[track_caller]
    pub(super) fn block_on_pinned<F: Future>(&self, future: Pin<&mut Option<F>>) -> F::Output {
        self.0.block_on(future)
    }

    /// Which kind of runtime this is.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::{LocalRuntime, Runtime, RuntimeFlavor};
    ///
    /// assert_eq!(Runtime::new()?.handle().runtime_flavor(), RuntimeFlavor::MultiThread);
    /// assert_eq!(LocalRuntime::new()?.handle().runtime_flavor(), RuntimeFlavor::CurrentThread);
    /// # std::io::Result::Ok(())
    /// ```
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        if self.0.is_local() {
            RuntimeFlavor::CurrentThread
        } else {
            RuntimeFlavor::MultiThread
        }
    }

    /// The runtime's id.
    pub fn id(&self) -> Id {
        Id(self.0.id())
    }

    /// The name that the runtime was [given](super::Builder::name).
    pub fn name(&self) -> Option<&str> {
        self.0.name()
    }

    /// Lists the tasks, blocking jobs and `block_on` calls, what each waits for, and any deadlocks.
    /// It polls nothing, and answers even while every worker is stuck.
    ///
    /// # Examples
    ///
    /// Two tasks take two locks in opposite orders:
    ///
    /// ```
    /// use std::sync::Arc;
    /// use filch::runtime::Handle;
    /// use filch::sync::Mutex;
    /// use filch::task::yield_now;
    ///
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// // This runs on a `LocalRuntime`, which has one thread.
    /// let locks = Arc::new([Mutex::new(()), Mutex::new(())]);
    /// for (first, second) in [(0, 1), (1, 0)] {
    ///     let locks = locks.clone();
    ///     filch::spawn(async move {
    ///         let _first = locks[first].lock().await;
    ///         yield_now().await;
    ///         let _second = locks[second].lock().await;
    ///     });
    /// }
    /// // Let both get as far as they can.
    /// for _ in 0..3 {
    ///     yield_now().await;
    /// }
    /// assert_eq!(Handle::current().dump().deadlocks().len(), 1);
    /// # });
    /// ```
    pub fn dump(&self) -> Dump {
        #[cfg(feature = "taskdump")]
        return filch_diagnose::awaitable_dump(&self.0);
        #[cfg(not(feature = "taskdump"))]
        filch_diagnose::dump(&self.0)
    }

    /// Writes the [timeline](super::Builder::record_timeline) as Chrome's trace event JSON, which Perfetto
    /// opens. Recording goes on.
    ///
    /// # Errors
    ///
    /// Those of `out`, and `InvalidInput` if the runtime records no timeline.
    ///
    /// # Examples
    ///
    /// ```
    /// let runtime = filch::runtime::Builder::new().record_timeline(1 << 20).build()?;
    /// runtime.spawn(async {}).join()?;
    /// let mut json = Vec::new();
    /// runtime.handle().write_timeline(&mut json)?;
    /// assert!(String::from_utf8_lossy(&json).contains(r#""cat":"poll""#));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn write_timeline(&self, mut out: impl io::Write) -> io::Result<()> {
        let Some(timeline) = self.0.timeline() else {
            let message =
                "this runtime records no timeline: see Builder::record_timeline and FILCH_TRACE";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        };
        filch_diagnose::timeline::write(timeline, &mut out)
    }

    /// The runtime's counters and queue depths.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics(self.clone())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("flavor", &self.runtime_flavor())
            .field("workers", &self.0.workers())
            .finish()
    }
}

/// Keeps a runtime current on this thread. Guards must be dropped in the reverse order of their
/// making, or the drop panics.
///
/// # Examples
///
/// ```
/// use filch::runtime::{Handle, Runtime};
///
/// let runtime = Runtime::new()?;
/// let guard = runtime.enter();
/// assert!(Handle::try_current().is_ok());
/// drop(guard);
/// assert!(Handle::try_current().is_err());
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "the runtime is current only while the guard lives"]
pub struct EnterGuard<'a> {
    _entered: context::Entered,
    handle: PhantomData<&'a Handle>,
}

impl fmt::Debug for EnterGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnterGuard").finish_non_exhaustive()
    }
}

/// The kinds of runtime.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeFlavor {
    /// A [`LocalRuntime`](super::LocalRuntime), a current-thread runtime, or a simulation.
    CurrentThread,
    /// A pool, even of one worker.
    MultiThread,
}

/// The error of [`Handle::try_current`]: this thread is in no runtime.
#[derive(Debug)]
pub struct TryCurrentError(());

impl TryCurrentError {
    /// Always true.
    pub fn is_missing_context(&self) -> bool {
        true
    }

    /// Always false: the context outlives every thread-local's destructor.
    pub fn is_thread_local_destroyed(&self) -> bool {
        false
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this thread is not in a filch runtime")
    }
}

impl error::Error for TryCurrentError {}

/// Whether the line is our own. The jobs that we spawn, as for a file, are given none of the user's guards.
fn is_in_this_crate(line: &std::panic::Location<'_>) -> bool {
    let (sources, _) = file!().split_at(file!().len() - "runtime/handle.rs".len());
    line.file().starts_with(sources)
}
