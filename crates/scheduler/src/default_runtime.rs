//! The one runtime of a process for threads that have none.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, OnceLock};

use crate::Runtime;

/// Null at first and in a forked child, which has none of the parent's threads. No value is ever freed.
///
/// Ordering: the exchange that publishes a value pairs with every load of it.
static DEFAULT: AtomicPtr<OnceLock<Arc<Runtime>>> = AtomicPtr::new(ptr::null_mut());

/// The default runtime, which `start` makes on a process's first call. It is never shut down.
pub fn default_runtime(start: impl FnOnce() -> Arc<Runtime>) -> &'static Arc<Runtime> {
    // SAFETY: a published pointer is never freed or written through.
    let cell = unsafe { DEFAULT.load(Acquire).as_ref() }.unwrap_or_else(publish_cell);
    cell.get_or_init(|| {
        let runtime = start();
        runtime.detach_threads();
        runtime
    })
}

#[cold]
fn publish_cell() -> &'static OnceLock<Arc<Runtime>> {
    #[cfg(unix)]
    {
        extern "C" fn forget_in_child() {
            // Ordering: none; the child has one thread.
            DEFAULT.store(ptr::null_mut(), std::sync::atomic::Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic. Having it twice does no harm.
        unsafe { libc::pthread_atfork(None, None, Some(forget_in_child)) };
    }
    let fresh = Box::into_raw(Box::default());
    // SAFETY: a cell that lost the race has been seen by no other thread, and a published one is never freed.
    unsafe {
        match DEFAULT.compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire) {
            Ok(_) => &*fresh,
            Err(published) => {
                drop(Box::from_raw(fresh));
                &*published
            }
        }
    }
}
