//! Signal handlers, and the thread that wakes listeners on their behalf.
//!
//! A handler may take no lock, so it only counts the signal and writes to a socket. A thread reads
//! that socket, rather than a driver, because children must be reaped when no runtime is left.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::event::{Event, Listener};

static HANDLERS: Mutex<Handlers> = Mutex::new(Handlers {
    bell: None,
    events: BTreeMap::new(),
});

struct Handlers {
    /// What the handlers write to. Never closed.
    bell: Option<RawFd>,
    events: BTreeMap<c_int, Arc<Event>>,
}

pub(super) fn listen_for_ctrl_c() -> io::Result<Listener> {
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
    let mut handlers = HANDLERS.lock();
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
        let raised = event.clone();
        let handler = move || {
            raised.raise();
            // SAFETY: the buffer holds one byte and the descriptor is never closed. If the socket
            // is full, the thread has yet to read it and will see the count.
            unsafe { libc::write(bell, [0u8].as_ptr().cast(), 1) };
        };
        // SAFETY: an atomic addition and `write` are safe in a signal handler, and cannot panic.
        unsafe { signal_hook_registry::register(signal, handler) }?;
        self.events.insert(signal, event);
        Ok(listener)
    }
}

fn start_thread() -> io::Result<RawFd> {
    let (mut rung, bell) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    let thread = thread::Builder::new().name("filch-signals".into());
    thread.spawn(move || {
        loop {
            match rung.read(&mut [0; 256]) {
                Ok(1..) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                broken => panic!("something closed the socket that carries signals: {broken:?}"),
            }
            let events: Vec<_> = HANDLERS.lock().events.values().cloned().collect();
            events.iter().for_each(|event| event.wake());
        }
    })?;
    Ok(bell.into_raw_fd())
}
