//! What can be watched on each platform, and how it is shown to mio.

pub use platform::Source;
pub(super) use platform::Watch;

use crate::io::Ready;

impl Watch {
    /// Which of the closed states that events have reported still hold.
    ///
    /// Under epoll they can be untrue. Mio takes an error on a writable socket for the end of
    /// writing, be it only a refused datagram or a queued time stamp. And a FIFO's hang-up ends
    /// when the next writer opens it. Miri has no `poll` to ask with, so there the events are believed.
    #[cold]
    pub(super) fn still_closed(&self) -> Ready {
        #[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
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
        #[inline]
        pub(crate) fn descriptor(&self) -> Option<u64> {
            self.0.try_into().ok()
        }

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

    use super::super::named_pipe::NamedPipe;

    /// A named pipe, or any socket, which must stay the same while it is registered.
    pub trait Source {
        #[doc(hidden)]
        fn watch(&self) -> Watch;
    }

    impl<T: AsSocket> Source for T {
        fn watch(&self) -> Watch {
            // SAFETY: a registration drops its watch before its source, so the socket stays open
            // for as long as mio has it, and the watch never closes it.
            let lent = unsafe { TcpStream::from_raw_socket(self.as_socket().as_raw_socket()) };
            Watch(Kind::Socket(ManuallyDrop::new(lent)))
        }
    }

    impl Source for NamedPipe {
        fn watch(&self) -> Watch {
            Watch(Kind::Pipe(NamedPipe(self.0.clone())))
        }
    }

    #[derive(Debug)]
    pub struct Watch(Kind);

    #[derive(Debug)]
    enum Kind {
        /// The socket, lent to mio, which watches only its own types. Nothing is read or written
        /// through it, so a `TcpStream` serves for every kind of socket.
        ///
        /// A duplicate would not do: Windows makes it inheritable whatever it is asked, so a child
        /// process would keep the connection open.
        Socket(ManuallyDrop<TcpStream>),
        Pipe(NamedPipe),
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            if let Kind::Socket(socket) = &mut self.0 {
                // SAFETY: the field is not used again. This frees mio's state, and closes nothing.
                let _ = unsafe { ManuallyDrop::take(socket) }.into_raw_socket();
            }
        }
    }

    impl Watch {
        pub(crate) fn new(source: &impl Source) -> io::Result<Watch> {
            Ok(source.watch())
        }

        pub(crate) fn descriptor(&self) -> Option<u64> {
            match &self.0 {
                Kind::Socket(socket) => Some(socket.as_raw_socket()),
                Kind::Pipe(_) => None,
            }
        }

        pub(crate) fn with_mio<R>(&mut self, f: impl FnOnce(&mut dyn event::Source) -> R) -> R {
            match &mut self.0 {
                Kind::Socket(socket) => f(&mut **socket),
                Kind::Pipe(pipe) => f(&mut *pipe.0.write()),
            }
        }

        /// Mio asks for a socket's next event only when it sees an operation that would block.
        pub(crate) fn rearm(&self) {
            if let Kind::Socket(socket) = &self.0 {
                let _ = socket.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
            }
        }
    }
}
