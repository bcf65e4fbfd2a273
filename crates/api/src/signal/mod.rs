//! Waiting for signals: [`ctrl_c`] everywhere, any signal on Unix, and the console's events on
//! Windows.
//!
//! | To | Use |
//! |---|---|
//! | stop when the user presses Ctrl-C | [`ctrl_c`] |
//! | stop when a service manager asks, on Unix | `unix::signal` with `SignalKind::terminate` |
//! | act on every signal of a kind, as to reload settings | `unix::signal`, and `recv` in a loop |
//! | hear that the console closes or the system shuts down, on Windows | the functions of `windows` |
//!
//! On Unix, listening for a signal replaces its default action, such as ending the process, **for the
//! rest of the process's life**, even after the listener is dropped. On Windows, the default action is
//! back once no listener is left.
//!
//! Signals belong to the process, so a listener works on any runtime and outlives it, and also
//! works in a forked child. It needs no thread of its own: the runtime that polls it is told of the
//! signal through a descriptor, and outside a runtime the default one is. If the process has no
//! descriptor to spare, the listener checks for the signal at least every 32 ms instead.
//!
//! A signal that every thread blocks cannot be caught. So if a listener is made on a thread that
//! blocks its signal, filch keeps a thread named `filch-signals` that lets the signal in. On a
//! runtime of one thread it does not, and the signal stays pending until the program unblocks it.

#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

use std::future::poll_fn;
use std::io;

use crate::sys::signal::handler;

/// Waits for the next Ctrl-C.
///
/// Listening starts when the future is first polled. In a simulation, only a Ctrl-C that the test
/// sends to the host is heard.
///
/// # Errors
///
/// If the handler cannot be installed.
///
/// # Cancel safety
///
/// Dropping the future loses any Ctrl-C that comes before another is polled. So in a loop, pin one
/// future outside the loop.
///
/// # Examples
///
/// ```
/// use std::pin::pin;
/// use filch::time::{Duration, interval};
///
/// # #[cfg(unix)]
/// # filch::block_on(async {
/// let mut pressed = pin!(filch::signal::ctrl_c());
/// let mut ticks = interval(Duration::from_millis(1));
/// # let mut press = Some(format!("kill -INT {}", std::process::id()));
/// let mut batches = 0;
/// loop {
///     filch::select! {
///         // With `biased`, listening has begun before the first batch.
///         biased;
///         outcome = &mut pressed => break outcome?,
///         _ = ticks.tick() => batches += 1,
///     }
/// #   if let Some(command) = press.take() {
/// #       std::process::Command::new("sh").args(["-c", &command]).status()?;
/// #   }
/// }
/// assert!(batches >= 1);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn ctrl_c() -> io::Result<()> {
    let mut listener = handler::listen_for_ctrl_c()?;
    poll_fn(|cx| listener.poll(cx)).await;
    Ok(())
}
