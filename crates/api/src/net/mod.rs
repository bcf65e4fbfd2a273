//! TCP, UDP and Unix sockets.
//!
//! | To | Use |
//! |---|---|
//! | accept TCP connections | [`TcpListener`] |
//! | connect to a server, and exchange a stream of bytes | [`TcpStream`] |
//! | set an option, or choose the local address, before listening or connecting | [`TcpSocket`] |
//! | exchange separate messages that may be lost or reordered | [`UdpSocket`] |
//! | find the addresses of a name | [`lookup_host`] |
//! | talk to a process on this machine, on Unix | `UnixListener`, `UnixStream`, `UnixDatagram`, or `unix::pipe` |
//! | the same on Windows | `windows::named_pipe` |
//!
//! A server accepts in a loop, and gives each connection a task of its own:
//!
//! ```
//! use filch::io::{AsyncReadExt, AsyncWriteExt};
//! use filch::net::{TcpListener, TcpStream};
//!
//! # filch::block_on(async {
//! let listener = TcpListener::bind("127.0.0.1:0").await?;
//! let addr = listener.local_addr()?;
//! filch::spawn(async move {
//!     while let Ok((mut stream, _)) = listener.accept().await {
//!         filch::spawn(async move {
//!             let number = stream.read_u32().await?;
//!             stream.write_u64(u64::from(number) * 2).await
//!         });
//!     }
//! });
//!
//! // A client that says nothing does not hold up the next one.
//! let _silent = TcpStream::connect(addr).await?;
//! let mut client = TcpStream::connect(addr).await?;
//! client.write_u32(21).await?;
//! assert_eq!(client.read_u64().await?, 42);
//! # std::io::Result::Ok(()) }).unwrap();
//! ```
//!
//! # Three forms of an operation
//!
//! | Form | When the socket is not ready | Use it |
//! |---|---|---|
//! | `recv`, or `read` on a stream | waits | unless you have a reason not to |
//! | `try_recv`, `try_read` | fails with `WouldBlock` | after `readable`, to need no buffer while you wait |
//! | `poll_recv`, `poll_read` | returns `Pending`, and wakes the task later | in a future that you write by hand |
//!
//! An operation is cancelled by dropping its future, as a time-out or a `select!` does. Each async
//! method says under "Cancel safety" what that loses.
//!
//! # Sockets and their runtime
//!
//! A socket belongs to the runtime that was current when it was made, or else to the default
//! runtime. Making one starts the default runtime if it is needed, and panics if that cannot be
//! started. A socket can be used from any thread or runtime, but once its own has shut down, an
//! operation that would wait fails instead.
//!
//! Every operation that can wait takes a unit of the task's [budget](crate::task::coop), whether it
//! succeeds or fails, so a task that loops on a busy socket still lets others run. As in Tokio,
//! `ready`, `readable`, `writable` and the `try_` methods take none, except that the first three do
//! when they find a closed or failed socket.
//!
//! When the OS says to try later, an operation waits for the event that announces room or data. In
//! two cases no such event comes: a Unix listener's backlog is full, or the OS lacks buffers for a
//! write of up to 1 MiB. The operation then tries again after pauses that grow to 32 ms. If it
//! still fails after a second, it returns the OS's error, and later writes do so at once until one
//! succeeds.
//!
//! # Several tasks on one socket
//!
//! Any number of tasks may await the async methods that take `&self`. The `poll_` methods, and so
//! [`AsyncRead`](crate::io::AsyncRead) and [`AsyncWrite`](crate::io::AsyncWrite), remember only the
//! latest waker for reading and the latest for writing. So with those, let one task read and one
//! task write.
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
