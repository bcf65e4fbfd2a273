//! The halves of a [`UnixStream`], and the addresses and credentials of Unix sockets.

mod addr;
mod cred;
pub(super) mod datagram;
pub(super) mod listener;
pub(super) mod stream;

pub use addr::SocketAddr;
pub use cred::{UCred, gid_t, pid_t, uid_t};

use super::UnixStream;

super::split::halves!(UnixStream, SocketAddr, addr::from_os);
