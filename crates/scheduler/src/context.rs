//! What a thread knows about the runtime that it is in.
//!
//! None of it has a destructor, so it stays usable while other thread-locals are being destroyed.
//! Guards take everything out again before the thread ends.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use filch_core::Lent;

use crate::Scheduler;
use crate::runner::Post;

filch_core::thread_local! {
    /// The runtime that `spawn`, timers and sockets go to.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<Scheduler>>>> = ManuallyDrop::new(RefCell::new(None));
    /// How many [`Entered`] guards are alive.
    static DEPTH: Cell<usize> = Cell::new(0);
    /// Set while the thread is a runner, and not in `block_in_place`.
    static POST: Lent<Post> = Lent::none();
}

/// Calls `f` with the current runtime. `f` must run no user code, since that might enter another.
#[inline]
pub fn with_current<R>(f: impl FnOnce(Option<&Arc<Scheduler>>) -> R) -> R {
    CURRENT.with(|current| f(current.borrow().as_ref()))
}

/// Makes `scheduler` current until the guard is dropped.
pub fn enter(scheduler: Arc<Scheduler>) -> Entered {
    Entered {
        outer: CURRENT.with(|current| current.replace(Some(scheduler))),
        outer_depth: DEPTH.with(|depth| depth.replace(depth.get() + 1)),
        not_send: PhantomData,
    }
}

/// Makes the runtime before it current again when dropped.
#[must_use]
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Entered {
    outer: Option<Arc<Scheduler>>,
    outer_depth: usize,
    not_send: PhantomData<std::sync::MutexGuard<'static, ()>>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        let depth = DEPTH.with(Cell::get);
        if depth > self.outer_depth {
            DEPTH.with(|depth| depth.set(self.outer_depth));
            drop(CURRENT.with(|current| current.replace(self.outer.take())));
        }
        assert!(
            depth == self.outer_depth + 1 || std::thread::panicking(),
            "EnterGuard values must be dropped in the reverse order of their making"
        );
    }
}

/// Calls `f` with the post that this thread runs tasks from.
#[inline]
pub(crate) fn with_post<R>(f: impl FnOnce(Option<&Post>) -> R) -> R {
    POST.with(|post| post.with(f))
}

/// Runs `body` with this thread at `post`, or at none.
pub(crate) fn at_post<R>(post: Option<&Post>, body: impl FnOnce() -> R) -> R {
    POST.with(|lent| lent.during(post, body))
}
