//! Reaps children whose handles were dropped, with or without a runtime.
//!
//! Their pidfds are watched by a driver of their own. Its thread ends with the last of them.

use std::process::Child;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Wake, Waker};
use std::{io, mem, thread};

use filch_driver::Driver;

use super::{Pidfd, Watch};
use crate::sys::detached::{PerProcess, lock, wake_all};

static ORPHANS: PerProcess<Mutex<Orphans>> = PerProcess::new();

#[derive(Default)]
struct Orphans {
    reaper: Weak<Reaper>,
    /// Those for which there was no thread or descriptor. The next spawn tries again.
    unwatched: Vec<Child>,
}

/// Sees to it that `child`, which has not been reaped, leaves no zombie.
pub(crate) fn reap_later(child: Child) {
    let reaper = Pidfd::MAY_EXIST.then(Reaper::get).and_then(Result::ok);
    match Watch::new(&child, reaper.as_ref().map(|reaper| &reaper.0)) {
        Ok(watch) => {
            let _reaper = reaper.filter(|_| matches!(watch, Watch::Pidfd(_)));
            let unreaped = Unreaped {
                child,
                watch,
                _reaper,
            };
            Arc::new(Orphan(Mutex::new(Some(unreaped)))).wake();
        }
        Err(_) => lock(ORPHANS.get()).unwatched.push(child),
    }
}

pub(super) fn retry_unwatched() {
    let unwatched = mem::take(&mut lock(ORPHANS.get()).unwatched);
    for mut child in unwatched {
        if let Ok(None) = child.try_wait() {
            reap_later(child);
        }
    }
}

/// A dropped child. It is its own waker, and so is kept alive by its watch until it is reaped.
struct Orphan(Mutex<Option<Unreaped>>);

struct Unreaped {
    child: Child,
    watch: Watch,
    _reaper: Option<Arc<Reaper>>,
}

impl Wake for Orphan {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut orphan = lock(&self.0);
        while let Some(Unreaped { child, watch, .. }) = &mut *orphan {
            if !matches!(child.try_wait(), Ok(None)) {
                *orphan = None;
            } else if watch.poll(&waker).is_pending() {
                return;
            }
        }
    }
}

/// Keeps a thread turning the driver for as long as it lives.
struct Reaper(Driver);

impl Reaper {
    fn get() -> io::Result<Arc<Reaper>> {
        let mut orphans = lock(ORPHANS.get());
        if let Some(reaper) = orphans.reaper.upgrade() {
            return Ok(reaper);
        }
        let reaper = Arc::new(Reaper(Driver::new(1)));
        let (driver, is_wanted) = (reaper.0.clone(), Arc::downgrade(&reaper));
        let thread = thread::Builder::new().name("filch-reaper".into());
        thread.spawn(move || {
            let mut woken = Vec::new();
            while is_wanted.strong_count() > 0 {
                driver.turn(None, &mut woken);
                wake_all(woken.drain(..));
            }
            driver.shut_down(&mut woken);
        })?;
        orphans.reaper = Arc::downgrade(&reaper);
        Ok(reaper)
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}
