//! The task's allocation, and the few functions that know its future's type.
//!
//! # Who may touch what
//!
//! 1. Any reference keeps the allocation alive, and may read `vtable`, `meta` and `span`, which never change.
//! 2. Until the task is complete, `stage` belongs to the holder of the `Runnable` or the `Finished`.
//!    It holds the future until the `Runnable` becomes a `Finished`, and the outcome from then on.
//! 3. Once it is complete with a handle, `stage` belongs to that handle, and is empty if the handle is the
//!    `last_holder`.
//! 4. `joiner` belongs to the handle while `JOINER` is clear. While it is set, it belongs to the
//!    thread that sets `COMPLETE`.
//! 5. `owner` is written once, by the holder of the `Runnable`, before the task first suspends. It is
//!    read by whoever holds or makes a `Runnable`, and by the thread on which the task is current.
//! 6. `key` is guarded by the lock of `owner`.
//! 7. `wait_count` and `waits` belong to the thread on which the task is current, or to whoever has
//!    frozen it. Either has the right to `stage`.

use std::alloc::Layout;
use std::any::Any;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::current::Entered;
use crate::last_holder::LastHolder;
use crate::memory::Supply;
use crate::state::{AfterRelease, AfterWake, AfterWakeAndRelease, State};
use crate::sync::UnsafeCell;
use crate::task_trace::{Kind, SpanId, Spawned, TaskSpan};
use crate::usage::UsageAndOrigin;
use crate::waits::{Count, Record, Waits};
use crate::{JoinHandle, Meta, OwnedTasks, Runnable, TaskRef, unwind};

#[repr(C)]
struct Cell<F: Future> {
    header: Header,
    stage: UnsafeCell<Stage<F>>,
}

pub(crate) struct Header {
    pub(crate) state: State,
    pub(crate) vtable: &'static Vtable,
    pub(crate) meta: Meta,
    pub(crate) owner: UnsafeCell<Option<Arc<OwnedTasks>>>,
    pub(crate) joiner: UnsafeCell<Option<Waker>>,
    waits: UnsafeCell<Record>,
    wait_count: UnsafeCell<Count>,
    pub(crate) key: UnsafeCell<u32>,
    pub(crate) last_holder: LastHolder,
    pub(crate) usage_and_origin: UsageAndOrigin,
    /// It has a size only in a build for tokio-console.
    pub(crate) span: SpanId,
}

// Every task pays for each word of the header.
#[cfg(all(target_pointer_width = "64", not(filch_loom)))]
const _: () = assert!(size_of::<Header>() == 80 + size_of::<SpanId>());

union Stage<F: Future> {
    future: ManuallyDrop<F>,
    outcome: ManuallyDrop<Result<F::Output, TaskFailure>>,
}

/// Why a task has no output.
#[derive(Debug)]
pub enum TaskFailure {
    /// It was aborted, or its runtime shut down.
    Cancelled,
    /// It panicked with this payload. The second box keeps the outcome, and so small tasks, small.
    Panicked(Box<Box<dyn Any + Send>>),
}

/// Makes a task. Nothing happens until the `Runnable` is run.
#[inline]
pub fn new_task<F>(future: F, meta: Meta) -> (Runnable, JoinHandle<F::Output>)
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    new_task_from(future, meta, Spawned::inline::<F>(Kind::Task))
}

/// The same for a future that stands for what the user has `spawned`.
#[inline(always)]
pub fn new_task_from<F>(
    future: F,
    meta: Meta,
    spawned: Spawned,
) -> (Runnable, JoinHandle<F::Output>)
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    let span = TaskSpan::new(&meta, spawned);
    // SAFETY: the future and its output may go to any thread.
    unsafe { allocate(span.id(), span.around(future), meta) }
}

