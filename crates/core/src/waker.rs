//! A task's `Waker`: its data is the task's address, and it owns one reference.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::cell::TaskPtr;
use crate::{current, probe};

// A `static` has one address, which `Waker::will_wake` compares.
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

static PROBING: RawWakerVTable = RawWakerVTable::new(report_clone, wake, wake_by_ref, release);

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

/// Whether `waker` wakes `task`.
#[inline]
pub(crate) fn wakes(waker: &Waker, task: TaskPtr) -> bool {
    std::ptr::eq(waker.vtable(), &VTABLE) && waker.data() == task.0.as_ptr().cast()
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: the waker being cloned holds a reference.
    unsafe { task(data).header() }.state.acquire();
    RawWaker::new(data, &VTABLE)
}

unsafe fn wake(data: *const ()) {
    // SAFETY: the waker's reference is ours, and is given up last.
    unsafe {
        wake_by_ref(data);
        release(data);
    }
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the waker holds a reference throughout.
    unsafe {
        let task = task(data);
        if !current::absorb_self_wake(task) {
            task.after_wake(task.header().state.wake());
        }
    }
}

unsafe fn release(data: *const ()) {
    // SAFETY: the waker owned a reference, and is gone.
    unsafe { task(data).release() }
}

/// # Safety
///
/// `data` must come from a waker with our vtable.
#[inline]
unsafe fn task(data: *const ()) -> TaskPtr {
    // SAFETY: such data is a `TaskPtr`.
    TaskPtr(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) })
}
