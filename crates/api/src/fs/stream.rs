//! Reads a file that cannot seek and may stay silent for ever, such as a pipe or a terminal.
//!
//! A blocking read cannot be called off, and the file's mode is not ours to change, since other
//! processes may share it. So the driver waits for input, and only then does a job read it.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use filch_driver::{Direction, Interest, Registration};
use tokio::io::ReadBuf;

use super::job_outcome;
use crate::io::blocking_read::{MAX_STREAM_READ, deliver, read_once};
use crate::io::wait;
use crate::runtime::context::refuse_in_simulation;
use crate::runtime::driver::with_driver;
use crate::task::{JoinHandle, spawn_blocking};

#[derive(Default)]
pub(super) struct Stream {
    /// Made afresh for each wait: a FIFO's end is not final, and a file outlives its runtime.
    watch: Option<Registration<Arc<File>>>,
    job: Option<JoinHandle<io::Result<VecDeque<u8>>>>,
    /// Fetched by a job and not yet delivered.
    unread: VecDeque<u8>,
}

impl Stream {
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        file: &Arc<File>,
        buffer: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        wait::charged(cx, |cx| {
            refuse_in_simulation("reading a pipe or a terminal")?;
            let wanted = buffer.remaining().min(limit).min(MAX_STREAM_READ);
            if wanted > 0 && self.unread.is_empty() {
                if self.job.is_none() {
                    ready!(self.poll_input(cx, file))?;
                    let file = file.clone();
                    self.job = Some(spawn_blocking(move || read_once(file, wanted)));
                }
                ready!(self.poll_job(cx))?;
            }
            deliver(&mut self.unread, buffer);
            Poll::Ready(Ok(()))
        })
    }

    /// Waits until no read is running, and tells whether every byte read has been delivered.
    pub(super) fn poll_release(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let _abandoned = ready!(self.poll_job(cx));
        Poll::Ready(self.unread.is_empty())
    }

    fn poll_input(&mut self, cx: &mut Context<'_>, file: &Arc<File>) -> Poll<io::Result<()>> {
        loop {
            if let Some(watch) = &self.watch {
                // If its runtime has shut down, the current one takes over.
                let _ = ready!(watch.poll_ready(cx, Direction::Read));
                self.watch = None;
            }
            if !is_silent(file) || !waits_for_input(file) {
                return Poll::Ready(Ok(()));
            }
            let watch = with_driver(|driver, _| driver.register(file.clone(), Interest::READABLE));
            self.watch = Some(watch?);
        }
    }

    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(job) = &mut self.job {
            let joined = ready!(Pin::new(job).poll(cx));
            self.job = None;
            self.unread = job_outcome(joined)?;
        }
        Poll::Ready(Ok(()))
    }
}

/// Whether the file has no input, end or error to report.
fn is_silent(file: &File) -> bool {
    let mut request = libc::pollfd {
        fd: file.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the pointer is to one live `pollfd`.
    unsafe { libc::poll(&mut request, 1, 0) };
    request.revents == 0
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
