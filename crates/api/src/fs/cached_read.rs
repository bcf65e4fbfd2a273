//! Reads from the page cache on the calling thread, where the system can promise not to wait.

use std::fs::File;
use std::io;

use tokio::io::ReadBuf;

/// Reads up to `limit` bytes at the file's position, and returns how many.
///
/// It fails with `WouldBlock` if the first of them is not in memory, and in other ways on kernels
/// and file systems that cannot tell.
#[cfg(target_os = "linux")]
pub(super) fn read_cached(
    file: &File,
    buffer: &mut ReadBuf<'_>,
    limit: usize,
) -> io::Result<usize> {
    use std::os::fd::AsRawFd;

    use libc::c_long;

    /// As both halves of the offset, this means the file's own position.
    const CURRENT_POSITION: c_long = -1;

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
            CURRENT_POSITION,
            CURRENT_POSITION,
            libc::RWF_NOWAIT as c_long,
        )
    };
    let count = usize::try_from(returned).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the kernel has written `count` bytes at the start of the unfilled part.
    unsafe { buffer.assume_init(count) };
    buffer.advance(count);
    Ok(count)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read_cached(_: &File, _: &mut ReadBuf<'_>, _: usize) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}
