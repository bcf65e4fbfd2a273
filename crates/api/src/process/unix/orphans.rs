//! Reaps children whose handles were dropped, with or without a runtime, and with no thread.
//!
//! A pool's driver watches the pidfd of a child that is dropped there. Every other child is left to a
//! handler of `SIGCHLD`, and so are a pool's when it shuts down. If that signal is blocked, any runtime
//! watches the child, by its pidfd or else by looking after pauses.

use std::process::{self, Child};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Poll, Wake, Waker};
use std::{iter, ptr};

use filch_driver::Driver;
use filch_scheduler::context;

use super::pidfd::Pidfd;
use super::sigchld::has_exited;
use crate::sys::detached::{PerProcess, lock};
use crate::sys::signal::mask::is_blocked;
use crate::sys::signal::relay::Pauses;

static REAPER: PerProcess<Reaper> = PerProcess::new();

/// Sees to it that `child`, which has not been reaped, leaves no zombie.
pub(crate) fn reap_later(child: Child) {
    let runtime = context::with_current(|runtime| runtime.cloned());
    let can_hear = !is_blocked(libc::SIGCHLD);
    // Nobody may ever turn the driver of a runtime of one thread again.
    let runtime = runtime.filter(|runtime| !(can_hear && runtime.is_local()));
    let watch = runtime.and_then(|runtime| match Pidfd::new(&child, runtime.driver()) {
        Some(pidfd) => Some(Watch::Pidfd(pidfd)),
        None if can_hear => None,
        None => Some(Watch::Pauses(runtime.driver().clone(), Pauses::default())),
    });
    match watch {
        Some(watch) => Arc::new(Orphan(Mutex::new(Some((child, watch))))).wake(),
        None => REAPER.get().adopt(&child),
    }
}

/// A dropped child. It is its own waker, and so is kept alive by its watch until it is reaped.
struct Orphan(Mutex<Option<(Child, Watch)>>);

enum Watch {
    Pidfd(Pidfd),
    Pauses(Driver, Pauses),
}

impl Wake for Orphan {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut orphan = lock(&self.0);
        while let Some((child, watch)) = &mut *orphan
            && let Ok(None) = child.try_wait()
        {
            let outcome = match watch {
                Watch::Pidfd(pidfd) => pidfd.poll(&waker),
                Watch::Pauses(driver, pauses) => pauses.begin(driver, &waker),
            };
            match outcome {
                Poll::Pending => return,
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(_)) => {
                    REAPER.get().adopt(child);
                    break;
                }
            }
        }
        *orphan = None;
    }
}

/// The children that the handler reaps. A handler may take no lock, so their ids are in a list that
/// only grows.
///
/// Ordering: all is sequentially consistent, so a sweep sees every id that was stored before it was
/// asked for.
#[derive(Default)]
struct Reaper {
    first: Block,
    /// How many sweeps have been asked for and not finished. Whoever raises it from zero does them all.
    /// Two at once could wait for one id twice, and the second time it may be another child's.
    sweeps: AtomicUsize,
    handler: OnceLock<()>,
}

#[derive(Default)]
struct Block {
    /// Zero marks a free place.
    ids: [AtomicI32; 32],
    next: OnceLock<Box<Block>>,
}

impl Reaper {
    fn adopt(&'static self, child: &Child) {
        self.handler.get_or_init(|| {
            let owner = process::id();
            let handler = move || {
                // In a forked child, the ids are not those of its own children.
                if process::id() == owner {
                    self.sweep();
                }
            };
            // SAFETY: atomic operations, `getpid` and `waitpid` are safe in a signal handler, and
            // cannot panic.
            let _ = unsafe { signal_hook_registry::register(libc::SIGCHLD, handler) };
        });
        let id = child.id() as libc::pid_t;
        let claim = |place: &AtomicI32| {
            place.load(SeqCst) == 0 && place.compare_exchange(0, id, SeqCst, SeqCst).is_ok()
        };
        let mut block = &self.first;
        while !block.ids.iter().any(claim) {
            block = block.next.get_or_init(Box::default);
        }
        // Its signal may have come already. If none can come, this at least reaps the earlier children.
        if has_exited(child.id()) || is_blocked(libc::SIGCHLD) {
            self.sweep();
        }
    }

    /// Reaps those that have exited, and forgets those that somebody else has reaped.
    fn sweep(&self) {
        if self.sweeps.fetch_add(1, SeqCst) > 0 {
            return;
        }
        let mut asked = 1;
        while asked > 0 {
            let blocks = iter::successors(Some(&self.first), |it| it.next.get().map(|it| &**it));
            for place in blocks.flat_map(|block| &block.ids) {
                let id = place.load(SeqCst);
                // SAFETY: the pointer to the status may be null.
                if id != 0 && unsafe { libc::waitpid(id, ptr::null_mut(), libc::WNOHANG) } != 0 {
                    place.store(0, SeqCst);
                }
            }
            asked = self.sweeps.fetch_sub(asked, SeqCst) - asked;
        }
    }
}
