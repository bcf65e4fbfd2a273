//! A task's `Waker`: its data is the task's address, and it owns one reference.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::cell::TaskPtr;
use crate::{current, probe};

// A `static` has one address, which `Waker::will_wake` compares.
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

static PROBING: RawWakerVTable = RawWakerVTable::new(report_clone, wake, report_wake, release);

/// A waker that uses the caller's reference.
///
/// # Safety
///
/// The caller must hold a reference for as long as the result is used.
#[inline]
pub(crate) unsafe fn borrowed(task: TaskPtr) -> ManuallyDrop<Waker> {
    // SAFETY: the functions below are thread-safe and need only a live task.
    ManuallyDrop::new(unsafe { Waker::new(task.0.as_ptr().cast(), &VTABLE) })
}

/// The same for a probed poll. No future holds one like it, so each that waits has to clone it.
///
/// # Safety
///
/// As for [`borrowed`].
pub(crate) unsafe fn probing(task: TaskPtr) -> ManuallyDrop<Waker> {
    // SAFETY: as in `borrowed`.
    ManuallyDrop::new(unsafe { Waker::new(task.0.as_ptr().cast(), &PROBING) })
}

/// Whether `waker` is the [`probing`] one of `task`.
pub(crate) fn probes(waker: &Waker, task: TaskPtr) -> bool {
    std::ptr::eq(waker.vtable(), &PROBING) && waker.data() == task.0.as_ptr().cast()
}

/// The clone is an ordinary waker.
unsafe fn report_clone(data: *const ()) -> RawWaker {
    // SAFETY: the waker being cloned holds a reference.
    unsafe {
        probe::prober().cloned(task(data).header().meta.id);
        clone(data)
    }
}

/// A future that yields keeps no waker, and shows where it is only by this.
unsafe fn report_wake(data: *const ()) {
    // SAFETY: the waker holds a reference throughout.
    unsafe {
        probe::prober().cloned(task(data).header().meta.id);
        wake_by_ref(data);
    }
}

/// Whether `waker` wakes `task`.
#[inline]
pub(crate) fn wakes(waker: &Waker, task: TaskPtr) -> bool {
    std::ptr::eq(waker.vtable(), &VTABLE) && waker.data() == task.0.as_ptr().cast()
}

/// A clone of `waker` if it is a task's, which runs no user code but a subscriber to `task_trace`.
#[inline(always)]
pub fn clone_task_waker(waker: &Waker) -> Option<Waker> {
    // SAFETY: it has our vtable, and holds a reference.
    (std::ptr::eq(waker.vtable(), &VTABLE)).then(|| unsafe { Waker::from_raw(clone(waker.data())) })
}

/// Wakes `waker` if it is a task's, which never unwinds. Any other is given back. No lock may be held, since
/// a local set passes the wake on to its own waker.
#[inline(always)]
pub(crate) fn wake_task(waker: Waker) -> Result<(), Waker> {
    if !std::ptr::eq(waker.vtable(), &VTABLE) {
        return Err(waker);
    }
    // SAFETY: it has our vtable, and its reference is passed on.
    unsafe { wake(ManuallyDrop::new(waker).data()) };
    Ok(())
}

#[inline]
unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: the waker being cloned holds a reference.
    let (task, header) = unsafe { (task(data), task(data).header()) };
    header.span.record("waker.clone");
    if !current::defer_reference(task) {
        header.state.acquire();
    }
    RawWaker::new(data, &VTABLE)
}

#[inline(never)]
unsafe fn wake(data: *const ()) {
    // SAFETY: the waker's reference is ours, and is given up last. The current task is alive, and
    // this thread may read its owner (rule 5).
    unsafe {
        let task = task(data);
        task.header().span.record("waker.wake");
        let other = current::task().filter(|&current| current != task);
        match other.and_then(|current| current.owner()) {
            Some(home) => task.wake_and_release(home),
            None => {
                wake_and_keep(task);
                task.release();
            }
        }
    }
}

#[inline(always)]
unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the waker holds a reference throughout.
    unsafe {
        let task = task(data);
        task.header().span.record("waker.wake_by_ref");
        wake_and_keep(task);
    }
}

/// # Safety
///
/// The caller must hold a reference throughout.
#[inline(always)]
unsafe fn wake_and_keep(task: TaskPtr) {
    if !current::absorb_self_wake(task) {
        // SAFETY: promised by the caller.
        unsafe { task.after_wake(task.header().state.wake()) };
    }
}

#[inline(always)]
unsafe fn release(data: *const ()) {
    // SAFETY: the waker owned a reference, and is gone.
    unsafe {
        let task = task(data);
        task.header().span.record("waker.drop");
        task.release();
    }
}

/// # Safety
///
/// `data` must come from a waker with our vtable.
#[inline]
unsafe fn task(data: *const ()) -> TaskPtr {
    // SAFETY: such data is a `TaskPtr`.
    TaskPtr(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) })
}
