//! The halves of a [`UnixStream`], the addresses and credentials of Unix sockets, and pipes.
//!
//! The sockets themselves are in [`net`](super). Use a [`UnixStream`] where a TCP connection would
//! stay on one machine: the permissions of its file decide who may connect, and [`UCred`] says who
//! did. Use a [`pipe`] for bytes that go one way, as to a child process. A stream is split as [a
//! TCP stream is](super::tcp).

mod addr;
mod cred;
pub(super) mod datagram;
pub(super) mod listener;
mod peer;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;

pub use addr::SocketAddr;
pub use cred::{UCred, gid_t, pid_t, uid_t};
pub use socket::{Permissions, mode_t};

use super::UnixStream;

super::split::halves!(
    UnixStream,
    SocketAddr,
    "# let (mut near, mut far) = filch::net::UnixStream::pair()?;"
);
