//! Telling a stream from a file, and waiting for its input, on Unix.

use std::fs::File;
use std::io::{self, Seek};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use filch_driver::{Direction, Interest, Registration};

use crate::runtime::driver::with_driver;
use crate::sys::try_later::is_ready;

/// Whether bytes that have been read from `file` cannot be put back by a seek.
///
/// That a seek succeeds proves nothing: it does so without effect on an eventfd and on many devices.
/// That it fails does, as on some files of `/proc` and `/sys` which claim to be regular.
pub(crate) fn is_stream(mut file: &File) -> bool {
    let has_position = file.metadata().is_ok_and(|metadata| {
        let kind = metadata.file_type();
        kind.is_file() || kind.is_dir() || kind.is_block_device() || never_waits(&metadata)
    });
    !has_position || file.stream_position().is_err()
}

/// Whether it is Linux's `/dev/null`, `zero`, `full`, `random` or `urandom`, which are cheaper served
/// as files.
#[cfg(target_os = "linux")]
fn never_waits(metadata: &std::fs::Metadata) -> bool {
    let device = std::os::unix::fs::MetadataExt::rdev(metadata);
    metadata.file_type().is_char_device()
        && matches!(
            (libc::major(device), libc::minor(device)),
            (1, 3 | 5 | 7..=9)
        )
}

#[cfg(not(target_os = "linux"))]
fn never_waits(_: &std::fs::Metadata) -> bool {
    false
}

/// A wait for input. Its registration is made afresh each time: a FIFO's end is not final, and a file
/// outlives its runtime.
#[derive(Default)]
pub(super) struct Input(Option<Registration<Arc<File>>>);

impl Input {
    /// Waits until a read would not. `was_put_off` says that the last one was told to try later.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        file: &Arc<File>,
        was_put_off: bool,
    ) -> Poll<io::Result<()>> {
        loop {
            if let Some(watch) = &self.0 {
                // If its runtime has shut down, the current one takes over.
                let _ = ready!(watch.poll_ready(cx, Direction::Read));
                self.0 = None;
            }
            if is_ready(file, Direction::Read) || !(was_put_off || waits_for_input(file)) {
                return Poll::Ready(Ok(()));
            }
            let watch = with_driver(|driver, _| driver.register(file.clone(), Interest::READABLE));
            self.0 = Some(watch?);
        }
    }
}

/// Whether a read lasts as long as the file is silent. It does not if the file is non-blocking, is
/// open only for writing, or is a terminal that is set to time out.
fn waits_for_input(file: &File) -> bool {
    // SAFETY: the call takes no pointer.
    let flags = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) };
    let mut terminal = MaybeUninit::<libc::termios>::zeroed();
    // SAFETY: the pointer is to a live `termios`.
    let is_terminal = unsafe { libc::tcgetattr(file.as_raw_fd(), terminal.as_mut_ptr()) } == 0;
    // SAFETY: the structure holds only integers, and was zeroed.
    let terminal = unsafe { terminal.assume_init() };
    let times_out =
        is_terminal && terminal.c_lflag & libc::ICANON == 0 && terminal.c_cc[libc::VMIN] == 0;
    flags & libc::O_NONBLOCK == 0 && flags & libc::O_ACCMODE != libc::O_WRONLY && !times_out
}
