//! Listing a runtime's tasks, its blocking jobs and its calls of `block_on`.

#![expect(missing_debug_implementations, reason = "internal")]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use filch_core::waits::FrozenCaller;
use filch_core::{Id, Meta, OwnedTasks, TaskRef};

use super::WorkerStats;
use super::calls::Call;
use crate::Runtime;
use crate::handle::Executor;

/// The tasks of a runtime at about one moment.
pub struct Census {
    /// All but the tasks that wait for their first poll, by id.
    pub tasks: Vec<(Id, Seen)>,
    /// How many those are, outside local sets.
    pub unstarted: usize,
    /// False if it has only some of the runtime's tasks.
    pub is_whole: bool,
}

/// One entry of a [`Census`].
pub enum Seen {
    /// It has a thread.
    OnThread(Box<OnThread>),
    /// A task that is suspended or in a queue. Freezing it tells which.
    Owned(TaskRef),
    /// A blocking job that waits for a thread.
    QueuedJob(Box<Meta>),
}

/// A task or a blocking job that is being polled, or a call of `block_on`.
pub struct OnThread {
    /// Its id, spawn line and label.
    pub meta: Meta,
    /// The id of its thread, which on Linux is the system's.
    pub thread: u32,
    /// The index of its runner, if it is a task.
    pub runner: Option<usize>,
    /// The task, if it has been suspended before.
    pub task: Option<TaskRef>,
    /// The number of its poll, among those of its runner or its call.
    pub poll: u64,
    /// Absent if it is a call of `block_on`.
    stats: Option<Arc<WorkerStats>>,
    /// The innermost `block_on` that it is in.
    call: Option<Call>,
}

impl Seen {
    /// Its id, spawn line and label.
    #[inline]
    pub fn meta(&self) -> &Meta {
        match self {
            Seen::OnThread(seen) => &seen.meta,
            Seen::Owned(task) => task.meta(),
            Seen::QueuedJob(meta) => meta,
        }
    }

    /// Whether it is a call of `block_on`. One that another runtime's task has made has that task's id.
    #[inline]
    pub fn is_call(&self) -> bool {
        matches!(self, Seen::OnThread(seen) if seen.stats.is_none())
    }

    /// Whether it holds a reference to a task.
    pub fn has_reference(&self) -> bool {
        match self {
            Seen::OnThread(seen) => seen.task.is_some(),
            Seen::Owned(_) => true,
            Seen::QueuedJob(_) => false,
        }
    }

    /// Whether it is a blocking job.
    #[inline]
    pub fn is_job(&self) -> bool {
        match self {
            Seen::OnThread(seen) => seen.stats.is_some() && seen.runner.is_none(),
            Seen::Owned(_) => false,
            Seen::QueuedJob(_) => true,
        }
    }
}

impl OnThread {
    /// Keeps the future of the `block_on` that it is in from being polled, if that is between two polls. The
    /// caller must hold [`Runtime::dump_alone`].
    pub fn freeze(&self) -> Option<FrozenCaller<'_>> {
        self.call.as_ref()?.freeze()
    }

    /// Whether it is a call of `block_on` that is in no other, and so has no poll under way while it waits.
    pub fn is_lone_call(&self) -> bool {
        (self.call.as_ref()).is_some_and(|call| call.info.meta.id == self.meta.id)
    }

    /// Whether it is a call of `block_on` that has returned.
    pub fn has_returned(&self) -> bool {
        self.is_lone_call() && !self.call.iter().any(Call::goes_on)
    }

    /// Whether the poll that it was seen in is still under way.
    pub fn is_in_same_poll(&self) -> bool {
        match (&self.stats, &self.call) {
            (Some(stats), _) => stats
                .current_poll()
                .is_some_and(|it| it.number == self.poll),
            (None, Some(call)) if self.is_lone_call() => {
                call.polls() == self.poll && call.freeze().is_none() && call.goes_on()
            }
            (None, call) => call.iter().any(Call::goes_on),
        }
    }
}

