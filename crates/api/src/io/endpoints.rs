//! From a task's note of a socket to the socket's addresses.

use filch_driver::Direction;
use socket2::{SockAddr, SockRef};

/// The rest of the subject is the OS's number for the source, and not an address.
const HAS_DESCRIPTOR: u64 = 1 << 63;

/// What tells a wait on `source` from any other.
#[inline]
pub(super) fn subject<T>(descriptor: Option<u64>, source: &T, direction: Direction) -> u64 {
    let number = descriptor.map(|number| number << 1 | HAS_DESCRIPTOR);
    number.unwrap_or(std::ptr::from_ref(source).addr() as u64) | direction as u64
}

/// Such as "10.0.0.2:5432 (local 10.0.0.1:40112)". The waiting task should be frozen, so
/// that it cannot close the socket.
pub(crate) fn describe(subject: u64) -> Option<String> {
    let number = (subject & HAS_DESCRIPTOR != 0).then_some((subject & !HAS_DESCRIPTOR) >> 1)?;
    // SAFETY: it is only asked for its addresses. If another task has closed it, the calls fail, or
    // describe what has its number now.
    let borrowed = unsafe {
        cfg_select! {
            unix => std::os::fd::BorrowedFd::borrow_raw(number as _),
            _ => std::os::windows::io::BorrowedSocket::borrow_raw(number as _),
        }
    };
    let socket = SockRef::from(&borrowed);
    Some(match (socket.local_addr(), socket.peer_addr()) {
        (Ok(local), Ok(peer)) => format!("{} (local {})", text(&peer), text(&local)),
        (Ok(local), Err(_)) => format!("a socket at {}", text(&local)),
        (Err(_), _) => format!("descriptor {number}"),
    })
}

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
