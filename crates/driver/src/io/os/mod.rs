//! Watching descriptors, through mio.

#[cfg(target_os = "freebsd")]
mod completions;
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) mod descriptor_table;
#[cfg(windows)]
mod named_pipe;
mod poller;
mod registration;
mod source;
mod sources;
#[cfg(all(target_os = "linux", not(miri)))]
mod timerfd;

#[cfg(target_os = "freebsd")]
pub use completions::Completions;
#[cfg(windows)]
pub use named_pipe::{MioPipe, NamedPipe};
pub(crate) use poller::Poller;
pub use registration::Registration;
pub use source::Source;
pub use sources::IoCounts;
pub(crate) use sources::Sources;