/// Makes a task whose future and output need not be `Send`.
///
/// # Safety
///
/// Unless both are `Send`, every `Runnable` of the task, those that its wakers make included, must
/// be run, failed or dropped on the calling thread only.
#[inline]
pub unsafe fn new_local_task<F: Future + 'static>(
    future: F,
    meta: Meta,
) -> (Runnable, JoinHandle<F::Output>) {
    crate::waits::note_spawn(meta.id);
    let span = TaskSpan::new(&meta, Spawned::inline::<F>(Kind::Local));
    // SAFETY: promised by the caller.
    unsafe { allocate(span.id(), span.around(future), meta) }
}

/// # Safety
///
/// As for [`new_local_task`].
#[inline]
unsafe fn allocate<F: Future + 'static>(
    span: SpanId,
    future: F,
    meta: Meta,
) -> (Runnable, JoinHandle<F::Output>) {
    let vtable = &Cell::<F>::VTABLE;
    let (block, origin) = vtable.supply.allocate();
    let cell = block.cast::<Cell<F>>().as_ptr();
    let header = Header {
        state: State::new(),
        vtable,
        meta,
        owner: UnsafeCell::new(None),
        joiner: UnsafeCell::new(None),
        waits: UnsafeCell::new(Record::default()),
        wait_count: UnsafeCell::new(Count::default()),
        key: UnsafeCell::new(0),
        last_holder: LastHolder::nobody(),
        usage_and_origin: UsageAndOrigin::new(origin),
        span,
    };
    let task = TaskPtr(block.cast());
    // SAFETY: the block fits a `Cell<F>`, whose header comes first. The new state counts one
    // reference for each of the two handles, and the outcome will be of type `F::Output`.
    unsafe {
        (&raw mut (*cell).header).write(header);
        (&raw mut (*cell).stage).write(UnsafeCell::new(Stage {
            future: ManuallyDrop::new(future),
        }));
        (Runnable::from_raw(task), JoinHandle::from_raw(task))
    }
}

/// A pointer to a whole task, of any type. It owns nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TaskPtr(pub(crate) NonNull<Header>);

// SAFETY: the pointer alone gives no access. Each handle that wraps it follows the module's rules.
unsafe impl Send for TaskPtr {}
// SAFETY: as for `Send`.
unsafe impl Sync for TaskPtr {}

