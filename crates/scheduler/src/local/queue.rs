//! The queue of an executor that has one thread: strictly first in, first out, from any thread.
//!
//! No wake-up is lost, since one lock covers both sides: the consumer leaves its waker only while it finds
//! the queue empty, and each push takes that waker.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use filch_core::sync::{Mutex, MutexGuard};
use filch_core::{Id, OwnedTasks, Runnable, Schedule, unwind};

use crate::observe::WorkerStats;
use crate::parker::Parker;
use crate::poll::cancel_task;
use crate::tuning::KEPT_CAPACITY;

/// What waits in a local queue.
#[derive(Debug)]
pub enum Ready {
    /// A task.
    Task(Runnable),
    /// The future that `block_on` was given, which goes by this id.
    Main(Id),
}

impl Ready {
    /// The id that it is polled under.
    pub fn id(&self) -> Id {
        match self {
            Ready::Task(task) => task.meta().id,
            Ready::Main(id) => *id,
        }
    }
}

#[derive(Default)]
pub(super) struct LocalQueue(Mutex<State>);

#[derive(Default)]
struct State {
    ready: VecDeque<Ready>,
    consumer: Option<Waker>,
    is_closed: bool,
}

impl LocalQueue {
    /// Queues a new task, and calls `count` just before. Gives it back if the queue is closed.
    pub(super) fn spawn(&self, task: Runnable, count: impl FnOnce()) -> Result<(), Runnable> {
        let state = self.0.lock();
        if state.is_closed {
            return Err(task);
        }
        count();
        Self::push_to(state, Ready::Task(task));
        Ok(())
    }

    pub(super) fn push(&self, ready: Ready) {
        Self::push_to(self.0.lock(), ready);
    }

    fn push_to(mut state: MutexGuard<'_, State>, ready: Ready) {
        state.ready.push_back(ready);
        let consumer = state.consumer.take();
        drop(state);
        if let Some(consumer) = consumer {
            unwind::wake(consumer);
        }
    }

    pub(super) fn pop(&self) -> Option<Ready> {
        let mut state = self.0.lock();
        let next = state.ready.pop_front();
        if state.ready.capacity() > 4 * state.ready.len().max(KEPT_CAPACITY) {
            let len = state.ready.len();
            state.ready.shrink_to(2 * len);
        }
        next
    }

    /// Has the next push wake `consumer`. Returns false instead if something is queued already.
    #[must_use]
    pub(super) fn wait(&self, consumer: &Waker) -> bool {
        let consumer = consumer.clone();
        let mut state = self.0.lock();
        let is_empty = state.ready.is_empty();
        let unused = if is_empty {
            state.consumer.replace(consumer)
        } else {
            Some(consumer)
        };
        drop(state);
        drop(unused);
        is_empty
    }

    /// The consumer is awake for another reason.
    pub(super) fn stop_waiting(&self) {
        let consumer = self.0.lock().consumer.take();
        drop(consumer);
    }

    /// Forgets that a main future is ready.
    pub(super) fn remove_main(&self) {
        self.0
            .lock()
            .ready
            .retain(|ready| matches!(ready, Ready::Task(_)));
    }

    pub(super) fn len(&self) -> usize {
        self.0.lock().ready.len()
    }

    /// Refuses new tasks. Returns false if it did so already.
    pub(super) fn close(&self) -> bool {
        !std::mem::replace(&mut self.0.lock().is_closed, true)
    }

    /// Drops every task of a closed queue and its `owner`, on this thread.
    ///
    /// Closing the owner aborts its tasks into the queue. One that another thread is just waking gets
    /// there a moment later, so this waits until the owner is empty.
    pub(super) fn cancel_all(&self, owner: &OwnedTasks, stats: &WorkerStats) {
        owner.close();
        let parker = Arc::new(Parker::default());
        loop {
            while let Some(ready) = self.pop() {
                if let Ready::Task(task) = ready {
                    cancel_task(task, stats);
                }
            }
            if owner.is_empty() {
                return self.stop_waiting();
            }
            if self.wait(&parker.clone().into()) {
                parker.park(None);
            }
        }
    }
}

impl Schedule for LocalQueue {
    fn schedule(&self, task: Runnable) {
        self.push(Ready::Task(task));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // Tasks are left only if the executor never shut down. This may not be their thread.
        self.ready.drain(..).for_each(std::mem::forget);
    }
}
