//! Reads from the page cache on the calling thread, where the system can promise not to wait.

use std::fs::File;
use std::io;
use std::task::{Context, Poll};

use crate::io::ReadBuf;

use crate::task::coop;

/// A cached read costs one more unit of budget for each so many bytes, which take a few microseconds
/// to copy. Otherwise a loop of large reads would keep its worker for tens of milliseconds.
const BYTES_PER_BUDGET_UNIT: usize = 16 << 10;

/// Reads up to `limit` bytes at `offset` or else the file's position, and returns how many.
///
/// It fails with `WouldBlock` if the first of them is not in memory, and in other ways on kernels
/// and file systems that cannot tell.
#[cfg(all(target_os = "linux", not(miri)))]
pub(super) fn read_cached(
    file: &File,
    buffer: &mut ReadBuf<'_>,
    limit: usize,
    offset: Option<u64>,
) -> io::Result<usize> {
    use std::os::fd::AsRawFd;

    use libc::c_long;

    // All ones means the file's own position. A 64-bit kernel ignores the high half.
    let offset = offset.unwrap_or(u64::MAX);

    // SAFETY: only the kernel writes here, and it makes no byte uninitialised.
    let unfilled = unsafe { buffer.unfilled_mut() };
    let vector = libc::iovec {
        iov_base: unfilled.as_mut_ptr().cast(),
        iov_len: unfilled.len().min(limit),
    };
    // Called by number, because older C libraries have no wrapper for it.
    // SAFETY: the descriptor is open, and the one vector describes memory that we borrow mutably.
    let returned = unsafe {
        libc::syscall(
            libc::SYS_preadv2,
            file.as_raw_fd() as c_long,
            &raw const vector,
            1 as c_long,
            offset as c_long,
            (offset >> 32) as c_long,
            libc::RWF_NOWAIT as c_long,
        )
    };
    let count = usize::try_from(returned).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the kernel has written `count` bytes at the start of the unfilled part.
    unsafe { buffer.assume_init(count) };
    buffer.advance(count);
    Ok(count)
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(super) fn read_cached(
    _: &File,
    _: &mut ReadBuf<'_>,
    _: usize,
    _: Option<u64>,
) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether a cached read of no bytes is the end of the file. Linux 5.9 and 5.10 can give one earlier.
#[cfg(all(target_os = "linux", not(miri)))]
pub(super) fn end_is_reliable() -> bool {
    static IS_RELIABLE: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        // SAFETY: all zeroes is a valid `utsname`, and the pointer is to a live one.
        let system = unsafe {
            let mut system = std::mem::zeroed();
            libc::uname(&mut system);
            system
        };
        let release = system.release.map(|character| character.to_ne_bytes()[0]);
        !release.starts_with(b"5.9.") && !release.starts_with(b"5.10.")
    });
    *IS_RELIABLE
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(super) fn end_is_reliable() -> bool {
    false
}

/// Charges for having copied so many `bytes`, as far as there is budget left.
pub(super) fn spend_budget(cx: &mut Context<'_>, bytes: usize) {
    for _ in (0..bytes / BYTES_PER_BUDGET_UNIT).take_while(|_| coop::has_budget_remaining()) {
        if let Poll::Ready(unit) = coop::poll_proceed(cx) {
            unit.made_progress();
        }
    }
}
