//! filch as its users see it: one module for each behaviour.

mod channels_and_locks;
mod compile_fail;
mod drop_in;
mod entry_macros;
mod examples;
mod extension_traits;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod io_util;
mod net;
mod processes;
mod runtime;
mod seeing;
mod select;
mod signals;
mod sim;
#[cfg(unix)]
mod stdio;
mod support;
mod task_local;
mod timer_order;
mod timers;
#[cfg(windows)]
mod windows;
