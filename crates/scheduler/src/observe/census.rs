//! Listing a runtime's tasks.

use std::sync::Arc;

use filch_core::{Id, Meta, OwnedTasks, TaskRef};

use super::{Observers, WorkerStats};

/// The tasks of a runtime at about one moment.
#[derive(Debug)]
pub struct Census {
    /// Those that are being polled or have been suspended, by id.
    pub tasks: Vec<(Id, Seen)>,
    /// How many others are waiting for their first poll, outside local sets.
    pub unstarted: usize,
}

/// One task of a [`Census`].
#[derive(Debug)]
pub enum Seen {
    /// It is being polled.
    Running(Box<Meta>),
    /// It is suspended or in a queue. Freezing it tells which.
    Owned(TaskRef),
}

impl Seen {
    /// The task's id, spawn line and label.
    #[inline]
    pub fn meta(&self) -> &Meta {
        match self {
            Seen::Running(meta) => meta,
            Seen::Owned(task) => task.meta(),
        }
    }
}

impl Observers {
    /// Lists the tasks of `owners`, of the runners and of the local sets. A local executor's main future
    /// is polled under the id `main`, but is no task.
    pub(crate) fn census(&self, owners: &[Arc<OwnedTasks>], main: Option<Id>) -> Census {
        let mut tasks = list(&self.runners(), owners);
        tasks.retain(|(id, _)| Some(*id) != main);
        let unstarted = self.alive_tasks().saturating_sub(tasks.len());
        for set in self.sets() {
            tasks.extend(list(
                std::slice::from_ref(&set.stats),
                std::slice::from_ref(&set.owner),
            ));
        }
        tasks.sort_by_key(|(id, _)| *id);
        Census { tasks, unstarted }
    }

    /// Keeps other threads' dumps out, since a task that one has frozen would look ready to another.
    #[must_use]
    pub(crate) fn dump_alone(&self) -> impl Sized {
        self.dumping.lock()
    }
}

fn list(runners: &[Arc<WorkerStats>], owners: &[Arc<OwnedTasks>]) -> Vec<(Id, Seen)> {
    let running = runners.iter().filter_map(|stats| stats.current_poll());
    let mut tasks =
        Vec::from_iter(running.map(|poll| (poll.task.id, Seen::Running(poll.task.into()))));
    for owner in owners {
        let owned = owner.tasks().into_iter();
        tasks.extend(owned.map(|task| (task.meta().id, Seen::Owned(task))));
    }
    // An owner knows only that a task is not suspended, so what its runner says stays first.
    tasks.sort_by_key(|(id, _)| *id);
    tasks.dedup_by_key(|(id, _)| *id);
    tasks
}
