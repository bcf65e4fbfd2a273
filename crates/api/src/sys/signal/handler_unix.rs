//! Signal handlers, and the thread that wakes listeners on their behalf.
//!
//! A handler may take no lock, so it only counts the signal and writes to a socket. A thread reads
//! that socket, rather than a driver, because a listener outlives its runtime.
//!
//! That thread unblocks each signal that is listened for, so one is heard even if the process
//! inherited a mask that blocks it. A forked child starts a thread of its own.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::{process, ptr, thread};

use super::event::{Event, Listener};
use crate::sys::detached::{PerProcess, lock};

static HANDLERS: PerProcess<Mutex<Handlers>> = PerProcess::new();

#[derive(Default)]
struct Handlers {
    /// What the handlers write to. Never closed.
    bell: Option<RawFd>,
    events: BTreeMap<c_int, Arc<Event>>,
}

pub(crate) fn listen_for_ctrl_c() -> io::Result<Listener> {
    listen(libc::SIGINT)
}

/// Listens for `signal`, installing its handler if this is the first time.
pub(crate) fn listen(signal: c_int) -> io::Result<Listener> {
    let refusal = |kind, cause: &dyn std::fmt::Display| {
        io::Error::new(kind, format!("cannot listen for signal {signal}: {cause}"))
    };
    if signal_hook_registry::FORBIDDEN.contains(&signal) {
        let cause = "a process cannot go on after it, or cannot catch it";
        return Err(refusal(io::ErrorKind::Other, &cause));
    }
    #[cfg(feature = "sim")]
    if crate::runtime::context::is_simulated() {
        return super::simulated::listen(signal);
    }
    let mut handlers = lock(HANDLERS.get());
    if let Some(event) = handlers.events.get(&signal) {
        return Ok(event.listen());
    }
    handlers
        .install(signal)
        .map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput => {
                refusal(io::ErrorKind::Other, &"there is no such signal")
            }
            kind => refusal(kind, &error),
        })
}

impl Handlers {
    fn install(&mut self, signal: c_int) -> io::Result<Listener> {
        let bell = match self.bell {
            Some(bell) => bell,
            None => *self.bell.insert(start_thread()?),
        };
        let event = Arc::<Event>::default();
        // Before the handler, so that no signal is caught with nobody to hear of it.
        let listener = event.listen();
        let (raised, owner) = (event.clone(), process::id());
        let handler = move || {
            raised.raise();
            // In a forked child the socket is the parent's, or its number has been used again.
            if process::id() == owner {
                ring(bell);
            }
        };
        // SAFETY: an atomic addition, `getpid` and `write` are safe in a signal handler, and cannot
        // panic.
        unsafe { signal_hook_registry::register(signal, handler) }?;
        self.events.insert(signal, event);
        // Has the thread unblock the signal.
        ring(bell);
        Ok(listener)
    }
}

/// If the socket is full, the thread has yet to read it, and will then see what has changed.
fn ring(bell: RawFd) {
    // SAFETY: the buffer holds one byte and the descriptor is never closed.
    unsafe { libc::write(bell, [0u8].as_ptr().cast(), 1) };
}

/// Lets `signal` be delivered to this thread.
fn unblock(signal: c_int) {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initialises the set, and the old mask may be null.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, set.as_ptr(), ptr::null_mut());
    }
}

fn start_thread() -> io::Result<RawFd> {
    let (mut rung, bell) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    let thread = thread::Builder::new().name("filch-signals".into());
    thread.spawn(move || {
        let mut unblocked = 0;
        loop {
            match rung.read(&mut [0; 256]) {
                Ok(1..) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                broken => panic!("something closed the socket that carries signals: {broken:?}"),
            }
            let events = lock(HANDLERS.get()).events.clone();
            if events.len() > unblocked {
                events.keys().copied().for_each(unblock);
                unblocked = events.len();
            }
            events.values().for_each(|event| event.wake());
        }
    })?;
    Ok(bell.into_raw_fd())
}
