//! The halves of a [`UnixStream`], the addresses and credentials of Unix sockets, and pipes.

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

super::split::halves!(UnixStream, SocketAddr);
