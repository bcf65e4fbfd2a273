//! Spawning into a set with a name or a priority.

use std::{fmt, io};

use super::JoinSet;
use crate::runtime::Handle;
use crate::task::{AbortHandle, LocalSet, Priority, tokio_form};

/// Adds a task with a name or a priority to a [`JoinSet`].
///
/// Each method does as the set's method of that name does. Only a blocking job can be refused with an error, by a
/// runtime that has begun to shut down.
///
/// # Examples
///
/// ```
/// let mut set = filch::task::JoinSet::new();
/// set.build_task().name("fetch").spawn(async { 42 })?;
/// assert_eq!(filch::block_on(set.join_all()), [42]);
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "no task starts until `spawn` is called"]
pub struct Builder<'a, T> {
    set: &'a mut JoinSet<T>,
    task: tokio_form::Builder<'a>,
}

impl<T: 'static> JoinSet<T> {
    /// A builder, to give the next task a name or a priority.
    pub fn build_task(&mut self) -> Builder<'_, T> {
        Builder {
            set: self,
            task: tokio_form::Builder::new(),
        }
    }
}

impl<'a, T: 'static> Builder<'a, T> {
    /// The name to show in tokio-console, dumps and stall reports.
    pub fn name(mut self, name: &'a str) -> Self {
        self.task = self.task.name(name);
        self
    }

    /// The task's priority.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.task = self.task.priority(priority);
        self
    }

    /// Starts the task on the current runtime.
    #[track_caller]
    pub fn spawn<F>(self, task: F) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        Ok(self.set.insert(self.task.spawn(task)?))
    }

    /// Starts the task on the given runtime.
    #[track_caller]
    pub fn spawn_on<F>(self, task: F, runtime: &Handle) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        Ok(self.set.insert(self.task.spawn_on(task, runtime)?))
    }

    /// Starts a task that need not be `Send`.
    #[track_caller]
    pub fn spawn_local<F>(self, task: F) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + 'static,
    {
        Ok(self.set.insert(self.task.spawn_local(task)?))
    }

    /// Starts such a task in the given local set.
    #[track_caller]
    pub fn spawn_local_on<F>(self, task: F, set: &LocalSet) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + 'static,
    {
        Ok(self.set.insert(self.task.spawn_local_on(task, set)?))
    }

    /// Runs a job on the current runtime's blocking pool.
    #[track_caller]
    pub fn spawn_blocking<F>(self, job: F) -> io::Result<AbortHandle>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        Ok(self.set.insert(self.task.spawn_blocking(job)?))
    }

    /// Runs a job on the given runtime's blocking pool.
    #[track_caller]
    pub fn spawn_blocking_on<F>(self, job: F, runtime: &Handle) -> io::Result<AbortHandle>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        Ok(self.set.insert(self.task.spawn_blocking_on(job, runtime)?))
    }
}

impl<T> fmt::Debug for Builder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("task", &self.task)
            .finish_non_exhaustive()
    }
}
