//! TCP, UDP and Unix sockets.
//!
//! A socket belongs to the runtime that was current when it was made, or else to the default
//! runtime. It can be used from anywhere, but can no longer wait once that runtime has shut down.
//!
//! Every operation that can wait charges the task's budget, whether it succeeds or fails, so a task
//! that loops on a busy socket still lets others run. As in Tokio, `ready`, `readable`, `writable`
//! and the `try_` methods are free. The first three do charge when they find a closed or failed
//! socket.
//!
//! When the OS says to try later, an operation waits. If no event will say when (a Unix listener's
//! backlog is full, or the OS lacks buffers for a write of up to 1 MiB), it tries again after pauses
//! that grow to 32 ms. After a second of those it gives the OS's error, and so do later writes until
//! one succeeds.
//!
//! # Several tasks on one socket
//!
//! Any number of tasks may await the async methods that take `&self`. The `poll_` methods, and so
//! [`AsyncRead`](crate::io::AsyncRead) and [`AsyncWrite`](crate::io::AsyncWrite), remember one
//! waker for reading and one for writing: the latest.
//!
//! # futures-io
//!
//! With the `futures-io` feature, the streams and their halves implement that crate's traits too.
//! The methods that both families of extension traits have (`read`, `write_all` and so on) then
//! exist as inherent methods, which behave as ours do, so that a call is never ambiguous. To
//! get the other family's, name its trait: `futures::AsyncReadExt::take(stream, 5)`.
//!
//! Such a call does not use the trait, so a file that calls nothing else from `AsyncReadExt` or
//! `AsyncWriteExt` gets a warning that the import is unused. Any crate in the build can switch the
//! feature on, so mark the import `#[allow(unused_imports)]` rather than remove it. The same goes
//! for [`File`](crate::fs::File), and there for `AsyncSeekExt` too.
//!
//! One name goes the other way. Where `futures::AsyncReadExt` is imported, `stream.split()` is
//! that trait's, which consumes the stream; write `TcpStream::split(&mut stream)` for ours.

mod addr;
mod backoff;
mod evented;
mod options;
mod socket;
mod split;
pub mod tcp;
mod traits;
mod udp;
#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

pub use addr::{ToSocketAddrs, lookup_host};
pub use tcp::{listener::TcpListener, socket::TcpSocket, stream::TcpStream};
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{
    datagram::UnixDatagram, listener::UnixListener, socket::UnixSocket, stream::UnixStream,
};
