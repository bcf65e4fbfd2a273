//! What can be watched on each platform, and how it is shown to mio.

pub use platform::Source;
pub(super) use platform::Watch;

use super::Ready;

impl Watch {
    /// Which of the closed states that events have reported still hold.
    ///
    /// Under epoll they can be untrue. Mio takes an error on a writable socket for the end of
    /// writing, be it only a refused datagram or a queued time stamp. And a FIFO's hang-up ends
    /// when the next writer opens it.
    #[cold]
    pub(super) fn still_closed(&self) -> Ready {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        {
            let mut asked = libc::pollfd {
                fd: self.0,
                events: libc::POLLRDHUP,
                revents: 0,
            };
            // SAFETY: the pointer is to one live `pollfd`. With no time-out the call does not wait.
            let answered = unsafe { libc::poll(&mut asked, 1, 0) } >= 0;
            if answered && asked.revents & libc::POLLHUP == 0 {
                return match asked.revents & libc::POLLRDHUP {
                    0 => Ready::EMPTY,
                    _ => Ready::READ_CLOSED,
                };
            }
        }
        Ready::CLOSED
    }
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, RawFd};

    use mio::{event, unix::SourceFd};

    /// Anything with a descriptor, which must stay the same while it is registered.
    pub trait Source: AsFd {}
    impl<T: AsFd> Source for T {}

    pub(crate) struct Watch(pub(super) RawFd);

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
    use std::mem::ManuallyDrop;
    use std::os::windows::io::{AsRawSocket, AsSocket, FromRawSocket, IntoRawSocket};

    use mio::{event, net::TcpStream};

    /// Any socket, which must stay the same while it is registered.
    pub trait Source: AsSocket {}
    impl<T: AsSocket> Source for T {}

    /// The socket, lent to mio, which watches only its own types. Nothing is read or written
    /// through it, so a `TcpStream` serves for every kind of socket.
    ///
    /// A duplicate would not do: Windows makes it inheritable whatever it is asked, so a child
    /// process would keep the connection open.
    pub(crate) struct Watch(ManuallyDrop<TcpStream>);

    impl Drop for Watch {
        fn drop(&mut self) {
            // SAFETY: the field is not used again. This frees mio's state, and closes nothing.
            let _ = unsafe { ManuallyDrop::take(&mut self.0) }.into_raw_socket();
        }
    }

    impl Watch {
        pub(crate) fn new(source: &impl Source) -> io::Result<Watch> {
            // SAFETY: a registration drops its watch before its source, so the socket stays open
            // for as long as mio has it, and the watch never closes it.
            let lent = unsafe { TcpStream::from_raw_socket(source.as_socket().as_raw_socket()) };
            Ok(Watch(ManuallyDrop::new(lent)))
        }

        pub(crate) fn with_mio<R>(&mut self, f: impl FnOnce(&mut dyn event::Source) -> R) -> R {
            f(&mut *self.0)
        }

        /// Mio asks for another event only when it sees an operation that would block.
        pub(crate) fn rearm(&self) {
            let _ = self
                .0
                .try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
    }
}
