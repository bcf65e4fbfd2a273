//! Reads a file that has no position and may stay silent for ever, such as a pipe or a terminal.
//!
//! A blocking read cannot be called off, and the file's mode is not ours to change, since other
//! processes may share it. So on Unix the driver waits for input, and only then does a job read it.

#[cfg_attr(unix, path = "stream/unix.rs")]
#[cfg_attr(windows, path = "stream/windows.rs")]
mod sys;
#[cfg(unix)]
mod watcher;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{mem, thread};

use crate::io::ReadBuf;

use self::sys::Input;
pub(super) use self::sys::is_stream;
use super::descriptor::Descriptor;
use super::job_outcome;
use crate::runtime::context::refuse_in_simulation;
use crate::sys::backoff::LONGEST_PAUSE;
use crate::sys::blocking_read::Fetched;
use crate::sys::wait;
use crate::task::{JoinHandle, spawn_blocking};

#[derive(Default)]
pub(super) struct Stream {
    input: Input,
    job: Option<JoinHandle<io::Result<Fetched>>>,
    /// The latest job was told to try later.
    was_put_off: bool,
    /// Fetched by a job and not yet delivered.
    unread: Fetched,
}

impl Stream {
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        file: &Descriptor,
        buffer: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        refuse_in_simulation("reading a pipe or a terminal")?;
        let wanted = buffer.remaining().min(limit);
        if wanted > 0 && self.unread.is_empty() {
            ready!(self.poll_fetch(cx, file, wanted))?;
        }
        self.unread.deliver(buffer);
        Poll::Ready(Ok(()))
    }

    /// Waits until no read is running, and tells whether every byte read has been delivered.
    pub(super) fn poll_release(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let _abandoned = ready!(self.poll_job(cx));
        Poll::Ready(self.unread.is_empty())
    }

    /// Seeks, which only some devices can. No read may be running.
    pub(super) fn seek(&mut self, mut file: &File, target: SeekFrom) -> io::Result<u64> {
        let position = file.seek(target)?;
        // Bytes that a dropped read has fetched belong to the position that has just been left.
        if !matches!(target, SeekFrom::Current(_)) {
            self.unread.clear();
        }
        Ok(position)
    }

    fn poll_fetch(
        &mut self,
        cx: &mut Context<'_>,
        file: &Descriptor,
        wanted: usize,
    ) -> Poll<io::Result<()>> {
        loop {
            if self.job.is_none() {
                ready!(self.input.poll(cx, file, self.was_put_off));
                let (file, is_retry) = (file.std.clone(), self.was_put_off);
                let memory = mem::take(&mut self.unread);
                let job = move || memory.fill(wanted, |bytes| read(&file, bytes, is_retry));
                self.job = Some(spawn_blocking(job));
            }
            let outcome = ready!(self.poll_job(cx));
            self.was_put_off = wait::would_block(&outcome) && !file.reports_would_block;
            if !self.was_put_off {
                return Poll::Ready(outcome);
            }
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

fn read(mut file: &File, bytes: &mut [u8], is_retry: bool) -> io::Result<usize> {
    loop {
        match file.read(bytes) {
            Ok(count) => return Ok(count),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                // The device said that it had input. One that always does must not make us spin.
                if is_retry && error.kind() == ErrorKind::WouldBlock {
                    thread::sleep(LONGEST_PAUSE);
                }
                return Err(error);
            }
        }
    }
}
