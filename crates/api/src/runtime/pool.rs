//! The runtime whose tasks are `Send`.

use std::io;
use std::time::Duration;

use filch_core::Meta;

use super::{Builder, Dump, EnterGuard, Handle, RuntimeMetrics, Scope};
use crate::task::JoinHandle;

/// A fixed pool of workers, with timers, sockets and a pool for blocking jobs.
///
/// One from [`Builder::new_current_thread`] has no workers: its tasks run only while some
/// thread is in its [`block_on`](Self::block_on), and shutdown drops them before it returns.
///
/// # Shutting down
///
/// Shutdown drops every unfinished task. Their handles report cancellation, and so does that of anything spawned
/// later. Blocking jobs that are queued still run, as do those that the tasks' destructors start.
/// It cannot interrupt a poll or a blocking job, and the three ways differ in how long they wait for those:
///
/// | | Waits |
/// |---|---|
/// | dropping the runtime | until all its threads have ended |
/// | [`shutdown_timeout`](Self::shutdown_timeout) | at most for the given time |
/// | [`shutdown_background`](Self::shutdown_background) | not at all |
///
/// None of the three waits if it is called on one of the runtime's own threads, or in a task of any
/// runtime outside `block_in_place`. The time-out does not apply to the destructors of
/// thread-locals, which run on a thread after it has finished its work.
///
/// # Examples
///
/// ```
/// let runtime = filch::runtime::Runtime::new()?;
/// let sum = runtime.block_on(async {
///     let (a, b) = (filch::spawn(async { 20 }), filch::spawn(async { 22 }));
///     a.await.unwrap() + b.await.unwrap()
/// });
/// assert_eq!(sum, 42);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
    /// How long the drop waits.
    patience: Option<Duration>,
}

impl Runtime {
    /// Starts a runtime with the default settings. Fails as [`Builder::build`] does.
    pub fn new() -> io::Result<Runtime> {
        Builder::new().enable_all().build()
    }

    pub(super) fn owning(handle: Handle) -> Runtime {
        Runtime {
            handle,
            patience: None,
        }
    }

    /// A handle, which can be cloned and sent to other threads.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Spawns a task on this runtime. See [`spawn`](crate::spawn).
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Runtime;
    /// use filch::sync::oneshot;
    ///
    /// let runtime = Runtime::new()?;
    /// let (question, asked) = oneshot::channel::<u32>();
    ///
    /// // The task runs although no thread is in `block_on`.
    /// let task = runtime.spawn(async { asked.await.unwrap() + 1 });
    /// question.send(1).unwrap();
    /// assert_eq!(task.join()?, 2);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    #[inline]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        crate::task::spawn_with(future, Meta::plain(), Some(&self.handle))
    }

    /// Runs a job on this runtime's blocking pool. See [`spawn_blocking`](crate::task::spawn_blocking).
    ///
    /// # Examples
    ///
    /// With room for one blocking thread, jobs run one after another:
    ///
    /// ```
    /// let runtime = filch::runtime::Builder::new().max_blocking_threads(1).build()?;
    /// let (log, entries) = std::sync::mpsc::channel();
    /// for job in 1..=3 {
    ///     let log = log.clone();
    ///     runtime.spawn_blocking(move || log.send(job));
    /// }
    /// drop(log);
    /// assert_eq!(Vec::from_iter(entries), [1, 2, 3]);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.handle.spawn_blocking(job)
    }

    /// Runs a future on the calling thread, inside this runtime. See [`block_on`](crate::block_on).
    ///
    /// # Panics
    ///
    /// Where [`block_on`](crate::block_on) does, and with the future's own panic. Also if a task's
    /// panic has [shut the runtime down](Builder::unhandled_panic).
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Runtime;
    ///
    /// let runtime = Runtime::new()?;
    /// let mut lengths = Vec::new();
    ///
    /// // Unlike a task, this future may borrow, and need not be `Send`.
    /// runtime.block_on(async {
    ///     lengths.push(filch::spawn(async { "pool".len() }).await.unwrap());
    /// });
    /// assert_eq!(lengths, [4]);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let future = std::pin::pin!(Some(future));
        if self.handle.0.is_local() {
            self.handle.0.drive(future)
        } else {
            self.handle.block_on_pinned(future)
        }
    }

    /// Runs tasks that borrow from the caller. See [`Handle::scope`].
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Runtime;
    ///
    /// let mut pixels = [10, 20, 30, 40];
    /// Runtime::new()?.scope(|scope| {
    ///     for row in pixels.chunks_mut(2) {
    ///         scope.spawn(async move { row.reverse() });
    ///     }
    /// });
    /// assert_eq!(pixels, [20, 10, 40, 30]);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn scope<'env, F, R>(&self, body: F) -> R
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        self.handle.scope(body)
    }

    /// Makes this the thread's current runtime. See [`Handle::enter`].
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::{Handle, Runtime};
    ///
    /// let runtime = Runtime::new()?;
    /// let task = {
    ///     let _guard = runtime.enter();
    ///     // Without the guard, this would go to the default runtime.
    ///     filch::spawn(async { Handle::current().id() })
    /// };
    /// assert_eq!(task.join()?, runtime.handle().id());
    /// # std::io::Result::Ok(())
    /// ```
    pub fn enter(&self) -> EnterGuard<'_> {
        self.handle.enter()
    }

    /// Lists the tasks. See [`Handle::dump`].
    pub fn dump(&self) -> Dump {
        self.handle.dump()
    }

    /// The runtime's counters and queue depths.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use filch::runtime::Runtime;
    ///
    /// let runtime = Runtime::new()?;
    /// for _ in 0..3 {
    ///     runtime.spawn(pending::<()>());
    /// }
    /// assert_eq!(runtime.metrics().num_alive_tasks(), 3);
    /// # std::io::Result::Ok(())
    /// ```
    pub fn metrics(&self) -> RuntimeMetrics {
        self.handle.metrics()
    }

    /// Shuts down, and waits at most for `timeout`. Threads that are still busy then end by themselves.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Runtime;
    /// use filch::time::Duration;
    ///
    /// let runtime = Runtime::new()?;
    /// let (release, stuck) = std::sync::mpsc::channel();
    /// let job = runtime.spawn_blocking(move || stuck.recv());
    ///
    /// // Dropping the runtime would wait for ever here.
    /// runtime.shutdown_timeout(Duration::from_millis(10));
    /// release.send("late").unwrap();
    /// assert_eq!(job.join()?, Ok("late"));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn shutdown_timeout(mut self, timeout: Duration) {
        self.patience = Some(timeout);
    }

    /// Shuts down without waiting.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Runtime;
    ///
    /// let runtime = Runtime::new()?;
    /// let handle = runtime.handle().clone();
    /// runtime.shutdown_background();
    /// assert!(handle.spawn(async {}).join().unwrap_err().is_cancelled());
    /// # std::io::Result::Ok(())
    /// ```
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.handle.0.shut_down(self.patience);
    }
}
