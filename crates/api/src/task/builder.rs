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
    pub fn name(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    /// The task's priority.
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
