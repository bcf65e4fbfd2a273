//! Reading a running scheduler from outside. Nothing here polls a task or waits for a runner.

use std::time::Duration;

use filch_core::Meta;

use crate::Scheduler;
use crate::activity::Activity;

/// The tasks of a runtime at about one moment.
#[derive(Debug)]
pub struct Census {
    /// Those that are being polled or have been suspended, by id.
    pub tasks: Vec<(Meta, TaskState)>,
    /// How many others are waiting for their first poll.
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

/// One worker's statistics.
#[derive(Debug)]
pub struct WorkerCounts {
    /// Polls begun.
    pub polls: u64,
    /// Tasks stolen.
    pub stolen: u64,
    /// Steals that got at least one task.
    pub steal_operations: u64,
    /// Times that it went to sleep.
    pub parks: u64,
    /// Times that it woke again.
    pub unparks: u64,
    /// Time awake.
    pub busy: Duration,
    /// Tasks in its deque and next slot.
    pub queued: usize,
}

/// The blocking pool's statistics.
#[derive(Debug)]
pub struct BlockingCounts {
    /// Its threads.
    pub threads: usize,
    /// Those of them that wait for a job.
    pub idle_threads: usize,
    /// Jobs that wait for a thread.
    pub queued: usize,
}

impl Scheduler {
    /// Lists the tasks.
    pub fn census(&self) -> Census {
        let activities = self.roster.activities();
        let running = activities
            .iter()
            .filter_map(|activity| activity.current_poll());
        let running =
            running.filter(|poll| self.local.is_none_or(|local| local.main_id != poll.task.id));
        let mut tasks: Vec<_> = running
            .map(|poll| (poll.task, TaskState::Running))
            .collect();
        for owner in self.roster.owners() {
            tasks.extend(owner.tasks().iter().map(|task| {
                (
                    task.meta().clone(),
                    if task.is_suspended() {
                        TaskState::Waiting
                    } else {
                        TaskState::Ready
                    },
                )
            }));
        }
        // A registry knows only that a task is not suspended, so what its runner says comes first.
        tasks.sort_unstable_by_key(|(meta, state)| (meta.id, *state));
        tasks.dedup_by_key(|(meta, _)| meta.id);
        Census {
            unstarted: self.alive_tasks().saturating_sub(tasks.len()),
            tasks,
        }
    }

    /// The size of the pool.
    pub fn workers(&self) -> usize {
        self.config.workers
    }

    /// Tasks spawned so far. Blocking jobs are not counted.
    pub fn spawned_tasks(&self) -> u64 {
        self.roster.remote_spawns() + self.total(|activity| activity.spawned.get())
    }

    /// Tasks that have been spawned and have not finished.
    pub fn alive_tasks(&self) -> usize {
        if self.shutdown.is_complete() {
            return 0;
        }
        let finished = self.total(|activity| activity.finished.get());
        self.spawned_tasks().saturating_sub(finished) as usize
    }

    /// Tasks in the injectors.
    pub fn injected_tasks(&self) -> usize {
        self.queues.injected_len()
    }

    /// The statistics of a worker, if there is one with that index.
    pub fn worker_counts(&self, index: usize) -> Option<WorkerCounts> {
        let activity = self.roster.workers.get(index)?;
        Some(WorkerCounts {
            polls: activity.polls(),
            stolen: activity.stolen.get(),
            steal_operations: activity.steal_operations.get(),
            parks: activity.parks.get(),
            unparks: activity.unparks.get(),
            busy: Duration::from_nanos(activity.busy_nanos.get()),
            queued: self.queues.peers()[index].len(),
        })
    }

    /// The statistics of the blocking pool.
    pub fn blocking_counts(&self) -> BlockingCounts {
        self.blocking.counts()
    }

    fn total(&self, count: impl Fn(&Activity) -> u64) -> u64 {
        self.roster
            .activities()
            .iter()
            .map(|activity| count(activity))
            .sum()
    }
}
