//! The runtime that runs tasks on the calling thread.

use std::marker::PhantomData;
use std::time::Duration;
use std::{fmt, io};

use filch_core::Meta;

use super::{Builder, EnterGuard, Handle, RuntimeMetrics};
use crate::task::{JoinHandle, is_large};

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
    handle: Handle,
    /// How long the drop waits for blocking jobs.
    patience: Option<Duration>,
    not_send: PhantomData<*const ()>,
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

    pub(super) fn owning(handle: Handle) -> LocalRuntime {
        LocalRuntime {
            handle,
            patience: None,
            not_send: PhantomData,
        }
    }

    /// A handle, which can be cloned and sent to other threads.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::LocalRuntime;
    ///
    /// let runtime = LocalRuntime::new()?;
    /// let handle = runtime.handle().clone();
    /// let other = std::thread::spawn(move || handle.spawn(async { std::thread::current().id() }));
    ///
    /// // The task was spawned on another thread, and runs on this one.
    /// let task = other.join().unwrap();
    /// assert_eq!(runtime.block_on(task)?, std::thread::current().id());
    /// # std::io::Result::Ok(())
    /// ```
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Spawns a task that need not be `Send`. It starts when the thread is next in
    /// [`block_on`](Self::block_on).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::cell::Cell;
    /// use std::rc::Rc;
    /// use filch::runtime::LocalRuntime;
    ///
    /// let runtime = LocalRuntime::new()?;
    /// let cache = Rc::new(Cell::new(0));
    /// let shared = cache.clone();
    /// let task = runtime.spawn_local(async move { shared.set(7) });
    /// assert_eq!(cache.get(), 0);
    ///
    /// runtime.block_on(task)?;
    /// assert_eq!(cache.get(), 7);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        let spawned = if const { is_large::<F>() } {
            self.handle.0.spawn_local(Box::pin(future), Meta::plain())
        } else {
            self.handle.0.spawn_local(future, Meta::plain())
        };
        JoinHandle(spawned.expect("a LocalRuntime stays on its thread"))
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

    /// Runs `future`, and the runtime's tasks beside it, until it is ready. Tasks that have not
    /// finished by then go on in the next call.
    ///
    /// # Panics
    ///
    /// As [`block_on`](crate::block_on) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::LocalRuntime;
    /// use filch::sync::mpsc;
    ///
    /// let runtime = LocalRuntime::new()?;
    /// let (sender, mut numbers) = mpsc::channel(1);
    /// runtime.spawn_local(async move {
    ///     for number in 1..=3 {
    ///         sender.send(number).await.unwrap();
    ///     }
    /// });
    ///
    /// let received = std::iter::from_fn(|| runtime.block_on(numbers.recv()));
    /// assert_eq!(Vec::from_iter(received), [1, 2, 3]);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.handle.0.drive(std::pin::pin!(Some(future)))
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
        self.patience = Some(timeout);
    }

    /// Shuts down without waiting for blocking jobs.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}

impl Drop for LocalRuntime {
    fn drop(&mut self) {
        self.handle.0.shut_down(self.patience);
    }
}

impl std::panic::UnwindSafe for LocalRuntime {}
impl std::panic::RefUnwindSafe for LocalRuntime {}

impl fmt::Debug for LocalRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalRuntime").finish_non_exhaustive()
    }
}
