//! The ready tasks of an executor that has one thread, and its main future's wake.
//!
//! | Tasks | Where they wait |
//! |---|---|
//! | *own*: those that the thread which drives the executor spawns or wakes | in a thread-local, with no lock |
//! | *remote*: all others, and all those of a local set | behind the lock |
//!
//! No wake-up is lost, since that lock covers both sides: the consumer leaves its waker only while it finds no
//! remote task and the main future not woken, and whoever changes either then takes that waker.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::{Wake, Waker};

use crossbeam_utils::atomic::AtomicCell;
use filch_core::sync::{AtomicBool, Mutex, MutexGuard};
use filch_core::{OwnedTasks, Runnable, Schedule, current, unwind};

use crate::observe::{Counter, WorkerStats};
use crate::parker::Parker;
use crate::poll::cancel_task;
use crate::tuning::KEPT_CAPACITY;

/// As a waker, it wakes the main future of whichever caller is driving the executor.
#[derive(Default)]
pub(super) struct LocalQueue {
    state: Mutex<State>,
    /// While no thread is driving.
    resting: AtomicCell<Option<Box<Own>>>,
    main_is_woken: AtomicBool,
    /// The numbers of own and of remote tasks.
    ///
    /// Ordering: none. They are statistics and hints; `wait` asks under the lock.
    own_len: std::sync::atomic::AtomicUsize,
    remote_len: std::sync::atomic::AtomicUsize,
    /// Wakes by the driving thread, which alone writes it.
    own_wakes: Counter,
}

#[derive(Default)]
struct State {
    remote: VecDeque<Runnable>,
    consumer: Option<Waker>,
    is_closed: bool,
    remote_wakes: u64,
}

/// What only the driving thread uses.
#[derive(Default)]
struct Own {
    tasks: VecDeque<Runnable>,
    /// The wakers of tasks that have yielded.
    deferred: Vec<Waker>,
    /// How often [`LocalQueue::next`] has been called since it last put a remote task first.
    picks: u32,
}

/// The queue of the executor that a thread is driving, and that thread's part of it.
type Driven = (Arc<LocalQueue>, Box<Own>);

filch_core::thread_local! {
    static DRIVEN: ManuallyDrop<RefCell<Option<Driven>>> = ManuallyDrop::new(RefCell::new(None));
}

impl LocalQueue {
    /// Makes this thread the one that has own tasks, until the guard is dropped. Only one may be at a time.
    #[must_use]
    pub(super) fn drive(self: &Arc<Self>) -> impl Drop {
        let own = self.resting.take().unwrap_or_default();
        let outer = DRIVEN.with(|driven| driven.replace(Some((self.clone(), own))));
        scopeguard::guard(outer, |outer| {
            // Stackful coroutines can drop guards in any order, so the tasks go back to the queue that they name.
            if let Some((queue, own)) = DRIVEN.with(|driven| driven.replace(outer))
                && let Some(mut other) = queue.resting.swap(Some(own))
            {
                (other.tasks.drain(..))
                    .for_each(|task| queue.push_remote(queue.state.lock(), task));
            }
        })
    }

    /// Calls `f` with what is this thread's own, if it is driving. `f` must run no user code.
    #[inline(always)]
    fn with_own<R>(&self, f: impl FnOnce(Option<&mut Own>) -> R) -> R {
        DRIVEN.with(
            #[inline(always)]
            |driven| {
                let mut driven = driven.borrow_mut();
                let ours = driven
                    .as_mut()
                    .filter(|(queue, _)| std::ptr::eq(&**queue, self));
                f(ours.map(|(_, own)| &mut **own))
            },
        )
    }

    /// Queues a task if this thread is driving, and otherwise gives it back.
    #[inline]
    pub(super) fn push_own(&self, task: Runnable) -> Result<(), Runnable> {
        self.with_own(|own| {
            let Some(own) = own else { return Err(task) };
            own.tasks.push_back(task);
            self.own_len.store(own.tasks.len(), Relaxed);
            Ok(())
        })
    }

    /// Queues a new task as remote, and calls `count` just before. Gives it back if the queue is closed.
    pub(super) fn spawn(&self, task: Runnable, count: impl FnOnce()) -> Result<(), Runnable> {
        let state = self.state.lock();
        if state.is_closed {
            return Err(task);
        }
        count();
        self.push_remote(state, task);
        Ok(())
    }

    fn push_remote(&self, mut state: MutexGuard<'_, State>, task: Runnable) {
        state.remote.push_back(task);
        self.remote_len.store(state.remote.len(), Relaxed);
        wake_consumer(state);
    }

    /// The oldest own task, or else the oldest remote one. Every `remote_interval` calls, it is the other way round.
    #[inline]
    pub(super) fn next(&self, remote_interval: u32) -> Option<Runnable> {
        let remote = || (self.remote_len() > 0).then(|| self.pop_remote())?;
        self.with_own(|own| {
            let own = own?;
            own.picks += 1;
            if own.picks >= remote_interval {
                own.picks = 0;
                if let Some(task) = remote() {
                    return Some(task);
                }
            }
            let task = pop(&mut own.tasks);
            self.own_len.store(own.tasks.len(), Relaxed);
            task.or_else(remote)
        })
    }

    pub(super) fn pop_remote(&self) -> Option<Runnable> {
        let mut state = self.state.lock();
        let task = pop(&mut state.remote);
        self.remote_len.store(state.remote.len(), Relaxed);
        task
    }

