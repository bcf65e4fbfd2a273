//! Telling a stream from a file, and waiting for its input, on Unix.

use std::fs::File;
use std::io::{self, Seek};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::task::{Context, Poll};

use filch_core::current;
use filch_driver::{Direction, Interest, Registration};
use filch_scheduler::context;

use super::watcher::Watcher;
use crate::fs::descriptor::Descriptor;
use crate::runtime::driver::with_driver;
use crate::sys::inode::{Inode, Kind};
use crate::sys::short_cuts;
use crate::sys::try_later::is_ready;

/// Whether bytes that have been read from `file` cannot be put back by a seek.
///
/// That a seek succeeds proves nothing: it does so without effect on an eventfd and on many devices.
/// That it fails does, as on some files of `/proc` and `/sys` which claim to be regular.
pub(crate) fn is_stream(mut file: &File, inode: &Inode) -> bool {
    matches!(inode.kind, Kind::Pipe | Kind::Socket | Kind::Other) || file.stream_position().is_err()
}

/// A wait for input. Its registration is made afresh by each poll: a FIFO's end is not final, a file outlives its
/// runtime, and the next poll may come from another executor.
#[derive(Default)]
pub(super) struct Input {
    registration: Option<Registration<Arc<File>>>,
    watcher: Option<Arc<Watcher>>,
}

impl Input {
    /// Waits until a read would not. `was_put_off` says that the last one was told to try later.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        file: &Descriptor,
        was_put_off: bool,
    ) -> Poll<()> {
        let (file, kind) = (&file.std, file.inode.kind);
        self.registration = None;
        // The job waits instead if the clock is to wait too.
        if short_cuts::clock_is_paused() && !was_put_off
            || is_ready(file, Direction::Read)
            || !(was_put_off || waits_for_input(file, kind))
        {
            return Poll::Ready(());
        }
        // It also does if no driver can watch the file.
        let Ok(registration) = self.register(cx, file.clone()) else {
            return Poll::Ready(());
        };
        let poll = registration.poll_ready(cx, Direction::Read).map(drop);
        self.registration = poll.is_pending().then_some(registration);
        poll
    }

    /// A runtime's driver is turned by its workers. Only a task that needs one of those anyway may depend on it.
    fn register(
        &mut self,
        cx: &Context<'_>,
        file: Arc<File>,
    ) -> io::Result<Registration<Arc<File>>> {
        let is_on_worker = context::with_current(|runtime| runtime?.current_worker()).is_some();
        if is_on_worker && current::is_own_waker(cx.waker()) {
            return with_driver(|driver, _| driver.register(file, Interest::READABLE));
        }
        let watcher = self.watcher.insert(Watcher::shared()?);
        watcher.driver().register(file, Interest::READABLE)
    }
}

/// Whether a read lasts as long as the file is silent. It does not if the file is non-blocking, is
/// open only for writing, or is a terminal that is set to time out.
fn waits_for_input(file: &File, kind: Kind) -> bool {
    // SAFETY: the call takes no pointer.
    let flags = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) };
    let can_wait = flags & libc::O_NONBLOCK == 0 && flags & libc::O_ACCMODE != libc::O_WRONLY;
    // Asking for a terminal's settings is a call that Tokio does not make.
    can_wait
        && (matches!(kind, Kind::Pipe | Kind::Socket)
            || short_cuts::are_allowed() && !is_terminal_that_times_out(file))
}

fn is_terminal_that_times_out(file: &File) -> bool {
    let mut terminal = MaybeUninit::<libc::termios>::zeroed();
    // SAFETY: the pointer is to a live `termios`.
    let is_terminal = unsafe { libc::tcgetattr(file.as_raw_fd(), terminal.as_mut_ptr()) } == 0;
    // SAFETY: the structure holds only integers, and was zeroed.
    let terminal = unsafe { terminal.assume_init() };
    is_terminal && terminal.c_lflag & libc::ICANON == 0 && terminal.c_cc[libc::VMIN] == 0
}