impl Runtime {
    /// Lists the tasks, the blocking jobs and the calls of `block_on`.
    pub fn census(&self) -> Census {
        let mut tasks = Vec::new();
        let unstarted = self.for_each_task(|seen| tasks.push((seen.meta().id, seen)));
        // A job that has just left the queue is listed twice, and first as running.
        tasks.sort_unstable_by_key(|(id, seen)| (*id, matches!(seen, Seen::QueuedJob(_))));
        tasks.dedup_by_key(|(id, _)| *id);
        Census {
            tasks,
            unstarted,
            is_whole: true,
        }
    }

    /// Shows `visit` what a [`census`](Self::census) would list, in no order, and keeps none of it. Returns how
    /// many tasks wait for their first poll.
    pub fn for_each_task(&self, mut visit: impl FnMut(Seen)) -> usize {
        // A job that starts meanwhile is then seen twice, rather than not at all.
        (self.blocking).for_each_queued(|job| visit(Seen::QueuedJob(job.into())));
        let mut on_threads = self.on_threads();
        let mut list = |owner: &OwnedTasks| {
            let mut others = 0;
            // An owner knows only that a task is not suspended, so what its runner says comes first.
            owner.for_each(|task| match on_threads.get_mut(&task.meta().id) {
                Some(running) => running.task = Some(task),
                None => {
                    others += 1;
                    visit(Seen::Owned(task));
                }
            });
            others
        };
        let owners = match &self.executor {
            Executor::Pool(pool) => pool.owners(),
            Executor::Local(local) => vec![local.owner().clone()],
        };
        let mut started: usize = owners.iter().map(|owner| list(owner)).sum();
        (self.observers.sets().iter()).for_each(|set| _ = list(&set.owner));
        let runners = self.observers.runners();
        for seen in on_threads.into_values() {
            let is_its_runner = |runner| seen.stats.iter().any(|stats| Arc::ptr_eq(stats, runner));
            started += usize::from(runners.iter().any(is_its_runner));
            visit(Seen::OnThread(seen.into()));
        }
        self.alive_tasks().saturating_sub(started)
    }

    /// The part of a [`census`](Self::census) that has threads, which takes no longer for more tasks.
    pub fn on_threads(&self) -> BTreeMap<Id, OnThread> {
        let observers = &self.observers;
        // A local executor polls its main future under an id of its own, but that is listed as a call.
        let main = match &self.executor {
            Executor::Pool(_) => None,
            Executor::Local(local) => Some(local.main_id()),
        };
        let polling = (observers.runners().into_iter())
            .chain(observers.sets().iter().map(|set| set.stats.clone()))
            .chain(super::living(&observers.job_runners))
            .filter_map(|stats| {
                let poll = stats
                    .current_poll()
                    .filter(|poll| Some(poll.task.id) != main)?;
                let seen = OnThread {
                    meta: poll.task,
                    thread: stats.thread.load(Relaxed),
                    runner: Some(stats.index).filter(|&index| index != WorkerStats::OF_JOBS),
                    task: None,
                    poll: poll.number,
                    stats: Some(stats),
                    call: None,
                };
                Some((seen.meta.id, seen))
            })
            .collect::<BTreeMap<_, _>>();
        self.with_calls(polling)
    }

    fn with_calls(&self, mut listed: BTreeMap<Id, OnThread>) -> BTreeMap<Id, OnThread> {
        let is_default = self.observers.is_of_default_runtime.load(Relaxed);
        for call in Call::all() {
            let info = &call.info;
            // Every simulation counts its ids from one, so the id alone may be that of another's call.
            let outer = listed.get_mut(&info.acts_as);
            if let Some(outer) = outer.filter(|outer| outer.thread == info.thread) {
                outer.call = Some(call);
            } else if info
                .runtime
                .map_or(is_default, |runtime| runtime == self.id())
            {
                // Its holds have the id that it acts as, which another runtime's dump may list too.
                let mut meta = info.meta.clone();
                meta.id = info.acts_as;
                let seen = OnThread {
                    meta,
                    thread: info.thread,
                    runner: None,
                    task: None,
                    poll: call.polls(),
                    stats: None,
                    call: Some(call),
                };
                listed.insert(seen.meta.id, seen);
            }
        }
        listed
    }
}
