//! Streams of the events that a Windows console sends to its processes.
//!
//! Every stream of a kind hears of every event, but those that come between two receives count as
//! one. Ctrl-C and Ctrl-Break do not end the process while they have a listener.
//!
//! The other three events cannot be refused. While one has a listener, the process lives on after it
//! until it exits or Windows loses patience, which is after about five seconds.
//!
//! ```no_run
//! let mut breaks = filch::signal::windows::ctrl_break()?;
//! filch::block_on(breaks.recv());
//! # std::io::Result::Ok(())
//! ```

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use windows_sys::Win32::System::Console;

use crate::sys::signal::event::Listener;
use crate::sys::signal::handler;

macro_rules! streams {
    ($($function:ident -> $stream:ident = $kind:ident: $meaning:literal,)*) => {$(
        #[doc = concat!("Listens from this call on for ", $meaning, ".")]
        ///
        /// # Errors
        /// If the handler cannot be installed.
        pub fn $function() -> io::Result<$stream> {
            handler::listen(Console::$kind).map($stream)
        }

        #[doc = concat!("The `", stringify!($kind), "`s, from [`", stringify!($function), "`].")]
        #[derive(Debug)]
        #[must_use = "streams do nothing unless polled"]
        pub struct $stream(Listener);

        impl $stream {
            /// Waits for an event that has not been received yet. The result is never `None`.
            ///
            /// # Cancel safety
            ///
            /// Dropping the future loses no event.
            pub async fn recv(&mut self) -> Option<()> {
                poll_fn(|cx| self.poll_recv(cx)).await
            }

            /// Polls for an event. Only the latest caller is woken.
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
                self.0.poll(cx).map(Some)
            }
        }
    )*};
}

streams! {
    ctrl_c -> CtrlC = CTRL_C_EVENT: "Ctrl-C",
    ctrl_break -> CtrlBreak = CTRL_BREAK_EVENT: "Ctrl-Break",
    ctrl_close -> CtrlClose = CTRL_CLOSE_EVENT: "the closing of the console",
    ctrl_logoff -> CtrlLogoff = CTRL_LOGOFF_EVENT: "a user logging off, which only services hear of",
    ctrl_shutdown -> CtrlShutdown = CTRL_SHUTDOWN_EVENT: "a shutdown, which only services hear of",
}
