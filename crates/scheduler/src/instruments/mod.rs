//! What a program may switch on around its tasks: hooks, histograms, and a shutdown after a panic.
//!
//! A runtime with none of them has no [`Instruments`]. Its spawns and polls then pay only for the one branch that
//! they share with the timeline, and its wakes for nothing.

mod histogram;
mod panics;
mod ready_times;

use std::panic::Location;
use std::sync::{Arc, Weak};
use std::time::Duration;

use filch_core::{Id, Meta, Polled, Runnable, Schedule, TaskFailure, unwind};

pub use self::histogram::{Buckets, Histogram};
pub(crate) use self::panics::{PanicWatch, ShutDownByPanic, has_panicked};
use self::ready_times::ReadyTimes;
use crate::Runtime;
use crate::clock::{self, Instant};
use crate::observe::WorkerStats;

/// Which instruments a runtime has. By default it has none.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "closures")]
pub struct Settings {
    /// The user's functions.
    pub hooks: TaskHooks,
    /// Whether the hooks around a poll are told how long the task was ready, even with no histogram of that.
    pub tracks_schedule_latency: bool,
    /// The histogram of how long polls take.
    pub poll_times: Option<Buckets>,
    /// The histogram of how long tasks are ready before they are polled.
    pub schedule_latencies: Option<Buckets>,
    /// The histogram of how long blocking jobs wait for a thread.
    pub blocking_latencies: Option<Buckets>,
    /// Whether a task's panic shuts the runtime down.
    pub shuts_down_on_panic: bool,
}

/// Called for the runtime's own tasks, and not for blocking jobs or the tasks of local sets.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "closures")]
pub struct TaskHooks {
    /// Before the task is queued for the first time.
    pub spawn: Option<TaskHook>,
    /// Before each poll.
    pub before_poll: Option<TaskHook>,
    /// After each poll.
    pub after_poll: Option<TaskHook>,
    /// When the task has ended in any way.
    pub terminate: Option<TaskHook>,
}

/// A function of the user's.
pub type TaskHook = Arc<dyn Fn(&TaskMeta<'_>) + Send + Sync>;

/// What a hook is told about a task.
#[derive(Debug)]
pub struct TaskMeta<'a> {
    meta: &'a Meta,
    schedule_latency: Option<Duration>,
}

impl TaskMeta<'_> {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.meta.id
    }

    /// The name that the task was spawned with.
    pub fn name(&self) -> Option<&str> {
        self.meta.label()?.name.as_deref()
    }

    /// The source line that spawned the task.
    pub fn spawned_at(&self) -> &'static Location<'static> {
        self.meta.location()
    }

    /// How long the task had been ready when this poll began. Only the two hooks around a poll have it, and only
    /// on a runtime that tracks it or keeps a histogram of it.
    pub fn schedule_latency(&self) -> Option<Duration> {
        self.schedule_latency
    }
}

/// The instruments of one runtime.
#[expect(missing_debug_implementations, reason = "closures")]
pub struct Instruments {
    hooks: TaskHooks,
    /// Present if schedule latency is tracked.
    ready_tasks: Option<ReadyTimes>,
    /// Present with `blocking_latencies`.
    queued_jobs: Option<ReadyTimes>,
    /// It has a row for each worker.
    pub poll_times: Option<Histogram>,
    /// It has a row for each worker.
    pub schedule_latencies: Option<Histogram>,
    /// It has one row.
    pub blocking_latencies: Option<Histogram>,
    pub(crate) panics: Option<PanicWatch>,
}

impl Instruments {
    /// `None` if nothing is switched on.
    pub(crate) fn new(
        settings: &Settings,
        workers: usize,
        runtime: &Weak<Runtime>,
    ) -> Option<Arc<Self>> {
        let tracks_latency =
            settings.tracks_schedule_latency || settings.schedule_latencies.is_some();
        let histogram = |buckets: Option<Buckets>, rows| Some(Histogram::new(buckets?, rows));
        let this = Self {
            hooks: settings.hooks.clone(),
            ready_tasks: tracks_latency.then(ReadyTimes::new),
            queued_jobs: settings.blocking_latencies.map(|_| ReadyTimes::new()),
            poll_times: histogram(settings.poll_times, workers),
            schedule_latencies: histogram(settings.schedule_latencies, workers),
            blocking_latencies: histogram(settings.blocking_latencies, 1),
            panics: (settings.shuts_down_on_panic).then(|| PanicWatch::new(runtime.clone())),
        };
        let TaskHooks {
            spawn,
            before_poll,
            after_poll,
            terminate,
        } = &this.hooks;
        let hooks = [spawn, before_poll, after_poll, terminate];
        let is_on = hooks.iter().any(|hook| hook.is_some())
            || tracks_latency
            || this.poll_times.is_some()
            || this.blocking_latencies.is_some()
            || this.panics.is_some();
        is_on.then(|| Arc::new(this))
    }

