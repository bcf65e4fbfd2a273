//! The task that this thread is polling or dropping.

use std::cell::Cell;
use std::task::Waker;

use crate::cell::TaskPtr;
use crate::{Id, Meta, Priority, id, waits, waker};

crate::thread_local! {
    static TASK: Cell<Option<TaskPtr>> = Cell::new(None);
    /// What has happened to the task in `TASK` since it became current.
    static FLAGS: Cell<u8> = Cell::new(0);
    /// How many times a task has exited while it was not the current one.
    static EXITS_OUT_OF_ORDER: Cell<u64> = Cell::new(0);
}

/// The task has woken itself.
const WOKE_ITSELF: u8 = 1 << 0;
/// The task is being polled and has not cloned its waker yet, so the count of the next clone may be deferred.
const MAY_DEFER: u8 = 1 << 1;
/// The task has cloned its waker, and its reference count does not include that clone yet.
const HAS_DEFERRED: u8 = 1 << 2;

/// The current task's id, also inside a `block_on` that the task has called.
#[inline]
pub fn id() -> Option<Id> {
    holder().filter(|&id| !id::is_of_block_on(id))
}

/// Who a lock that is taken now is held by: the current task, or else the `block_on` that is being polled.
#[inline]
pub fn holder() -> Option<Id> {
    with_meta(|meta| meta.id).or_else(waits::polled_as)
}

/// The current task's priority, also inside a `block_on` that the task has called.
#[inline]
pub fn priority() -> Option<Priority> {
    with_meta(Meta::priority).or_else(waits::polled_priority)
}

#[inline(always)]
pub(crate) fn task() -> Option<TaskPtr> {
    TASK.with(Cell::get)
}

#[inline]
fn with_meta<R>(read: impl FnOnce(&Meta) -> R) -> Option<R> {
    // SAFETY: a task is current only while it is `Entered`, and whoever entered it holds a reference to it.
    TASK.with(Cell::get)
        .map(|task| read(&unsafe { task.header() }.meta))
}

/// Whether `waker` is the current task's own, and not that of some executor nested in it.
#[inline]
pub fn is_own_waker(waker: &Waker) -> bool {
    TASK.with(Cell::get)
        .is_some_and(|task| waker::wakes(waker, task))
}

/// Whether the current task has woken itself in this poll, and so is about to yield.
pub fn has_woken_itself() -> bool {
    FLAGS.with(Cell::get) & WOKE_ITSELF != 0
}

/// Notes a wake of the current task, which needs no atomic operation. False for any other task.
#[inline]
pub(crate) fn absorb_self_wake(task: TaskPtr) -> bool {
    let is_current = TASK.with(Cell::get) == Some(task);
    if is_current {
        FLAGS.with(|flags| flags.set(flags.get() | WOKE_ITSELF));
    }
    is_current
}

/// Defers the count of a new reference to `task` until the end of its poll, and returns true. If `task` is not
/// being polled here, or has deferred one in this poll already, it returns false and the caller must count it.
#[inline(always)]
pub(crate) fn defer_reference(task: TaskPtr) -> bool {
    let flags = FLAGS.with(Cell::get);
    let may_defer = flags & MAY_DEFER != 0 && TASK.with(Cell::get) == Some(task);
    if may_defer {
        FLAGS.with(|cell| cell.set(flags ^ (MAY_DEFER | HAS_DEFERRED)));
    }
    may_defer
}

/// Counts the current task's deferred reference now, if it has one.
///
/// This runs before the task is displaced as the current one. So the flags that [`Entered`] saves for an outer
/// task never hold `HAS_DEFERRED`, and no reference goes uncounted if those flags are never restored.
#[inline(always)]
fn count_deferred_reference() {
    let flags = FLAGS.with(Cell::get);
    if flags & HAS_DEFERRED != 0
        && let Some(task) = task()
    {
        crate::cold_path();
        // SAFETY: a task is current only while it is `Entered`, and whoever entered it holds a reference to it.
        unsafe { task.header() }.state.acquire();
        FLAGS.with(|cell| cell.set(flags & !HAS_DEFERRED));
    }
}

/// Leaves this thread with no current task until the guard is dropped.
#[must_use]
#[inline]
pub(crate) fn set_aside() -> impl Drop {
    count_deferred_reference();
    let (outer, flags) = (TASK.with(Cell::take), FLAGS.with(Cell::get));
    let exits = EXITS_OUT_OF_ORDER.with(Cell::get);
    scopeguard::guard(outer, move |outer| {
        // Through a stackful coroutine, that task's poll may have ended meanwhile, and the task may be gone. Or
        // another's may have begun. In either case nothing is restored, which `Entered::exit` allows for.
        let is_still_polled = EXITS_OUT_OF_ORDER.with(Cell::get) == exits && task().is_none();
        if let Some(outer) = outer.filter(|_| is_still_polled) {
            TASK.with(|current| current.set(Some(outer)));
            FLAGS.with(|current| current.set(flags));
        }
    })
}

/// Keeps a task current until [`exit`](Self::exit) is called, which must be on the same thread.
///
/// One task may poll or drop another, so this remembers the task that was current before. It needs no
/// destructor, because the task's own panics are caught before they can unwind past it.
#[must_use]
pub(crate) struct Entered {
    task: TaskPtr,
    outer: Option<TaskPtr>,
    outer_flags: u8,
}

/// What a task did to itself while it was current.
pub(crate) struct Exited {
    pub(crate) woke_itself: bool,
    pub(crate) has_deferred_reference: bool,
}

impl Entered {
    /// # Safety
    ///
    /// The caller must hold a reference to `task` until it has called [`exit`](Self::exit).
    #[inline]
    pub(crate) unsafe fn new(task: TaskPtr) -> Self {
        Self::with_flags(task, 0)
    }

    /// # Safety
    ///
    /// The caller must hold the `Runnable` until it has called [`exit`](Self::exit), and has counted the
    /// deferred reference if that call reports one.
    #[inline]
    pub(crate) unsafe fn for_poll(task: TaskPtr) -> Self {
        Self::with_flags(task, MAY_DEFER)
    }

    #[inline]
    fn with_flags(task: TaskPtr, flags: u8) -> Self {
        count_deferred_reference();
        Self {
            task,
            outer: TASK.with(|current| current.replace(Some(task))),
            outer_flags: FLAGS.with(|current| current.replace(flags)),
        }
    }

    #[inline]
    pub(crate) fn exit(self) -> Exited {
        // A stackful coroutine can make tasks exit in another order than the reverse of their entry. The
        // outer task may then be gone, so no task is current afterwards. This task's flags are lost too, so
        // we report that it woke itself, in case it did.
        let flags = if TASK.with(Cell::get) == Some(self.task) {
            TASK.with(|current| current.set(self.outer));
            FLAGS.with(|current| current.replace(self.outer_flags))
        } else {
            crate::cold_path();
            count_deferred_reference();
            TASK.with(|current| current.set(None));
            EXITS_OUT_OF_ORDER.with(|exits| exits.set(exits.get() + 1));
            WOKE_ITSELF
        };
        Exited {
            woke_itself: flags & WOKE_ITSELF != 0,
            has_deferred_reference: flags & HAS_DEFERRED != 0,
        }
    }
}
