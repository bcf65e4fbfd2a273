//! What the two ends of a pipe have in common: checking, watching and handing back a descriptor.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use filch_driver::{Interest, Registration};

use crate::runtime::context::refuse_in_simulation;
use crate::runtime::driver::with_driver;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Reading,
    Writing,
}

impl End {
    /// Fails unless `file` is a pipe that can serve as this end.
    pub(super) fn check(self, file: &File) -> io::Result<()> {
        let cause = match (self, flags(file)? & libc::O_ACCMODE) {
            _ if !file.metadata()?.file_type().is_fifo() => "the file is not a pipe",
            (End::Reading, libc::O_WRONLY) => "the pipe is not open for reading",
            (End::Writing, libc::O_RDONLY) => "the pipe is not open for writing",
            _ => return Ok(()),
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }

    pub(super) fn watch(self, file: File) -> io::Result<Registration<File>> {
        refuse_in_simulation("a pipe")?;
        set_flags(&file, flags(&file)? | libc::O_NONBLOCK)?;
        let interest = match self {
            End::Reading => Interest::READABLE,
            End::Writing => Interest::WRITABLE,
        };
        with_driver(|driver, _| driver.register(file, interest))
    }
}

pub(super) fn into_blocking(fd: OwnedFd) -> io::Result<OwnedFd> {
    set_flags(&fd, flags(&fd)? & !libc::O_NONBLOCK)?;
    Ok(fd)
}

fn flags(fd: &impl AsRawFd) -> io::Result<libc::c_int> {
    // SAFETY: the call takes no pointer.
    match unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) } {
        -1 => Err(io::Error::last_os_error()),
        flags => Ok(flags),
    }
}

fn set_flags(fd: &impl AsRawFd, flags: libc::c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    match unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, flags) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
