//! From a task's note of a socket to the socket's addresses.

#[cfg(feature = "sockets")]
use socket2::{SockAddr, SockRef};

/// The rest of the subject is the OS's number for the source, and not an address.
const HAS_DESCRIPTOR: u64 = 1 << 63;

/// What tells a wait on `source` from any other.
#[inline]
pub fn subject<T>(descriptor: Option<u64>, source: &T, is_write: bool) -> u64 {
    let number = descriptor.map(|number| number << 1 | HAS_DESCRIPTOR);
    number.unwrap_or(std::ptr::from_ref(source).addr() as u64) | u64::from(is_write)
}

/// The addresses of a socket.
#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(
    not(feature = "sockets"),
    allow(dead_code, reason = "none is ever made")
)]
pub(crate) struct Endpoints {
    pub(crate) local: String,
    pub(crate) peer: Option<String>,
}

impl std::fmt::Display for Endpoints {
    /// Such as "10.0.0.2:5432 (local 10.0.0.1:40112)".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.peer {
            Some(peer) => write!(f, "{peer} (local {})", self.local),
            None => write!(f, "a socket at {}", self.local),
        }
    }
}

/// The OS's number for the source that `subject` stands for, if it has one.
pub(crate) fn descriptor(subject: u64) -> Option<u64> {
    (subject & HAS_DESCRIPTOR != 0).then_some((subject & !HAS_DESCRIPTOR) >> 1)
}

#[cfg(not(feature = "sockets"))]
pub(crate) fn of(_: u64) -> Option<Endpoints> {
    None
}

/// Those of the socket with this [`descriptor`]. Unless the task that waits for it is frozen, it may have been closed.
#[cfg(feature = "sockets")]
pub(crate) fn of(number: u64) -> Option<Endpoints> {
    #[cfg(unix)]
    use std::os::fd::BorrowedFd as Borrowed;
    #[cfg(windows)]
    use std::os::windows::io::BorrowedSocket as Borrowed;

    // SAFETY: it is only asked for its addresses. If another task has closed it, the calls fail, or
    // describe what has its number now.
    let borrowed = unsafe { Borrowed::borrow_raw(number as _) };
    let socket = SockRef::from(&borrowed);
    Some(Endpoints {
        local: text(&socket.local_addr().ok()?),
        peer: socket.peer_addr().ok().as_ref().map(text),
    })
}

#[cfg(feature = "sockets")]
fn text(address: &SockAddr) -> String {
    #[cfg(unix)]
    if let Some(path) = address.as_pathname() {
        return format!("{path:?}");
    }
    (address.as_socket()).map_or_else(
        || "an unnamed socket".to_owned(),
        |address| address.to_string(),
    )
}
