//! Hearing of signals, for `signal` and for `process`.

pub(crate) mod event;
#[cfg_attr(unix, path = "handler_unix.rs")]
#[cfg_attr(windows, path = "handler_windows.rs")]
pub(crate) mod handler;
#[cfg(unix)]
pub(crate) mod mask;
#[cfg(unix)]
pub(crate) mod relay;
#[cfg(feature = "sim")]
pub(crate) mod simulated;
