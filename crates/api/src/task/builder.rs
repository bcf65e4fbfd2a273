//! Spawning with a name or a priority.

use std::borrow::Cow;

use filch_core::{Label, Meta};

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

/// Which ready tasks a pool runs first.
///
/// A task keeps its priority for life, and does not pass it on to those that it spawns. No poll is
/// interrupted, so a High task may wait for one poll of a lower class. And so that nothing starves, a
/// class that has been passed over for some time then runs for a sixteenth of that time: its share is
/// about 6%.
///
/// High and Low tasks are queued for the whole pool, not per worker, which makes waking them dearer:
/// leave the bulk of the tasks Normal. A `LocalRuntime` and a simulation ignore priorities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For tasks whose delay matters most.
    High,
    /// The default.
    #[default]
    Normal,
    /// For work that should use what the others leave.
    Low,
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
    fn meta(self) -> Meta {
        let priority = match self.priority {
            Priority::High => filch_core::Priority::High,
            Priority::Normal => filch_core::Priority::Normal,
            Priority::Low => filch_core::Priority::Low,
        };
        match self.name {
            None if self.priority == Priority::Normal => Meta::plain(),
            name => Meta::with_label(Label { name, priority }),
        }
    }
}

impl Priority {
    pub(crate) fn from_core(priority: filch_core::Priority) -> Self {
        match priority {
            filch_core::Priority::High => Priority::High,
            filch_core::Priority::Normal => Priority::Normal,
            filch_core::Priority::Low => Priority::Low,
        }
    }
}
