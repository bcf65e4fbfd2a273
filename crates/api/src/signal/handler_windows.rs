//! The console's control handler, which Windows runs on a thread of its own.

use std::io;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};

use super::event::{Event, Listener};

static CTRL_C: LazyLock<Arc<Event>> = LazyLock::new(Arc::default);

pub(super) fn listen_for_ctrl_c() -> io::Result<Listener> {
    static INSTALLED: Mutex<bool> = Mutex::new(false);
    let listener = CTRL_C.listen();
    let mut installed = INSTALLED.lock();
    // SAFETY: the handler is a plain function that may run on any thread at any time.
    if !*installed && unsafe { SetConsoleCtrlHandler(Some(on_control), 1) } == 0 {
        return Err(io::Error::last_os_error());
    }
    *installed = true;
    Ok(listener)
}

/// Returns whether the event was handled.
extern "system" fn on_control(kind: u32) -> i32 {
    if kind == CTRL_C_EVENT {
        CTRL_C.raise();
        CTRL_C.wake();
    }
    i32::from(kind == CTRL_C_EVENT)
}
