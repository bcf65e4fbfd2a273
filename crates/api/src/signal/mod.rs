//! Waiting for signals: [`ctrl_c`] everywhere, any signal on Unix, and the console's events on
//! Windows.
//!
//! On Unix, listening for a signal replaces its default action, such as ending the process, **for the
//! rest of the process's life**, even after the listener is dropped. On Windows, the default action is
//! back once no listener is left.
//!
//! Signals belong to the process, so a listener works on any runtime and outlives it, and also works in
//! a forked child. It needs no thread: the runtime that polls it hears of the signal, or else the
//! default runtime. If the process has no descriptors to spare, it looks at least every 32 ms instead.
//!
//! A signal that every thread blocks cannot be caught. So if the thread that makes a listener blocks its
//! signal, the listener keeps a thread named `filch-signals` that does not. A runtime of one thread
//! starts no such thread, and the signal stays pending until the program unblocks it.

#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

use std::future::poll_fn;
use std::io;

use crate::sys::signal::handler;

/// Waits for the next Ctrl-C.
///
/// Listening starts when the future is first polled. Dropping it loses any Ctrl-C that comes before
/// another is polled, so in a loop, pin one future outside the loop.
///
/// # Errors
/// If the handler cannot be installed, or in a simulation.
///
/// ```no_run
/// filch::block_on(filch::signal::ctrl_c())?;
/// println!("shutting down");
/// # std::io::Result::Ok(())
/// ```
pub async fn ctrl_c() -> io::Result<()> {
    let mut listener = handler::listen_for_ctrl_c()?;
    poll_fn(|cx| listener.poll(cx)).await;
    Ok(())
}
