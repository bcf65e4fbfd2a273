//! The streams that a spool writes to, and how to tell that one is full.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use filch_driver::Direction;

use crate::sys::try_later::{self, OsHandle};

/// A stream is written in pieces of this size, so that a slow reader can be told from none.
const PIECE: usize = 16 << 10;

#[derive(Clone)]
pub(crate) enum Sink {
    Stdout,
    Stderr,
    File(Arc<File>),
}

impl Sink {
    pub(super) fn thread_name(&self) -> &'static str {
        match self {
            Sink::Stdout => "filch-stdout",
            Sink::Stderr => "filch-stderr",
            Sink::File(_) => "filch-stream",
        }
    }

    /// Blocks until all is written, and calls `progress` on the way. A standard stream stays locked
    /// throughout, so that `println!` does not cut in.
    pub(super) fn write(&self, bytes: &[u8], at_once: bool, progress: impl Fn()) -> io::Result<()> {
        let pieces = bytes.chunks(if at_once { usize::MAX } else { PIECE });
        let pieces = pieces.inspect(|_| progress());
        match self {
            Sink::Stdout => write_pieces(io::stdout().lock(), pieces),
            Sink::Stderr => write_pieces(io::stderr().lock(), pieces),
            Sink::File(file) => write_pieces(&**file, pieces),
        }
    }

    /// Whether a standard stream has been sent to a file. On Windows this may block.
    pub(super) fn is_regular_file(&self) -> bool {
        match self {
            Sink::Stdout => is_regular_file(&io::stdout()),
            Sink::Stderr => is_regular_file(&io::stderr()),
            Sink::File(_) => false,
        }
    }

    /// Whether a write has to wait for the reader, given how long ours have been under way.
    pub(super) fn is_full(&self, busy_for: Option<Duration>) -> bool {
        match self {
            Sink::Stdout => is_full(&io::stdout(), busy_for),
            Sink::Stderr => is_full(&io::stderr(), busy_for),
            Sink::File(file) => is_full(&**file, busy_for),
        }
    }
}

fn write_pieces<'a>(
    mut sink: impl Write + OsHandle,
    mut pieces: impl Iterator<Item = &'a [u8]>,
) -> io::Result<()> {
    pieces.try_for_each(|piece| try_later::write_all(&mut sink, piece))?;
    try_later::persist(&mut sink, Direction::Write, Write::flush)
}

#[cfg(unix)]
fn is_regular_file(stream: &impl OsHandle) -> bool {
    use std::os::fd::{AsRawFd, FromRawFd};

    // Miri stops when it is asked for the metadata of a standard stream.
    if cfg!(miri) {
        return false;
    }
    // SAFETY: the descriptor is open, and is not closed through this.
    let file = unsafe { File::from_raw_fd(stream.as_fd().as_raw_fd()) };
    (std::mem::ManuallyDrop::new(file).metadata()).is_ok_and(|metadata| metadata.is_file())
}

#[cfg(unix)]
fn is_full(stream: &(impl OsHandle + io::IsTerminal), busy_for: Option<Duration>) -> bool {
    /// A terminal claims to be full for as long as anybody is writing to it, us included. This is
    /// far longer than a write takes to one that has room.
    const TERMINAL_DOUBT: Duration = Duration::from_millis(20);

    !try_later::is_ready(stream, Direction::Write)
        && (!stream.is_terminal() || busy_for >= Some(TERMINAL_DOUBT))
}

#[cfg(windows)]
pub(crate) fn is_regular_file(stream: &impl OsHandle) -> bool {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};

    // SAFETY: the handle is open.
    unsafe { GetFileType(stream.as_handle().as_raw_handle()) == FILE_TYPE_DISK }
}

/// Any question put to a Windows pipe waits behind a write that is stuck, so only time can tell.
#[cfg(windows)]
fn is_full(_: &impl OsHandle, busy_for: Option<Duration>) -> bool {
    busy_for >= Some(Duration::from_millis(100))
}
