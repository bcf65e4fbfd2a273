//! What can be watched on each platform, and how it is shown to mio.

pub use platform::Source;
pub(super) use platform::Watch;

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, RawFd};

    use mio::{event, unix::SourceFd};

    /// Anything with a descriptor, which must stay the same while it is registered.
    pub trait Source: AsFd {}
    impl<T: AsFd> Source for T {}

    pub(crate) struct Watch(RawFd);

    impl Watch {
        pub(crate) fn new(source: &impl Source) -> io::Result<Watch> {
            Ok(Watch(source.as_fd().as_raw_fd()))
        }

        pub(crate) fn with_mio<R>(&mut self, f: impl FnOnce(&mut dyn event::Source) -> R) -> R {
            f(&mut SourceFd(&self.0))
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    use std::os::windows::io::AsSocket;

    use mio::{event, net::TcpStream};

    /// Any socket.
    pub trait Source: AsSocket {}
    impl<T: AsSocket> Source for T {}

    /// A second handle to the socket, since mio watches only what it owns. Nothing is read or
    /// written through it, so a `TcpStream` serves for every kind of socket.
    pub(crate) struct Watch(TcpStream);

    impl Watch {
        pub(crate) fn new(source: &impl Source) -> io::Result<Watch> {
            Ok(Watch(source.as_socket().try_clone_to_owned()?.into()))
        }

        pub(crate) fn with_mio<R>(&mut self, f: impl FnOnce(&mut dyn event::Source) -> R) -> R {
            f(&mut self.0)
        }

        /// Mio asks for another event only when it sees an operation that would block.
        pub(crate) fn rearm(&self) {
            let _ = self
                .0
                .try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
    }
}
