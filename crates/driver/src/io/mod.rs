//! Readiness: which descriptors can be read or written without blocking.

#[cfg(target_os = "linux")]
mod descriptor_table;
#[cfg(windows)]
mod named_pipe;
mod poller;
mod readiness;
mod ready;
mod registration;
mod source;
mod sources;
#[cfg(target_os = "linux")]
mod timerfd;

#[cfg(windows)]
pub use named_pipe::{MioPipe, NamedPipe};
pub(crate) use poller::Poller;
pub use readiness::{Direction, ReadyEvent, ReadyFuture};
pub use ready::{Interest, Ready};
#[cfg(feature = "sim")]
pub(crate) use registration::Notifier;
pub use registration::Registration;
pub use source::Source;
pub(crate) use sources::Sources;

/// What every operation on a source reports once its driver has shut down.
pub fn shut_down_error() -> std::io::Error {
    std::io::Error::other(ShutDown)
}

/// Whether `error` says that a source's driver has shut down.
pub fn is_shut_down_error(error: &std::io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<ShutDown>())
}

#[derive(Debug)]
struct ShutDown;

impl std::fmt::Display for ShutDown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the runtime that this resource belongs to has shut down")
    }
}

impl std::error::Error for ShutDown {}
