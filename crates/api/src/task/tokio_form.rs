//! `task::Builder` as Tokio has it under `--cfg tokio_unstable`, where the drop-in exports this one instead of ours.

use std::io;

use filch_core::{Meta, Priority};

use super::{JoinHandle, LocalSet, spawn};
use crate::runtime::Handle;

/// Spawns a task or a blocking job with a name or a priority.
///
/// Each method does as the function of that name does. Only a blocking job can be refused with an error, by a
/// runtime that has begun to shut down.
#[derive(Debug, Default)]
pub struct Builder<'a> {
    name: Option<&'a str>,
    priority: Priority,
}

impl<'a> Builder<'a> {
    /// No name, and Normal priority.
    pub fn new() -> Self {
        Self::default()
    }

    /// The name to show in tokio-console, dumps and stall reports.
    pub fn name(&self, name: &'a str) -> Self {
        Self {
            name: Some(name),
            ..*self
        }
    }

    /// The task's priority.
    pub fn priority(&self, priority: Priority) -> Self {
        Self { priority, ..*self }
    }

    /// Starts a task on the current runtime.
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        Ok(spawn::spawn_with(future, self.meta(), None))
    }

    /// Starts a task on the given runtime.
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, runtime: &Handle) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        Ok(spawn::spawn_with(future, self.meta(), Some(runtime)))
    }

    /// Starts a task that need not be `Send`, and panics where [`spawn_local`](super::spawn_local) does.
    #[track_caller]
    pub fn spawn_local<F>(self, future: F) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        Ok(spawn::spawn_local_with(future, self.meta()))
    }

    /// Adds a task to the given set.
    #[track_caller]
    pub fn spawn_local_on<F>(self, future: F, set: &LocalSet) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        Ok(set.spawn_with(future, self.meta()))
    }

    /// Runs a job on the current runtime's blocking pool.
    #[track_caller]
    pub fn spawn_blocking<F, R>(self, job: F) -> io::Result<JoinHandle<R>>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.spawn_blocking_on(job, &Handle::current())
    }

    /// Runs a job on the given runtime's blocking pool.
    #[track_caller]
    pub fn spawn_blocking_on<F, R>(self, job: F, runtime: &Handle) -> io::Result<JoinHandle<R>>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        match runtime.spawn_blocking_with(job, self.meta()) {
            (handle, true) => Ok(handle),
            (_, false) => Err(io::Error::other("the runtime is shutting down")),
        }
    }

    #[track_caller]
    fn meta(self) -> Meta {
        let ours = super::Builder::new().priority(self.priority);
        match self.name {
            Some(name) => ours.name(name.to_owned()).meta(),
            None => ours.meta(),
        }
    }
}
