//! Spawning with a name or a priority.

use std::borrow::Cow;

use filch_core::{Label, Meta, Priority};

use super::{JoinHandle, spawn_with};
use crate::runtime::Handle;

/// Spawns a task with a name or a priority.
///
/// # Examples
///
/// ```
/// use filch::task::{Builder, Priority};
///
/// let task = Builder::new().name("compaction").priority(Priority::Low).spawn(async { 42 });
/// assert_eq!(task.join()?, 42);
/// # Ok::<(), filch::task::JoinError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "no task starts until `spawn` is called"]
pub struct Builder {
    name: Option<Cow<'static, str>>,
    priority: Priority,
}

impl Builder {
    /// No name, and Normal priority.
    pub fn new() -> Self {
        Self::default()
    }

    /// The name to show in dumps and stall reports.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use filch::runtime::Handle;
    /// use filch::task::yield_now;
    ///
    /// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
    /// // This runs on a `LocalRuntime`, which has one thread.
    /// let _logger = filch::task::Builder::new().name("logger").spawn(pending::<()>());
    /// yield_now().await;
    /// assert!(Handle::current().dump().to_string().contains("\"logger\""));
    /// # });
    /// ```
    pub fn name(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    /// The task's priority, which decides which of a pool's ready tasks runs first. Tasks that it
    /// spawns do not inherit it, and a runtime of one thread ignores it.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Starts the task, as [`spawn`](super::spawn()) does.
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        spawn_with(future, self.meta(), None)
    }

    /// Starts the task on the given runtime.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::Handle;
    /// use filch::task::Priority;
    ///
    /// let background = filch::runtime::Builder::new().name("background").worker_threads(1).build()?;
    /// let task = filch::task::Builder::new().priority(Priority::Low).spawn_on(
    ///     async { Handle::current().name().map(String::from) },
    ///     background.handle(),
    /// );
    /// assert_eq!(task.join()?.unwrap(), "background");
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, runtime: &Handle) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        spawn_with(future, self.meta(), Some(runtime))
    }

    #[track_caller]
    pub(super) fn meta(self) -> Meta {
        let priority = self.priority;
        match self.name {
            None if self.priority == Priority::Normal => Meta::plain(),
            name => Meta::with_label(Label { name, priority }),
        }
    }
}
