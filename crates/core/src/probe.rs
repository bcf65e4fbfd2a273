//! A poll whose waker reports each of its uses. A future clones its waker in order to wait, or wakes it in order
//! to yield, so the stack at that moment is the chain of functions in which it is suspended.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use crate::cell::TaskPtr;
use crate::waits::{self, Age, Note};
use crate::{Id, TaskRef, waker};

static PROBER: OnceLock<&'static dyn Prober> = OnceLock::new();

/// Who is told of probed polls. It must not panic.
pub trait Prober: Sync {
    /// Must call `poll`, which polls `task`, exactly once. That may unwind, if `task` is a `block_on`.
    fn around_poll(&self, task: Id, poll: &mut dyn FnMut());

    /// The waker of `task` is being cloned or woken, by the caller.
    fn cloned(&self, task: Id);
}

impl TaskRef {
    /// Wakes the task, and has its next poll probed. A process has one `prober`: the first.
    pub fn probe(&self, prober: &'static dyn Prober) {
        install(prober);
        // SAFETY: we hold a reference throughout.
        unsafe { self.0.after_wake(self.header().state.probe()) }
    }
}

/// # Safety
///
/// The caller must hold the `Runnable`, and have made the task current.
#[cold]
#[inline(never)]
pub(crate) unsafe fn poll(task: TaskPtr) -> Poll<()> {
    // SAFETY: the run reference outlives both.
    let (header, waker) = unsafe { (task.header(), waker::probing(task)) };
    // SAFETY: we hold the `Runnable` (rules 2 and 7), and the future has not finished.
    let mut poll = || unsafe {
        task.clear_waits();
        (header.vtable.poll)(task, &mut Context::from_waker(&waker)).is_pending()
    };
    match probed(header.meta.id, &mut poll) {
        true => Poll::Pending,
        false => Poll::Ready(()),
    }
}

/// Calls `poll` with a waker that reports its uses, and otherwise acts as `waker`. Both return whether the
/// future is pending.
#[cold]
pub(crate) fn poll_caller(id: Id, waker: &Waker, poll: &mut dyn FnMut(&Waker) -> bool) -> bool {
    type Data<'a> = (Id, &'a Waker);

    /// # Safety
    ///
    /// `data` must be that of the waker below.
    unsafe fn report<'a>(data: *const ()) -> &'a Waker {
        // SAFETY: that waker is only lent out, and its clones are others, so its data is still there.
        let &(id, waker) = unsafe { &*data.cast::<Data<'a>>() };
        prober().cloned(id);
        waker
    }

    unsafe fn clone(data: *const ()) -> RawWaker {
        // SAFETY: only that waker has this function.
        let clone = ManuallyDrop::new(unsafe { report(data) }.clone());
        RawWaker::new(clone.data(), clone.vtable())
    }

    unsafe fn wake(data: *const ()) {
        // SAFETY: as in `clone`.
        unsafe { report(data) }.wake_by_ref();
    }

    static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});
    let data: Data<'_> = (id, waker);
    // SAFETY: the functions above are thread-safe, and `data` outlives the waker.
    let probing = unsafe { Waker::new(ptr::from_ref(&data).cast(), &VTABLE) };
    probed(id, &mut || poll(&probing))
}

/// Has the prober call `poll`, which clears the current notes, polls, and returns whether the future is pending.
fn probed(id: Id, poll: &mut dyn FnMut() -> bool) -> bool {
    let nested = |notes: &[Note]| {
        let notes = notes.iter().copied();
        Vec::from_iter(notes.filter(|note| note.is_nested && !note.lasts()))
    };
    let earlier = waits::with_current(|mut waits| waits.read(nested));
    let mut is_pending = None;
    prober().around_poll(id, &mut || _ = is_pending.get_or_insert_with(&mut *poll));
    // An executor inside the task polls none of its futures for a wake that was not theirs. They wait on.
    waits::with_current(|mut waits| {
        if waits.read(nested).is_empty() {
            (earlier.into_iter()).for_each(|note| _ = waits.note(note, Age::New));
        }
    });
    is_pending.unwrap_or(true)
}

pub(crate) fn install(prober: &'static dyn Prober) {
    PROBER.get_or_init(|| prober);
}

pub(crate) fn prober() -> &'static dyn Prober {
    *PROBER.wait()
}