    /// Whether the main future has been woken since the last call.
    #[inline]
    pub(super) fn take_main_wake(&self) -> bool {
        // Ordering: pairs with `wake_by_ref`, and shows what each of its callers did.
        self.main_is_woken.load(Relaxed) && self.main_is_woken.swap(false, AcqRel)
    }

    /// Whether the driving thread has something to do. It may miss what another thread has just done.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.main_is_woken.load(Relaxed)
            || self.remote_len() > 0
            || self.with_own(|own| {
                own.is_some_and(|own| !own.tasks.is_empty() || !own.deferred.is_empty())
            })
    }

    /// Wakes the tasks that have yielded, the last first, as Tokio does.
    #[inline]
    pub(super) fn wake_deferred(&self) {
        while let Some(waker) = self.with_own(|own| own?.deferred.pop()) {
            unwind::wake(waker);
        }
    }

    /// Has the next remote task, or wake of the main future, wake `consumer`. Returns false instead if there is one
    /// already.
    #[must_use]
    pub(super) fn wait(&self, consumer: &Waker) -> bool {
        let consumer = consumer.clone();
        let mut state = self.state.lock();
        // Ordering: a wake that this misses takes the lock after us.
        let is_idle = state.remote.is_empty() && !self.main_is_woken.load(Relaxed);
        let unused = if is_idle {
            state.consumer.replace(consumer)
        } else {
            Some(consumer)
        };
        drop(state);
        drop(unused);
        is_idle
    }

    /// Has the next remote task wake `consumer`, whatever is queued already.
    pub(super) fn set_consumer(&self, consumer: Waker) {
        let unused = self.state.lock().consumer.replace(consumer);
        drop(unused);
    }

    /// The consumer is awake for another reason.
    pub(super) fn stop_waiting(&self) {
        let consumer = self.state.lock().consumer.take();
        drop(consumer);
    }

    pub(super) fn own_wakes(&self) -> u64 {
        self.own_wakes.get()
    }

    pub(super) fn remote_wakes(&self) -> u64 {
        self.state.lock().remote_wakes
    }

    pub(super) fn own_len(&self) -> usize {
        self.own_len.load(Relaxed)
    }

    #[inline]
    pub(super) fn remote_len(&self) -> usize {
        self.remote_len.load(Relaxed)
    }

    /// Refuses new tasks. Returns false if it did so already. No thread may be driving.
    pub(super) fn close(&self) -> bool {
        let mut own = self.resting.take();
        let mut state = self.state.lock();
        if let Some(own) = &mut own {
            state.remote.append(&mut own.tasks);
        }
        self.own_len.store(0, Relaxed);
        !std::mem::replace(&mut state.is_closed, true)
    }

    /// Drops every task of a closed queue and its `owner`, on this thread, in the order of their spawning.
    ///
    /// Closing the owner aborts its tasks into the queue. One that another thread is just waking gets
    /// there a moment later, so this waits until the owner is empty.
    pub(super) fn cancel_all(&self, owner: &OwnedTasks, stats: &WorkerStats) {
        owner.close();
        loop {
            let mut tasks = Vec::from(std::mem::take(&mut self.state.lock().remote));
            self.remote_len.store(0, Relaxed);
            tasks.sort_unstable_by_key(|task| task.meta().id);
            tasks.into_iter().for_each(|task| cancel_task(task, stats));
            if owner.is_empty() {
                return self.stop_waiting();
            }
            let parker = Arc::new(Parker::default());
            self.take_main_wake();
            if self.wait(&parker.clone().into()) {
                parker.park(None);
            }
        }
    }
}

/// Keeps the waker of a task that yields, for [`LocalQueue::wake_deferred`]. Any other is woken at once. The main
/// future waits for the next round anyway, and another crate's `block_on` waits without returning to us.
pub(super) fn defer(waker: &Waker) {
    let is_deferred = DRIVEN.with(|driven| {
        let mut driven = driven.borrow_mut();
        let Some((_, own)) = &mut *driven else {
            return false;
        };
        let is_ours = current::is_own_waker(waker);
        if is_ours
            && own
                .deferred
                .last()
                .is_none_or(|last| last.data() != waker.data())
        {
            // Cloning one of our own wakers runs no user code.
            own.deferred.push(waker.clone());
        }
        is_ours
    });
    if !is_deferred {
        waker.wake_by_ref();
    }
}

#[inline]
fn pop(tasks: &mut VecDeque<Runnable>) -> Option<Runnable> {
    if tasks.capacity() > 4 * tasks.len().max(KEPT_CAPACITY) {
        tasks.shrink_to(2 * tasks.len());
    }
    tasks.pop_front()
}

fn wake_consumer(mut state: MutexGuard<'_, State>) {
    let consumer = state.consumer.take();
    drop(state);
    if let Some(consumer) = consumer {
        unwind::wake(consumer);
    }
}

impl Schedule for LocalQueue {
    #[inline]
    fn schedule(&self, task: Runnable) {
        let Err(task) = self.push_own(task) else {
            return self.own_wakes.add(1);
        };
        let mut state = self.state.lock();
        state.remote_wakes += u64::from(!state.is_closed);
        self.push_remote(state, task);
    }
}

impl Wake for LocalQueue {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Ordering: pairs with `take_main_wake`. It is an update even if the flag is set, so that a wake which is
        // merged with an earlier one is seen by the same poll.
        if !self.main_is_woken.swap(true, AcqRel) && self.with_own(|own| own.is_none()) {
            wake_consumer(self.state.lock());
        }
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        // Tasks are left only if the executor never shut down. This may not be their thread.
        self.tasks.drain(..).for_each(std::mem::forget);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // As for own tasks.
        self.remote.drain(..).for_each(std::mem::forget);
    }
}
