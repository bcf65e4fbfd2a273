//! The console's control handler, which Windows runs on a thread of its own for each event.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use super::event::{Event, Listener};
use crate::sys::detached::lock;

/// Every kind that has ever been listened for. The handler is installed unless this is empty.
static EVENTS: Mutex<BTreeMap<u32, Arc<Event>>> = Mutex::new(BTreeMap::new());

pub(crate) fn listen_for_ctrl_c() -> io::Result<Listener> {
    listen(CTRL_C_EVENT)
}

pub(crate) fn listen(kind: u32) -> io::Result<Listener> {
    #[cfg(feature = "sim")]
    if crate::runtime::context::is_simulated() {
        return super::simulated::listen(kind as i32);
    }
    let mut events = lock(&EVENTS);
    // SAFETY: the handler is a plain function that may run on any thread at any time.
    if events.is_empty() && unsafe { SetConsoleCtrlHandler(Some(on_control), 1) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(events.entry(kind).or_default().listen())
}

/// Returns whether the event was handled.
extern "system" fn on_control(kind: u32) -> i32 {
    let Some(event) = lock(&EVENTS).get(&kind).cloned() else {
        return 0;
    };
    let is_awaited = event.has_listeners();
    event.raise();
    event.wake();
    // With no listener, the next handler has its turn, and the last one ends the process.
    if matches!(kind, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return is_awaited.into();
    }
    // Windows ends the process as soon as this returns, and the listener needs time to clean up.
    if is_awaited {
        loop {
            thread::park();
        }
    }
    0
}
