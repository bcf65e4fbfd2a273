//! What a thread knows about the runtime that it is in.
//!
//! The thread-local has no destructor, so it stays usable while others are being destroyed. Guards take
//! everything out again before the thread ends. It owns all that it points to, so a guard that is dropped
//! out of order, as a stackful coroutine can arrange, leaves nothing dangling.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

use crate::Runtime;
use crate::local::SetState;
use crate::observe::WorkerStats;
use crate::pool::WorkerContext;
use crate::tuning::BATCH;

struct Context {
    /// The runtime that `spawn`, timers and sockets go to.
    runtime: RefCell<Option<Arc<Runtime>>>,
    /// How many [`Entered`] guards are alive.
    depth: Cell<usize>,
    role: RefCell<Role>,
    /// Where `spawn_local` goes.
    local_set: RefCell<Option<Rc<SetState>>>,
    /// The spawns since this thread [got a head start](with_head_start), up to [`BATCH`].
    spawns_in_head_start: Cell<usize>,
    /// See [`keep_this_thread`].
    is_kept: Cell<bool>,
}

/// What a thread is to the scheduler.
#[derive(Clone)]
pub(crate) enum Role {
    /// It may block: a thread of the user's, a blocking thread, or a worker that has a stand-in.
    Outside,
    /// A worker or a stand-in.
    Worker(Rc<WorkerContext>),
    /// A worker in `block_in_place` that got no stand-in, for this reason.
    Unreplaced(Rc<str>),
    /// It is driving the local executor that has these statistics.
    Local(Arc<WorkerStats>),
}

filch_core::thread_local! {
    static CONTEXT: ManuallyDrop<Context> = ManuallyDrop::new(Context {
        runtime: RefCell::new(None),
        depth: Cell::new(0),
        role: RefCell::new(Role::Outside),
        local_set: RefCell::new(None),
        spawns_in_head_start: Cell::new(BATCH),
        is_kept: Cell::new(false),
    });
}

/// Calls `f` with the current runtime. `f` must run no user code, since that might enter another.
#[inline(always)]
pub fn with_current<R>(f: impl FnOnce(Option<&Arc<Runtime>>) -> R) -> R {
    CONTEXT.with(
        #[inline(always)]
        |context| f(context.runtime.borrow().as_ref()),
    )
}

/// Makes `runtime` current until the guard is dropped.
#[inline]
pub fn enter(runtime: Arc<Runtime>) -> Entered {
    CONTEXT.with(|context| Entered {
        outer: context.runtime.replace(Some(runtime)),
        outer_depth: context.depth.replace(context.depth.get() + 1),
        not_send: PhantomData,
    })
}

/// Makes the runtime before it current again when dropped.
#[must_use]
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Entered {
    outer: Option<Arc<Runtime>>,
    outer_depth: usize,
    not_send: PhantomData<std::sync::MutexGuard<'static, ()>>,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        let depth = CONTEXT.with(|context| context.depth.get());
        if depth > self.outer_depth {
            drop(CONTEXT.with(|context| {
                context.depth.set(self.outer_depth);
                context.runtime.replace(self.outer.take())
            }));
        }
        assert!(
            depth == self.outer_depth + 1 || std::thread::panicking(),
            "EnterGuard values must be dropped in the reverse order of their making"
        );
    }
}

/// The index of this thread among the workers of its runtime, whichever is current.
pub fn worker_index() -> Option<usize> {
    with_role(|role| match role {
        Role::Worker(worker) => Some(worker.index_for_tasks()),
        Role::Local(_) => Some(0),
        Role::Outside | Role::Unreplaced(_) => None,
    })
}

/// Has this thread live until shutdown, as a worker does, if it is a stand-in. A child process that it has started
/// may have asked to be killed when it ends.
pub fn keep_this_thread() {
    CONTEXT.with(|context| context.is_kept.set(true));
}

pub(crate) fn thread_is_kept() -> bool {
    CONTEXT.with(|context| context.is_kept.get())
}

/// Whether this thread is driving a local executor, and so must not wait for any task.
#[inline]
pub fn is_driving_local_executor() -> bool {
    with_role(|role| matches!(role, Role::Local(_)))
}

/// Calls `f` with this thread's role. `f` must run no user code, since that might change it.
#[inline(always)]
pub(crate) fn with_role<R>(f: impl FnOnce(&Role) -> R) -> R {
    CONTEXT.with(
        #[inline(always)]
        |context| f(&context.role.borrow()),
    )
}

/// Gives this thread `role` until the guard is dropped.
#[must_use]
#[inline]
pub(crate) fn assume(role: Role) -> impl Drop {
    let outer = CONTEXT.with(|context| context.role.replace(role));
    scopeguard::guard((), move |()| {
        drop(CONTEXT.with(|context| context.role.replace(outer)))
    })
}

pub(crate) fn is_runner() -> bool {
    runner_stats().is_some()
}

/// The statistics of the runner that this thread is.
pub(crate) fn runner_stats() -> Option<Arc<WorkerStats>> {
    with_role(|role| match role {
        Role::Worker(worker) => Some(worker.stats.clone()),
        Role::Local(stats) => Some(stats.clone()),
        Role::Outside | Role::Unreplaced(_) => None,
    })
}

pub(crate) fn local_set() -> Option<Rc<SetState>> {
    CONTEXT.with(|context| context.local_set.borrow().clone())
}

/// Makes `set` the current local set until the guard is dropped.
#[must_use]
pub(crate) fn enter_local_set(set: Rc<SetState>) -> EnteredSet {
    EnteredSet(CONTEXT.with(|context| context.local_set.replace(Some(set))))
}

/// Makes the local set before it current again when dropped.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct EnteredSet(Option<Rc<SetState>>);

impl Drop for EnteredSet {
    fn drop(&mut self) {
        drop(CONTEXT.with(|context| context.local_set.replace(self.0.take())));
    }
}

/// Lets the first few spawns of a thread that is no worker pass a burst from other threads, until the guard is
/// dropped. It has just been woken, as an accept loop in `main` is, or will wait for them in a worker's place.
#[must_use]
#[inline]
pub(crate) fn with_head_start() -> impl Drop {
    let outer = CONTEXT.with(|context| context.spawns_in_head_start.replace(0));
    scopeguard::guard((), move |()| {
        CONTEXT.with(|context| context.spawns_in_head_start.set(outer))
    })
}

/// Counts a spawn, and returns how many came before it in this thread's head start, if that still lasts.
#[inline]
pub(crate) fn spend_head_start() -> Option<usize> {
    CONTEXT.with(|context| {
        let before = Some(context.spawns_in_head_start.get()).filter(|&spawns| spawns < BATCH)?;
        context.spawns_in_head_start.set(before + 1);
        Some(before)
    })
}
