//! Lending a descriptor to one thread's signal handler, which may run late or never.
//!
//! | The word | Meaning | Who changes it |
//! |---|---|---|
//! | `IDLE` | nothing is lent | the one asker |
//! | a thread and a descriptor | that thread is asked | its handler, or the asker as it gives up |
//! | `ANSWERING` | the handler is using the descriptor | that handler |

use std::os::fd::RawFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use filch_core::sync::AtomicU64;

/// No thread has the id 0.
const IDLE: u64 = 0;
const ANSWERING: u64 = 1;

#[derive(Default)]
pub(super) struct Request(AtomicU64);

impl Request {
    /// For one asker at a time. Calls `wait`, which says whether to wait on, until `thread` has answered.
    /// Afterwards no handler uses `pipe`.
    pub(super) fn ask(&self, thread: u32, pipe: RawFd, mut wait: impl FnMut() -> bool) {
        let asked = u64::from(thread) << 32 | u64::from(pipe.cast_unsigned());
        // Ordering: Release pairs with the Acquire in `answer`, which so comes after the pipe was made.
        self.0.store(asked, Release);
        // Ordering: Acquire pairs with the Release in `answer`, so the pipe is closed after its last use.
        while self.0.load(Acquire) != IDLE {
            // Ordering: none; if this succeeds, no handler has seen the pipe.
            if !wait() && (self.0.compare_exchange(asked, IDLE, Relaxed, Relaxed)).is_ok() {
                return;
            }
        }
    }

    /// Calls `write` if `thread` is asked, and says whether it was. It takes no lock.
    pub(super) fn answer(&self, thread: u32, write: impl FnOnce(RawFd)) -> bool {
        let claim = |word| (word >> 32 == u64::from(thread)).then_some(ANSWERING);
        // Ordering: see `ask`, for both.
        let Ok(asked) = self.0.fetch_update(Acquire, Relaxed, claim) else {
            return false;
        };
        write(asked as RawFd);
        self.0.store(IDLE, Release);
        true
    }
}

#[cfg(all(test, filch_loom))]
#[test]
fn loom_a_late_handler_never_writes_to_a_closed_pipe() {
    use std::sync::Arc;

    use loom::cell::Cell;
    struct Shared(Request, Cell<bool>);
    // SAFETY: loom fails the model if two threads race for the cell.
    unsafe impl Sync for Shared {}

    loom::model(|| {
        let shared = Arc::new(Shared(Request::default(), Cell::new(false)));
        let other = shared.clone();
        let handler = loom::thread::spawn(move || {
            let Shared(request, is_open) = &*other;
            request.answer(7, |pipe| assert!(pipe == 3 && is_open.get()));
        });
        let Shared(request, is_open) = &*shared;
        is_open.set(true);
        request.ask(7, 3, || {
            loom::thread::yield_now();
            false
        });
        is_open.set(false);
        handler.join().unwrap();
    });
}