    pub(crate) fn has_spawn_hook(&self) -> bool {
        self.hooks.spawn.is_some()
    }

    pub(crate) fn call_spawn_hook(&self, task: &Meta) {
        call(&self.hooks.spawn, task, None);
    }

    /// To be called before a task is queued. It runs no user code.
    pub(crate) fn task_is_ready(&self, task: &Meta) {
        if let Some(ready_tasks) = &self.ready_tasks {
            ready_tasks.insert(task.id, clock::now());
        }
    }

    /// To be called for a ready task that ends without a poll.
    pub(crate) fn task_is_cancelled(&self, task: &Meta) {
        if let Some(ready_tasks) = &self.ready_tasks {
            ready_tasks.remove(task.id);
        }
        call(&self.hooks.terminate, task, None);
    }

    /// To be called before a blocking job is queued.
    pub(crate) fn job_is_queued(&self, job: &Meta) {
        if let Some(queued_jobs) = &self.queued_jobs {
            queued_jobs.insert(job.id, clock::now());
        }
    }

    /// To be called when a blocking job leaves the queue, or is refused. Returns when it was queued.
    pub(crate) fn take_job(&self, job: &Meta) -> Option<Instant> {
        self.queued_jobs.as_ref()?.remove(job.id)
    }

    /// Has `poll` poll a task or a blocking job, for the runner with this index.
    pub(crate) fn poll(
        &self,
        task: Runnable,
        runner: usize,
        poll: impl FnOnce(Runnable) -> Polled,
    ) -> Polled {
        if runner == WorkerStats::OF_JOBS {
            if let Some((histogram, since)) =
                (self.blocking_latencies.as_ref()).zip(self.take_job(task.meta()))
            {
                histogram.record(0, clock::now() - since);
            }
            return poll(task);
        }
        let meta = task.meta().clone();
        if self.panics.as_ref().is_some_and(PanicWatch::has_fired) {
            let finished = task.fail(TaskFailure::Cancelled);
            self.task_is_cancelled(&meta);
            return Polled::Finished(finished);
        }

        let ready_since = (self.ready_tasks.as_ref()).and_then(|ready| ready.remove(meta.id));
        let mut start = (ready_since.is_some() || self.poll_times.is_some()).then(clock::now);
        let latency =
            (start.zip(ready_since)).map(|(now, then)| now.saturating_duration_since(then));
        if let Some((histogram, latency)) = self.schedule_latencies.as_ref().zip(latency) {
            histogram.record(runner, latency);
        }
        if self.hooks.before_poll.is_some() {
            call(&self.hooks.before_poll, &meta, latency);
            start = self.poll_times.is_some().then(clock::now);
        }

        let mut polled = poll(task);

        let is_ready_again = self.ready_tasks.is_some() && matches!(polled, Polled::Woken(_));
        let end = (is_ready_again || self.poll_times.is_some()).then(clock::now);
        if let (Some(histogram), Some(start), Some(end)) = (&self.poll_times, start, end) {
            histogram.record(runner, end - start);
        }
        call(&self.hooks.after_poll, &meta, latency);
        match &mut polled {
            Polled::Suspended => {}
            Polled::Woken(_) => {
                if let Some((ready_tasks, end)) = self.ready_tasks.as_ref().zip(end) {
                    ready_tasks.insert(meta.id, end);
                }
            }
            Polled::Finished(finished) => {
                call(&self.hooks.terminate, &meta, None);
                if let Some(panics) = self.panics.as_ref().filter(|_| has_panicked(finished)) {
                    panics.fire();
                }
            }
        }
        polled
    }
}

/// `scheduler`, which notes the time of each wake if there are `instruments` that need it.
pub(crate) fn timing_wakes(
    instruments: Option<&Arc<Instruments>>,
    scheduler: Arc<dyn Schedule>,
) -> Arc<dyn Schedule> {
    struct Timing(Arc<Instruments>, Arc<dyn Schedule>);

    impl Schedule for Timing {
        fn schedule(&self, task: Runnable) {
            self.0.task_is_ready(task.meta());
            self.1.schedule(task);
        }
    }

    match instruments.filter(|instruments| instruments.ready_tasks.is_some()) {
        Some(instruments) => Arc::new(Timing(instruments.clone(), scheduler)),
        None => scheduler,
    }
}

/// Calls a hook, if there is one. Its panic goes no further.
fn call(hook: &Option<TaskHook>, meta: &Meta, schedule_latency: Option<Duration>) {
    if let Some(hook) = hook {
        unwind::contain(|| {
            hook(&TaskMeta {
                meta,
                schedule_latency,
            })
        });
    }
}
