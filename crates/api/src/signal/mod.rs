//! Waiting for signals: [`ctrl_c`] everywhere, any signal on Unix, and the console's events on
//! Windows.
//!
//! Listening for a signal replaces its default action, such as ending the process, **for the rest
//! of the process's life**, even after the listener is dropped.
//!
//! Signals belong to the process, so a listener works on any runtime and outlives it. On Unix, the
//! first one starts a thread named `filch-signals`, which sleeps until a signal comes. A signal that
//! is listened for is heard even if every other thread blocks it, and also in a forked child.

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
