//! A thread that watches streams for readers that are not tasks, or are polled by another executor.
//!
//! Such a reader may be blocking the only thread that could turn its runtime's driver. The thread lasts for as long
//! as any file that has needed it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};

use filch_driver::Driver;

use crate::sys::detached::{PerProcess, lock, wake_all};

static SHARED: PerProcess<Mutex<Weak<Watcher>>> = PerProcess::new();

pub(super) struct Watcher {
    driver: Driver,
    /// Ordering: it is set before the interrupt, after which the thread looks at it.
    is_dropped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    /// In a forked child there is no thread to end.
    process: u32,
}

impl Watcher {
    pub(super) fn shared() -> io::Result<Arc<Self>> {
        let mut shared = lock(SHARED.get());
        if let Some(watcher) = shared.upgrade() {
            return Ok(watcher);
        }
        let (driver, is_dropped) = (Driver::new(1), Arc::new(AtomicBool::new(false)));
        let (turned, is_over) = (driver.clone(), is_dropped.clone());
        let thread = (thread::Builder::new().name("filch-watcher".into())).spawn(move || {
            let mut woken = Vec::new();
            while !is_over.load(SeqCst) {
                turned.turn(None, &mut woken);
                wake_all(woken.drain(..));
            }
        })?;
        let watcher = Arc::new(Self {
            driver,
            is_dropped,
            thread: Some(thread),
            process: std::process::id(),
        });
        *shared = Arc::downgrade(&watcher);
        Ok(watcher)
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.driver
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let thread = self.thread.take().expect("only this takes it");
        if self.process != std::process::id() {
            return std::mem::forget(thread);
        }
        self.is_dropped.store(true, SeqCst);
        self.driver.interrupt();
        // A waker that the thread wakes may drop the last file.
        if thread.thread().id() != thread::current().id() {
            drop(thread.join());
        }
    }
}
