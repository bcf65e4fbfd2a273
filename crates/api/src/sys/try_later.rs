//! Blocking calls on a descriptor that somebody else may have made non-blocking.
//!
//! An inherited stream shares its mode with other processes, so the mode is not ours to change.

use std::io::{self, ErrorKind};
#[cfg(unix)]
pub(crate) use std::os::fd::AsFd as OsHandle;
#[cfg(windows)]
pub(crate) use std::os::windows::io::AsHandle as OsHandle;
use std::thread;

use filch_driver::Direction;

use super::backoff::Backoff;

/// Repeats `operation` until it is neither interrupted nor told to try later, and sleeps in between.
pub(crate) fn persist<S: OsHandle, T>(
    stream: &mut S,
    #[cfg_attr(not(unix), expect(unused_variables))] direction: Direction,
    mut operation: impl FnMut(&mut S) -> io::Result<T>,
) -> io::Result<T> {
    let mut backoff = None::<Backoff>;
    loop {
        match operation(stream) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                // A device may say that it is ready and not be, so each further refusal costs a pause.
                match &mut backoff {
                    Some(backoff) => thread::sleep(backoff.next_pause()),
                    None => backoff = Some(Backoff::default()),
                }
                #[cfg(unix)]
                poll(stream, direction, -1);
            }
            outcome => return outcome,
        }
    }
}

/// Like [`io::Write::write_all`], with each call made by [`persist`].
pub(crate) fn write_all<S: OsHandle + io::Write>(sink: &mut S, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match persist(sink, Direction::Write, |sink| sink.write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    Ok(())
}

/// Whether an operation would end at once: with bytes, at the end of the stream, or with an error.
#[cfg(unix)]
pub(crate) fn is_ready(stream: &impl OsHandle, direction: Direction) -> bool {
    poll(stream, direction, 0)
}

#[cfg(unix)]
fn poll(stream: &impl OsHandle, direction: Direction, milliseconds: libc::c_int) -> bool {
    // Miri has no `poll`. The operation is tried instead, which only ever happens on a thread that may block.
    if cfg!(miri) {
        return true;
    }
    let mut request = libc::pollfd {
        fd: std::os::fd::AsRawFd::as_raw_fd(&stream.as_fd()),
        events: match direction {
            Direction::Read => libc::POLLIN,
            Direction::Write => libc::POLLOUT,
        },
        revents: 0,
    };
    // SAFETY: the pointer is to one live `pollfd`.
    unsafe { libc::poll(&mut request, 1, milliseconds) };
    request.revents != 0
}
