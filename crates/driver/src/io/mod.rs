//! Readiness: which descriptors can be read or written without blocking.

#[cfg(feature = "sim")]
mod notifier;
#[cfg_attr(not(feature = "io"), path = "no_os.rs")]
mod os;
mod readiness;
mod ready;
mod sleeper;

#[cfg(feature = "sim")]
pub use notifier::Notifier;
#[cfg(all(target_os = "freebsd", feature = "io"))]
pub use os::Completions;
#[cfg(all(target_os = "linux", feature = "io", not(miri)))]
pub(crate) use os::descriptor_table;
#[cfg(feature = "io")]
pub use os::{IoCounts, Registration, Source};
#[cfg(all(windows, feature = "io"))]
pub use os::{MioPipe, NamedPipe};
pub(crate) use os::{Poller, Sources};
pub use readiness::{Direction, ReadyEvent, ReadyFuture};
pub use ready::{Interest, Ready, or_failure};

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