impl TaskPtr {
    /// # Safety
    ///
    /// The task must stay alive for as long as the result is used.
    #[inline]
    pub(crate) unsafe fn header<'a>(self) -> &'a Header {
        // SAFETY: promised by the caller.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// The waits must belong to the caller (rule 7), and `access` must not reach them another way.
    #[inline(always)]
    pub(crate) unsafe fn with_waits<R>(self, access: impl FnOnce(Waits<'_>) -> R) -> R {
        // SAFETY: promised by the caller, who therefore holds a reference too.
        unsafe {
            let Header {
                wait_count, waits, ..
            } = self.header();
            wait_count
                .with_mut(|count| waits.with_mut(|record| access(Waits(&mut *count, &mut *record))))
        }
    }

    /// # Safety
    ///
    /// As for [`with_waits`](Self::with_waits).
    #[inline(always)]
    pub(crate) unsafe fn clear_waits(self) {
        // SAFETY: promised by the caller.
        unsafe { self.with_waits(|waits| waits.0.set_kind(None)) }
    }

    /// Gives up a reference.
    ///
    /// # Safety
    ///
    /// The caller must own one, and not use it again.
    #[inline]
    pub(crate) unsafe fn release(self) {
        // SAFETY: the reference is held until the count goes down.
        unsafe { self.after_release(self.header().state.release()) }
    }

    /// # Safety
    ///
    /// `duty` must come from releasing a reference to this task.
    #[inline]
    pub(crate) unsafe fn after_release(self, duty: AfterRelease) {
        if let AfterRelease::Free = duty {
            // SAFETY: no other reference is left. The run reference has gone, so the future was
            // dropped. So has the handle, so the outcome was taken or dropped, and no joiner is left.
            unsafe {
                let header = self.0.as_ptr();
                let (vtable, origin) = ((*header).vtable, (*header).usage_and_origin.origin());
                // Through the cell, so that loom checks that every other use came before.
                (*header).owner.with_mut(|owner| owner.drop_in_place());
                (*header).waits.with_mut(|waits| waits.drop_in_place());
                (&raw mut (*header).meta).drop_in_place();
                vtable.supply.deallocate(self.0.cast(), origin);
            }
        }
    }

    /// # Safety
    ///
    /// `duty` must come from waking or aborting this task, and the caller must hold a reference
    /// throughout: that keeps the owner alive even if the task ends elsewhere before this returns.
    #[inline]
    pub(crate) unsafe fn after_wake(self, duty: AfterWake) {
        if let AfterWake::Schedule = duty {
            // SAFETY: the task was suspended and we made it active, so the run reference is ours to
            // wrap, and its owner is set and may be read (rule 5).
            let (owner, runnable) = unsafe { (self.owner(), Runnable::from_raw(self)) };
            owner
                .expect("a suspended task has an owner")
                .schedule(runnable);
        }
    }

    /// Wakes the task and gives up a reference, in one atomic step if it has the scheduler of `home`.
    ///
    /// # Safety
    ///
    /// As for [`release`](Self::release).
    #[inline(always)]
    pub(crate) unsafe fn wake_and_release(self, home: &OwnedTasks) {
        // SAFETY: the reference is held until the count goes down. After `Schedule` the run reference is
        // ours, as in `after_wake`. Once that is queued, the task may end and take its owner along, so the
        // scheduler is reached through `home`, or else kept by a new reference.
        unsafe {
            match self.header().state.wake_and_release() {
                AfterWakeAndRelease::Released(duty) => self.after_release(duty),
                AfterWakeAndRelease::Schedule
                    if self
                        .owner()
                        .is_some_and(|owner| owner.has_scheduler_of(home)) =>
                {
                    home.schedule(Runnable::from_raw(self));
                }
                AfterWakeAndRelease::Schedule => {
                    crate::cold_path();
                    let _alive = TaskRef::acquire(self);
                    self.after_wake(AfterWake::Schedule);
                }
            }
        }
    }

    /// # Safety
    ///
    /// The caller must be one who may read it (rule 5), and the task must outlive the result.
    #[inline]
    pub(crate) unsafe fn owner<'a>(self) -> Option<&'a OwnedTasks> {
        // SAFETY: promised by the caller.
        unsafe { self.header().owner.with(|owner| (*owner).as_deref()) }
    }
}

/// What depends on the future's type. Each function needs the right to `stage` (rules 2 and 3).
pub(crate) struct Vtable {
    supply: Supply,
    /// Polls the future. If that returns or panics, replaces it with the outcome.
    pub(crate) poll: unsafe fn(TaskPtr, &mut Context<'_>) -> Poll<()>,
    /// Replaces the future with a failure.
    pub(crate) fail: unsafe fn(TaskPtr, TaskFailure),
    /// Points to the failure, if the outcome is one.
    pub(crate) failure: unsafe fn(TaskPtr) -> Option<NonNull<TaskFailure>>,
    /// Moves the outcome to a place that fits a `Result<F::Output, TaskFailure>`.
    pub(crate) take_outcome: unsafe fn(TaskPtr, *mut ()),
    pub(crate) drop_outcome: unsafe fn(TaskPtr),
}

impl<F: Future> Cell<F> {
    const VTABLE: Vtable = Vtable {
        supply: Supply::of(Layout::new::<Self>()),
        poll: Self::poll,
        fail: Self::fail,
        failure: Self::failure,
        take_outcome: Self::take_outcome,
        drop_outcome: Self::drop_outcome,
    };

    /// # Safety
    ///
    /// `task` must be a live `Cell<F>` whose stage belongs to the caller.
    #[inline]
    unsafe fn stage(task: TaskPtr) -> *mut Stage<F> {
        // SAFETY: the pointer came from the allocation of the whole cell, so it may reach all of it.
        let stage = unsafe { &(*task.0.cast::<Self>().as_ptr()).stage };
        stage.with_mut(|stage| stage)
    }

    unsafe fn poll(task: TaskPtr, cx: &mut Context<'_>) -> Poll<()> {
        // SAFETY: the caller holds the `Runnable`, so the stage is ours and holds the future.
        let stage = unsafe { Self::stage(task) };
        let poll = || {
            // A future that panics is dropped during the unwinding, as a local variable would be, so
            // that its guards poison their locks. If its destructor panics too, the first is kept.
            // SAFETY: as above; the arm for a panic below does not drop it again.
            let drop_future = || unsafe { ManuallyDrop::drop(&mut (*stage).future) };
            let on_panic = scopeguard::guard((), |()| unwind::contain(drop_future));
            // SAFETY: as above; the future stays where it is until it is dropped in place.
            let poll = unsafe { Pin::new_unchecked(&mut *(*stage).future) }.poll(cx);
            std::mem::forget(on_panic);
            poll
        };
        match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => return Poll::Pending,
            // SAFETY: the stage still holds the future.
            Ok(Poll::Ready(output)) => unsafe { Self::finish(stage, Ok(output)) },
            // SAFETY: the stage is ours, and `on_panic` has emptied it.
            Err(payload) => unsafe {
                let panicked = Err(TaskFailure::Panicked(Box::new(payload)));
                (&raw mut (*stage).outcome).write(ManuallyDrop::new(panicked));
            },
        }
        Poll::Ready(())
    }

    unsafe fn fail(task: TaskPtr, failure: TaskFailure) {
        // SAFETY: the caller holds the `Runnable`, so the stage is ours and holds the future.
        unsafe { Self::finish(Self::stage(task), Err(failure)) }
    }

    /// Drops the future and stores the outcome. A panic in the future's destructor becomes the
    /// outcome, unless that is a panic already.
    ///
    /// # Safety
    ///
    /// The stage must belong to the caller and hold the future.
    #[inline(always)]
    unsafe fn finish(stage: *mut Stage<F>, mut outcome: Result<F::Output, TaskFailure>) {
        // SAFETY: promised by the caller; the future is overwritten below, panic or not.
        let drop_future = || unsafe { ManuallyDrop::drop(&mut (*stage).future) };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(drop_future)) {
            if let Err(TaskFailure::Panicked(_)) = outcome {
                unwind::discard(payload);
            } else {
                unwind::discard(outcome);
                outcome = Err(TaskFailure::Panicked(Box::new(payload)));
            }
        }
        // SAFETY: the stage is ours, and empty.
        unsafe { (&raw mut (*stage).outcome).write(ManuallyDrop::new(outcome)) };
    }

    unsafe fn failure(task: TaskPtr) -> Option<NonNull<TaskFailure>> {
        // SAFETY: the stage is the caller's and holds the outcome.
        let outcome = unsafe { &(*Self::stage(task)).outcome };
        outcome.as_ref().err().map(NonNull::from)
    }

    unsafe fn take_outcome(task: TaskPtr, place: *mut ()) {
        // SAFETY: the stage is the caller's and holds the outcome, for which `place` has room.
        unsafe {
            ptr::copy_nonoverlapping(&raw const (*Self::stage(task)).outcome, place.cast(), 1)
        }
    }

    unsafe fn drop_outcome(task: TaskPtr) {
        // SAFETY: the caller holds a reference. The output's destructor may ask which task it is in.
        let entered = std::mem::needs_drop::<F::Output>().then(|| unsafe { Entered::new(task) });
        // SAFETY: the stage is the caller's and holds the outcome, which is not used again.
        unwind::contain(|| unsafe { ManuallyDrop::drop(&mut (*Self::stage(task)).outcome) });
        entered.map(Entered::exit);
    }
}
