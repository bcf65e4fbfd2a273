//! Listing a runtime's tasks.

use std::sync::Arc;

use filch_core::{Id, Meta, OwnedTasks};

use super::{Observers, WorkerStats};

/// The tasks of a runtime at about one moment.
#[derive(Debug)]
pub struct Census {
    /// Those that are being polled or have been suspended, by id.
    pub tasks: Vec<(Meta, TaskState)>,
    /// How many others are waiting for their first poll, outside local sets.
    pub unstarted: usize,
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskState {
    /// It is being polled.
    Running,
    /// It is in a queue.
    Ready,
    /// It is suspended.
    Waiting,
}

impl Observers {
    /// Lists the tasks of `owners`, of the runners and of the local sets. A local executor's main future
    /// is polled under the id `main`, but is no task.
    pub(crate) fn census(&self, owners: &[Arc<OwnedTasks>], main: Option<Id>) -> Census {
        let mut tasks = list(&self.runners(), owners);
        tasks.retain(|(meta, _)| Some(meta.id) != main);
        let unstarted = self.alive_tasks().saturating_sub(tasks.len());
        for set in self.sets() {
            tasks.extend(list(
                std::slice::from_ref(&set.stats),
                std::slice::from_ref(&set.owner),
            ));
        }
        tasks.sort_by_key(|(meta, _)| meta.id);
        Census { tasks, unstarted }
    }
}

fn list(runners: &[Arc<WorkerStats>], owners: &[Arc<OwnedTasks>]) -> Vec<(Meta, TaskState)> {
    let running = runners.iter().filter_map(|stats| stats.current_poll());
    let mut tasks = Vec::from_iter(running.map(|poll| (poll.task, TaskState::Running)));
    for owner in owners {
        tasks.extend(owner.tasks().iter().map(|task| {
            let state = if task.is_suspended() {
                TaskState::Waiting
            } else {
                TaskState::Ready
            };
            (task.meta().clone(), state)
        }));
    }
    // An owner knows only that a task is not suspended, so what its runner says comes first.
    tasks.sort_unstable_by_key(|(meta, state)| (meta.id, *state));
    tasks.dedup_by_key(|(meta, _)| meta.id);
    tasks
}
