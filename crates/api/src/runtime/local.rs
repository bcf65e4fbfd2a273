//! The runtime that runs tasks on the calling thread.

use std::time::Duration;
use std::{fmt, io};

use filch_core::Runnable;
use filch_scheduler::{Config, Director, Local, Step};

use super::builder::Start;
use super::{Builder, EnterGuard, Handle, RuntimeMetrics};
use crate::task::JoinHandle;

/// A runtime whose tasks run on the thread that made it, so that they need not be `Send`.
///
/// Tasks, timers and sockets make progress only during [`block_on`](Self::block_on). Tasks run strictly
/// in the order in which they became ready, whatever their priority. Other threads may wake or abort
/// them, and spawn `Send` tasks through the [`handle`](Self::handle), but each future is polled and
/// dropped on this thread only. Shutdown is as for a [`Runtime`](super::Runtime), except that the tasks
/// are always dropped before it returns.
///
/// # Examples
///
/// ```
/// use std::cell::RefCell;
/// use std::rc::Rc;
///
/// let runtime = filch::runtime::LocalRuntime::new()?;
/// let log = Rc::new(RefCell::new(Vec::new()));
/// let tasks = [1, 2, 3].map(|n| {
///     let log = log.clone();
///     runtime.spawn_local(async move { log.borrow_mut().push(n) })
/// });
/// for task in tasks {
///     runtime.block_on(task)?;
/// }
/// assert_eq!(*log.borrow(), [1, 2, 3]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct LocalRuntime {
    local: Local,
    handle: Handle,
}

/// The options of [`Builder::build_local`]. There are none yet.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LocalOptions {}

impl LocalRuntime {
    /// Makes a runtime with the default settings. Fails as [`Builder::build_local`] does.
    pub fn new() -> io::Result<LocalRuntime> {
        Builder::new().build_local(LocalOptions::default())
    }

    /// A handle, which can be cloned and sent to other threads.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Spawns a task that need not be `Send`.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        let _entered = self.enter();
        crate::task::spawn_local(future)
    }

    /// Runs a job on this runtime's blocking pool. See [`spawn_blocking`](crate::task::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.handle.spawn_blocking(job)
    }

    /// Runs `future`, and the runtime's tasks beside it, until it is ready.
    ///
    /// # Panics
    ///
    /// As [`block_on`](crate::block_on) does.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        #[cfg(feature = "sim")]
        let mut director = crate::sim::pause::SkipIdleTime::new(&self.handle.0, Fifo);
        #[cfg(not(feature = "sim"))]
        let mut director = Fifo;
        self.local
            .block_on(std::pin::pin!(Some(future)), &mut director)
            .expect("this director never stops")
    }

    /// Makes this the thread's current runtime. See [`Handle::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.handle.enter()
    }

    /// The runtime's counters and queue depths. It counts as having one worker.
    pub fn metrics(&self) -> RuntimeMetrics {
        self.handle.metrics()
    }

    /// Shuts down, and waits at most for `timeout` for blocking jobs.
    pub fn shutdown_timeout(mut self, timeout: Duration) {
        self.local.shut_down(Some(timeout));
    }

    /// Shuts down without waiting for blocking jobs.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}

impl Start for LocalRuntime {
    fn start(config: Config) -> io::Result<(Self, Handle)> {
        let local = Local::new(config)?;
        let handle = Handle(local.scheduler().clone());
        Ok((
            LocalRuntime {
                local,
                handle: handle.clone(),
            },
            handle,
        ))
    }
}

impl std::panic::UnwindSafe for LocalRuntime {}
impl std::panic::RefUnwindSafe for LocalRuntime {}

impl fmt::Debug for LocalRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalRuntime").finish_non_exhaustive()
    }
}

/// Runs the oldest ready task, or sleeps.
struct Fifo;

// SAFETY: it hands each task straight back.
unsafe impl Director for Fifo {
    fn next(&mut self, mut ready: impl Iterator<Item = Runnable>) -> Step {
        ready.next().map_or(Step::Sleep(None), Step::Poll)
    }
}
