//! Tasks that stay on one thread, and run while some executor there polls their set.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU64;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use filch_core::{JoinHandle, Meta, OwnedTasks, Polled, Schedule};

use super::queue::LocalQueue;
use crate::context::{self, EnteredSet};
use crate::instruments::has_panicked;
use crate::observe::timeline::LateRecording;
use crate::observe::{ObservedSet, WorkerStats};
use crate::poll::poll_task;
use crate::{Rounds, Runtime};
use filch_core::budget;

/// Owns the tasks, and drops them when dropped. It cannot leave its thread.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct LocalSet(Rc<SetState>);

pub(crate) struct SetState {
    id: NonZeroU64,
    queue: Arc<LocalQueue>,
    recording: Arc<LateRecording>,
    owner: Arc<OwnedTasks>,
    unfinished: Cell<usize>,
    shuts_down_on_panic: Cell<bool>,
    /// Whether it has done so.
    has_shut_down: Cell<bool>,
    /// The runtime that it was last polled in, and what that sees of it.
    observed: RefCell<Option<(NonZeroU64, Arc<ObservedSet>)>>,
}

impl LocalSet {
    /// Queues a task, which runs once the set is polled.
    pub fn spawn<F: Future + 'static>(&self, future: F, meta: Meta) -> JoinHandle<F::Output> {
        self.0.spawn(future, meta)
    }

    /// Makes this the set that [`spawn_local`](super::spawn_local) goes to, until the guard is dropped.
    pub fn enter(&self) -> EnteredSet {
        context::enter_local_set(self.0.clone())
    }

    /// Polls the ready tasks until none is left or a round is over, and has `waker` woken when
    /// there are more. Returns whether every task has finished.
    ///
    /// # Panics
    ///
    /// If a task's panic shuts the set down, or has done so.
    pub fn run_ready(&self, waker: &Waker) -> bool {
        let set = &*self.0;
        self.assert_not_shut_down();
        let host = context::runner_stats();
        let stats = set.stats(host.as_ref().map_or(0, |host| host.index));
        let _entered = self.enter();
        // A long poll is now the task's, and not that of the future which runs the set.
        let _observed = (
            host.as_ref().map(|host| host.step_aside()),
            stats.start_work(),
        );
        let _host_budget = budget::suspend();
        for _ in 0..Rounds::TOKIOS.event_interval {
            let Some(task) = set.queue.pop_remote() else {
                break;
            };
            match poll_task(task, &set.owner, &stats) {
                Polled::Suspended => {}
                Polled::Woken(task) => set.queue.schedule(task),
                Polled::Finished(mut task) => {
                    set.unfinished.update(|count| count - 1);
                    if set.shuts_down_on_panic.get() && has_panicked(&mut task) {
                        drop(task);
                        set.has_shut_down.set(true);
                        self.drop_tasks();
                        self.assert_not_shut_down();
                    }
                }
            }
        }
        if !set.queue.wait(waker) {
            waker.wake_by_ref();
        }
        set.unfinished.get() == 0
    }

    /// Whether a task's panic drops all the others, and makes each poll of the set panic.
    pub fn shut_down_on_panic(&self, is_on: bool) {
        self.0.shuts_down_on_panic.set(is_on);
    }

    fn assert_not_shut_down(&self) {
        // Tests that were written for Tokio expect this very text.
        assert!(
            !self.0.has_shut_down.get(),
            "a spawned task panicked and the LocalSet is configured to shutdown on unhandled panic"
        );
    }

    fn drop_tasks(&self) {
        let _entered = self.enter();
        self.0.queue.close();
        self.0
            .queue
            .cancel_all(&self.0.owner, &WorkerStats::unobserved());
    }

    /// A number that no runtime or other set of this process has.
    pub fn id(&self) -> NonZeroU64 {
        self.0.id
    }
}

impl Default for LocalSet {
    fn default() -> Self {
        let queue = Arc::new(LocalQueue::default());
        let recording = LateRecording::new(queue.clone());
        Self(Rc::new(SetState {
            id: Runtime::new_id(),
            owner: OwnedTasks::new(recording.clone()),
            recording,
            queue,
            unfinished: Cell::new(0),
            shuts_down_on_panic: Cell::new(false),
            has_shut_down: Cell::new(false),
            observed: RefCell::new(None),
        }))
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        self.drop_tasks();
    }
}

impl SetState {
    pub(super) fn spawn<F: Future + 'static>(
        &self,
        future: F,
        meta: Meta,
    ) -> JoinHandle<F::Output> {
        // SAFETY: only the `LocalSet` takes tasks from the queue, and like `self` it cannot leave this
        // thread. A closed queue hands the task back, to be dropped here.
        let (task, handle) = unsafe { filch_core::new_local_task(future, meta) };
        self.recording.ready(&task, true);
        drop(
            self.queue
                .spawn(task, || self.unfinished.update(|count| count + 1)),
        );
        handle
    }

    /// Statistics that the current runtime reads, if there is one.
    fn stats(&self, runner: usize) -> Arc<WorkerStats> {
        context::with_current(|runtime| {
            let Some(runtime) = runtime else {
                return WorkerStats::unobserved();
            };
            let mut observed = self.observed.borrow_mut();
            observed.take_if(|(id, _)| *id != runtime.id());
            let observe = || {
                if let Some(timeline) = &runtime.observers.timeline {
                    self.recording.start(timeline);
                }
                (
                    runtime.id(),
                    runtime.observers.observe_set(self.owner.clone(), runner),
                )
            };
            observed.get_or_insert_with(observe).1.stats.clone()
        })
    }
}
