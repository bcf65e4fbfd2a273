//! Where a suspended task is recorded, and how it gets back to its scheduler.
//!
//! A task has no owner until it is first pending. Up to then a queue or a worker holds it, so a task
//! that ends in its first poll never pays for one.

use std::fmt;
use std::sync::Arc;

use crate::cell::TaskPtr;
use crate::sync::Mutex;
use crate::task_list::TaskList;
use crate::{Runnable, TaskRef};

/// Below this many entries, a list is not worth shrinking.
const SMALL_LIST: usize = 1024;

/// How many entries are listed in one hold of the lock, for which a worker may have to wait: some 20 µs.
const LISTED_AT_ONCE: usize = 512;

/// The one thing that a task knows of its scheduler.
pub trait Schedule: Send + Sync {
    /// Queues a woken task. Called on any thread; must not run or drop it there, nor panic. If it calls
    /// user code, it must not use `self` afterwards: that code may outlast the caller's hold on it.
    fn schedule(&self, task: Runnable);
}

/// A list of unfinished tasks, with the scheduler that they are woken into. Each worker has its
/// own, on cache lines of its own.
#[repr(align(128))]
pub struct OwnedTasks {
    scheduler: Arc<dyn Schedule>,
    entries: Mutex<Entries>,
}

/// An entry owns no reference: it is removed before the task's run reference is released.
struct Entries {
    tasks: TaskList,
    closed: bool,
    /// How many threads are in `for_each`. They rely on the keys staying as they are.
    visitors: usize,
}

impl OwnedTasks {
    /// An open, empty list.
    pub fn new(scheduler: Arc<dyn Schedule>) -> Arc<Self> {
        Arc::new(Self {
            scheduler,
            entries: Mutex::new(Entries {
                tasks: TaskList::default(),
                closed: false,
                visitors: 0,
            }),
        })
    }

    /// Aborts every task here, and has any that tries to join from now on cancelled.
    pub fn close(&self) {
        let was_closed = std::mem::replace(&mut self.entries.lock().closed, true);
        if !was_closed {
            self.tasks().iter().for_each(TaskRef::abort);
        }
    }

    /// The tasks that are here now.
    pub fn tasks(&self) -> Vec<TaskRef> {
        let entries = self.entries.lock();
        // SAFETY: while we hold the lock, each entry's run reference cannot be released.
        entries
            .tasks
            .iter()
            .map(|task| unsafe { TaskRef::acquire(task) })
            .collect()
    }

    /// Shows `visit` each task that is here throughout the call once, and maybe others. However many there are,
    /// the lock is held only briefly, and not during `visit`.
    pub fn for_each(&self, mut visit: impl FnMut(TaskRef)) {
        let mut entries = self.entries.lock();
        entries.visitors += 1;
        let end = entries.tasks.end();
        drop(entries);
        scopeguard::defer! {
            let mut entries = self.entries.lock();
            entries.visitors -= 1;
            entries.shrink_if_sparse();
        }
        let mut batch = Vec::with_capacity(LISTED_AT_ONCE.min(end));
        for start in (0..end).step_by(LISTED_AT_ONCE) {
            let entries = self.entries.lock();
            let tasks = (entries.tasks).with_keys(start..end.min(start + LISTED_AT_ONCE));
            // SAFETY: while we hold the lock, each entry's run reference cannot be released.
            batch.extend(tasks.map(|task| unsafe { TaskRef::acquire(task) }));
            drop(entries);
            batch.drain(..).for_each(&mut visit);
        }
    }

    /// Whether the future of every task that joined has been dropped.
    pub fn is_empty(&self) -> bool {
        self.entries.lock().tasks.len() == 0
    }

    #[inline]
    pub(crate) fn has_scheduler_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.scheduler, &other.scheduler)
    }

    #[inline]
    pub(crate) fn schedule(&self, task: Runnable) {
        self.scheduler.schedule(task);
    }

    /// Records a task, unless the list is closed.
    ///
    /// # Safety
    ///
    /// The task must be in no list, and stay alive until it is removed.
    pub(crate) unsafe fn insert(&self, task: TaskPtr) -> bool {
        let mut entries = self.entries.lock();
        if !entries.closed {
            // SAFETY: the task is alive and we hold the lock.
            unsafe { set_key(task, entries.tasks.insert(task)) };
        }
        !entries.closed
    }

    /// # Safety
    ///
    /// The task must be in this list.
    pub(crate) unsafe fn remove(&self, task: TaskPtr) {
        let mut entries = self.entries.lock();
        // SAFETY: entries are alive, and we hold the lock (rule 6).
        (entries.tasks).remove(unsafe { task.header().key.with(|key| *key) } as usize);
        entries.shrink_if_sparse();
    }
}

impl Entries {
    #[inline]
    fn shrink_if_sparse(&mut self) {
        let tasks = &mut self.tasks;
        let is_sparse = tasks.capacity() > SMALL_LIST && tasks.len() < tasks.capacity() / 16;
        if is_sparse && self.visitors == 0 {
            tasks.compact();
            for (key, task) in tasks.iter().enumerate() {
                // SAFETY: entries are alive, and `self` is behind the lock (rule 6).
                unsafe { set_key(task, key) };
            }
        }
    }
}

/// # Safety
///
/// The task must be alive, and the caller must hold the lock of its list (rule 6).
unsafe fn set_key(task: TaskPtr, key: usize) {
    // Four billion suspended tasks on one worker. Unwinding from here would leave a dangling entry.
    let key = u32::try_from(key).unwrap_or_else(|_| std::process::abort());
    // SAFETY: promised by the caller.
    unsafe { task.header().key.with_mut(|slot| *slot = key) }
}

impl fmt::Debug for OwnedTasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedTasks").finish_non_exhaustive()
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;
    use crate::{Meta, Polled, new_task};

    #[derive(Default)]
    struct Queue(Mutex<Vec<Runnable>>);

    impl Schedule for Queue {
        fn schedule(&self, task: Runnable) {
            self.0.lock().push(task);
        }
    }

    #[test]
    fn a_visitor_holds_no_lock_and_misses_no_task_when_most_others_end() {
        const TASKS: usize = 20 * LISTED_AT_ONCE;
        let queue = Arc::new(Queue::default());
        let owner = OwnedTasks::new(queue.clone());
        let suspended = |_| {
            let (task, handle) = new_task(std::future::pending::<()>(), Meta::plain());
            assert!(matches!(task.run(&owner), Polled::Suspended));
            handle.task()
        };
        let mut ending = Vec::from_iter((0..TASKS).map(suspended));
        let staying = ending.split_off(TASKS - 10);
        let end = |tasks: Vec<TaskRef>| {
            tasks.iter().for_each(TaskRef::abort);
            queue.0.lock().clear();
        };
        let mut seen = Vec::new();
        owner.for_each(|task| {
            end(std::mem::take(&mut ending));
            seen.push(task.meta().id);
        });
        assert!(
            seen[LISTED_AT_ONCE..]
                .iter()
                .copied()
                .eq(staying.iter().map(|task| task.meta().id))
        );
        assert!(owner.entries.lock().tasks.capacity() < SMALL_LIST);
        end(staying);
    }
}
