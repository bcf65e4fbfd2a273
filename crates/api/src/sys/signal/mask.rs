//! Signals that threads block, as they all do if the process inherited such a mask.

use std::ffi::c_int;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::{io, mem, process, ptr};

/// Whether this thread blocks `signal`.
pub(crate) fn is_blocked(signal: c_int) -> bool {
    // SAFETY: all zeroes is a valid set, and with a null new mask the call only reads.
    unsafe {
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::sigismember(&mask, signal) == 1
    }
}

/// A thread that does not block a signal, so that its handler can run. It ends when this is dropped.
#[derive(Debug)]
pub(super) struct Recipient {
    /// Dropping the sender ends the thread.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
    /// The process that started it.
    process: u32,
}

impl Recipient {
    pub(super) fn start(signal: c_int) -> io::Result<Recipient> {
        let (wanted, is_wanted) = mpsc::channel();
        let thread = thread::Builder::new().name("filch-signals".into());
        let thread = thread.spawn(move || {
            // SAFETY: all zeroes is a valid set, and the old mask may be null.
            unsafe {
                let mut set = mem::zeroed();
                libc::sigemptyset(&mut set);
                libc::sigaddset(&mut set, signal);
                libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
            }
            let _ = is_wanted.recv();
        })?;
        Ok(Recipient {
            thread: Some((wanted, thread)),
            process: process::id(),
        })
    }
}

impl Drop for Recipient {
    fn drop(&mut self) {
        match self.thread.take() {
            Some((wanted, thread)) if self.process == process::id() => {
                drop(wanted);
                let _ = thread.join();
            }
            // A forked child does not have the thread.
            inherited => mem::forget(inherited),
        }
    }
}

// Nothing can be done with it but to drop it.
impl std::panic::UnwindSafe for Recipient {}
impl std::panic::RefUnwindSafe for Recipient {}
