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

/// Such as "10.0.0.2:5432 (local 10.0.0.1:40112)". The waiting task should be frozen, so
/// that it cannot close the socket.
pub(crate) fn describe(subject: u64) -> Option<String> {
    let number = (subject & HAS_DESCRIPTOR != 0).then_some((subject & !HAS_DESCRIPTOR) >> 1)?;
    Some(addresses(number).unwrap_or_else(|| format!("descriptor {number}")))
}

#[cfg(not(feature = "sockets"))]
fn addresses(_: u64) -> Option<String> {
    None
}

#[cfg(feature = "sockets")]
fn addresses(number: u64) -> Option<String> {
    #[cfg(unix)]
    use std::os::fd::BorrowedFd as Borrowed;
    #[cfg(windows)]
    use std::os::windows::io::BorrowedSocket as Borrowed;

    // SAFETY: it is only asked for its addresses. If another task has closed it, the calls fail, or
    // describe what has its number now.
    let borrowed = unsafe { Borrowed::borrow_raw(number as _) };
    let socket = SockRef::from(&borrowed);
    let local = text(&socket.local_addr().ok()?);
    Some(match socket.peer_addr() {
        Ok(peer) => format!("{} (local {local})", text(&peer)),
        Err(_) => format!("a socket at {local}"),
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
