//! A poll whose waker reports each of its clones. A future clones its waker in order to wait, so the
//! stack at that moment is the chain of functions in which the task is suspended.

use std::sync::OnceLock;
use std::task::{Context, Poll};

use crate::cell::TaskPtr;
use crate::waits::{Age, Note};
use crate::{Id, TaskRef, waker};

static PROBER: OnceLock<&'static dyn Prober> = OnceLock::new();

/// Who is told of probed polls. It must not panic.
pub trait Prober: Sync {
    /// Must call `poll`, which polls `task`, exactly once.
    fn around_poll(&self, task: Id, poll: &mut dyn FnMut());

    /// The waker of `task` is being cloned, by the caller.
    fn cloned(&self, task: Id);
}

impl TaskRef {
    /// Wakes the task, and has its next poll probed. A process has one `prober`: the first.
    pub fn probe(&self, prober: &'static dyn Prober) {
        PROBER.get_or_init(|| prober);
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
    let nested = |notes: &[Note]| {
        Vec::from_iter(
            notes
                .iter()
                .copied()
                .filter(|note| note.is_nested && !note.lasts()),
        )
    };
    // SAFETY: the task is current (rule 7).
    let earlier = unsafe { task.with_waits(|mut waits| waits.read(nested)) };
    // SAFETY: as above.
    unsafe { task.clear_waits() };
    let mut result = None;
    prober().around_poll(header.meta.id, &mut || {
        // SAFETY: we hold the `Runnable` (rule 2), and the future has not finished.
        result.get_or_insert_with(|| unsafe {
            (header.vtable.poll)(task, &mut Context::from_waker(&waker))
        });
    });
    // An executor inside the task polls none of its futures for a wake that was not theirs. They wait on.
    // SAFETY: as above.
    unsafe {
        task.with_waits(|mut waits| {
            if waits.read(nested).is_empty() {
                earlier
                    .into_iter()
                    .for_each(|note| _ = waits.note(note, Age::New));
            }
        });
    }
    result.unwrap_or(Poll::Pending)
}

pub(crate) fn prober() -> &'static dyn Prober {
    *PROBER.wait()
}
