//! Keeps the operations on one file in order, and its position right, whichever futures are dropped.
//!
//! A job cannot be called off, so it is stored here rather than in a future. Every operation first
//! *settles* the file: it waits for the accepted writes and for the job, and moves the system's
//! position back over bytes that a dropped read fetched and nobody received.
//!
//! A stream, such as a pipe or a terminal, has no position. Its reads bypass all this, since one of
//! them may be waiting for the answer to a later write.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, IoSlice, IsTerminal, Read, Seek, SeekFrom};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use filch_driver::Direction;
use filch_sync::oneshot;

use super::descriptor::Descriptor;
use super::job_outcome;
use super::stream::Stream;
use super::transfer::Transfer;
use crate::io::ReadBuf;
use crate::sys::blocking_read::Fetched;
use crate::sys::inode::Kind;
use crate::sys::loss::{LossLog, Losses};
use crate::sys::short_cuts::{self, GiveWay};
use crate::sys::spool::{self, Target};
use crate::sys::try_later::persist;
use crate::sys::write_behind::WriteBehind;
use crate::task::{JoinHandle, spawn_blocking};

pub(super) struct FileState {
    file: Arc<Descriptor>,
    writer: WriteBehind,
    job: Option<Job>,
    /// Positional transfers whose futures were dropped, and which are being waited for.
    abandoned: Vec<Transfer>,
    /// A seek that has been asked for, and is the next thing to do.
    wanted_seek: Option<SeekFrom>,
    /// Where the latest seek led.
    sought: u64,
    /// Read and not yet delivered: the system's position is this far ahead of the user's.
    unread: Fetched,
    /// Present if the file is a stream.
    stream: Option<Stream>,
    give_way: GiveWay,
}

enum Job {
    Read(JoinHandle<io::Result<Fetched>>),
    /// A direct read at what was the position, which it does not move.
    ReadAt(u64, Transfer),
    Seek(SeekFrom, JoinHandle<io::Result<u64>>),
    Other(JoinHandle<()>),
    /// It follows the accepted writes in their job, which closes this when it is over.
    Sequel(oneshot::Receiver<()>),
}

impl FileState {
    pub(super) fn new(file: Descriptor) -> Self {
        Self::with_losses(file, Losses::default())
    }

    /// The state for `file`, which is a duplicate of this one's. They share their order of writes and their losses.
    pub(super) fn duplicate(&mut self, file: File) -> Self {
        Self::with_losses(self.file.duplicate(file), self.losses().clone())
    }

    pub(super) fn descriptor(&self) -> &Arc<Descriptor> {
        &self.file
    }

    fn with_losses(file: Descriptor, losses: Losses) -> Self {
        let std = file.std.clone();
        let target = Target::file(std, &file.inode, file.flags, file.is_stream, losses.log());
        Self {
            stream: file.is_stream.then(Stream::default),
            file: Arc::new(file),
            writer: WriteBehind::to_file(target, losses),
            job: None,
            abandoned: Vec::new(),
            wanted_seek: None,
            sought: 0,
            unread: Fetched::default(),
            give_way: GiveWay::default(),
        }
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        if let Some(stream) = &mut self.stream {
            // A device may take a write for the command that says what to read.
            let is_device = cfg!(unix) && self.file.inode.kind == Kind::Other;
            if is_device && !self.writer.is_idle() && !self.file.std.is_terminal() {
                ready!(self.writer.poll_finish(cx));
            }
            return stream.poll_read(cx, &self.file, buffer, limit);
        }
        let wanted = buffer.remaining().min(limit);
        let is_reading = matches!(self.job, Some(Job::Read(_) | Job::ReadAt(..)));
        if self.wanted_seek.is_some() || !is_reading {
            ready!(self.poll_idle(cx));
            if wanted == 0 || !self.unread.is_empty() {
                self.unread.deliver(buffer);
                return Poll::Ready(Ok(()));
            }
            if self.file.may_read_on_the_spot() {
                ready!(self.give_way.poll(cx));
                let filled = buffer.filled().len();
                if (self.file.cached).read(&self.file.std, buffer, wanted, None) {
                    return Poll::Ready(Ok(()));
                }
                // A short read would be taken for the end of the file, so the cached part waits for the rest.
                self.unread.extend(&buffer.filled()[filled..]);
                buffer.set_filled(filled);
            }
            self.start_read(wanted - self.unread.len())?;
        }
        while let Some(Job::ReadAt(position, transfer)) = &mut self.job {
            let (position, moved) = (*position, ready!(transfer.poll(cx)));
            self.job = None;
            // Another handle may share the position.
            if (&*self.file.std).stream_position()? != position {
                self.start_read(wanted)?;
                continue;
            }
            let moved = moved?;
            // The buffer may be smaller than that of the dropped call which started the read.
            let bytes = &moved.bytes()[..moved.bytes().len().min(wanted)];
            (&*self.file.std).seek_relative(bytes.len() as i64)?;
            buffer.put_slice(bytes);
            return Poll::Ready(Ok(()));
        }
        let outcome = ready!(self.poll_job(cx));
        // After some bytes, an error is left for the next read to meet, as the system does.
        if self.unread.is_empty() {
            outcome?;
        }
        self.unread.deliver(buffer);
        Poll::Ready(Ok(()))
    }

    fn start_read(&mut self, wanted: usize) -> io::Result<()> {
        let job = if self.file.is_direct() {
            let position = (&*self.file.std).stream_position()?;
            Job::ReadAt(position, Transfer::read(&self.file, position, wanted))
        } else {
            let memory = match self.unread.is_empty() {
                true => mem::take(&mut self.unread),
                false => Fetched::default(),
            };
            Job::Read(spawn_blocking(self.file.job(move |mut file| {
                let read =
                    |bytes: &mut [u8]| persist(&mut file, Direction::Read, |it| it.read(bytes));
                memory.fill(wanted, read)
            })))
        };
        self.job = Some(job);
        Ok(())
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        if self.has_only_writes() {
            ready!(self.poll_abandoned(cx));
        } else {
            ready!(self.poll_settle(cx))?;
        }
        self.writer.poll_write(cx, buffers, limit)
    }

    /// Whether the file is settled, but for accepted writes and abandoned transfers.
    fn has_only_writes(&self) -> bool {
        self.job.is_none() && self.wanted_seek.is_none() && self.unread.is_empty()
    }

    /// Whether an operation that is done now comes after all earlier ones.
    pub(super) fn is_settled(&mut self) -> bool {
        self.file.take_abandoned(&mut self.abandoned);
        self.has_only_writes() && self.abandoned.is_empty() && self.writer.is_idle()
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_abandoned(cx));
        self.writer.poll_flush(cx)
    }

    pub(super) fn start_seek(&mut self, target: SeekFrom) -> io::Result<()> {
        if self.seek_under_way().is_some() {
            return Err(io::Error::other(
                "a seek is under way; finish it with `poll_complete` before starting another",
            ));
        }
        self.file.mark_unsettled();
        self.wanted_seek = Some(target);
        Ok(())
    }

    pub(super) fn seek_under_way(&self) -> Option<SeekFrom> {
        match self.job {
            Some(Job::Seek(target, _)) => Some(target),
            _ => self.wanted_seek,
        }
    }

    /// Completes the seek, if there is one, and returns the position.
    pub(super) fn poll_position(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        ready!(self.writer.poll_finish(cx));
        let is_seeking = self.seek_under_way().is_some();
        ready!(self.poll_seek(cx))?;
        // Some devices can seek, but cannot tell their position.
        if is_seeking || self.stream.is_some() {
            return Poll::Ready(Ok(self.sought));
        }
        self.rewind()?;
        Poll::Ready((&*self.file.std).stream_position())
    }

    pub(super) fn losses(&mut self) -> &mut Losses {
        self.writer.losses()
    }

    /// Starts `job`, to run once the file is settled. Later operations wait for it.
    pub(super) async fn start(
        &mut self,
        job: impl FnOnce(&File, &LossLog) + Send + 'static,
    ) -> io::Result<()> {
        self.file.mark_unsettled();
        let log = self.losses().log().clone();
        let job = self.file.job(move |file| job(file, &log));
        let (is_over, sequel) = oneshot::channel();
        let job = move || {
            job();
            drop(is_over);
        };
        // The file was settled when a write was accepted. Only a seek or a job can be asked for without waiting for it.
        let left_over = match self.has_only_writes() {
            true => self.writer.try_follow_with(job).err(),
            false => Some(job),
        };
        self.job = Some(match left_over {
            None => Job::Sequel(sequel),
            Some(job) => {
                poll_fn(|cx| self.poll_settle(cx)).await?;
                Job::Other(spawn_blocking(job))
            }
        });
        Ok(())
    }

    /// Waits until nothing is under way, and makes the system's position the user's.
    pub(super) fn poll_settle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_idle(cx));
        Poll::Ready(self.rewind())
    }

    /// Waits until nothing else uses the file, and tells whether giving it up would lose no bytes.
    pub(super) fn poll_release(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let is_rewound = ready!(self.poll_settle(cx)).is_ok();
        if let Some(stream) = &mut self.stream {
            return stream.poll_release(cx);
        }
        Poll::Ready(is_rewound)
    }

    /// Waits for the accepted writes and for the job, and fails if that was a read or seek that did.
    pub(super) fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.writer.poll_finish(cx));
        ready!(self.poll_abandoned(cx));
        let outcome = match &mut self.job {
            None => return Poll::Ready(Ok(())),
            Some(Job::Read(job)) => {
                job_outcome(ready!(Pin::new(job).poll(cx))).map(|bytes| self.unread.append(bytes))
            }
            Some(Job::ReadAt(_, transfer)) => {
                ready!(transfer.poll_end(cx));
                Ok(())
            }
            Some(Job::Seek(_, job)) => {
                job_outcome(ready!(Pin::new(job).poll(cx))).map(|to| self.sought = to)
            }
            Some(Job::Other(job)) => job_outcome(ready!(Pin::new(job).poll(cx)).map(Ok)),
            Some(Job::Sequel(is_over)) => {
                let _closed = ready!(Pin::new(is_over).poll(cx));
                Ok(())
            }
        };
        self.job = None;
        Poll::Ready(outcome)
    }

    /// Waits until nothing is under way. An error here is that of an operation whose future was
    /// dropped, and which has lost nothing by failing.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_seek(cx).map(drop)
    }

    /// Waits until nothing is under way, and fails if a seek was and did.
    fn poll_seek(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if matches!(self.job, Some(Job::Seek(..))) {
            return self.poll_job(cx);
        }
        let _abandoned = ready!(self.poll_job(cx));
        let Some(target) = self.wanted_seek else {
            return Poll::Ready(Ok(()));
        };
        if let Some(stream) = &mut self.stream {
            ready!(stream.poll_release(cx));
            ready!(self.give_way.poll(cx));
            self.wanted_seek = None;
            return Poll::Ready(
                stream
                    .seek(&self.file.std, target)
                    .map(|to| self.sought = to),
            );
        }
        // Only finding the end can involve the device, as on a network file system. And only a job can wait for
        // the writes of a clone, which go to the position that they share.
        let needs_job = matches!(target, SeekFrom::End(_))
            || short_cuts::clock_is_paused()
            || self.file.inode.contents().is_some_and(spool::has_writes);
        if !needs_job {
            ready!(self.give_way.poll(cx));
        }
        self.wanted_seek = None;
        self.rewind()?;
        if !needs_job {
            return Poll::Ready((&*self.file.std).seek(target).map(|to| self.sought = to));
        }
        let job = self.file.job(move |mut file| file.seek(target));
        self.job = Some(Job::Seek(target, spawn_blocking(job)));
        self.poll_job(cx)
    }

    fn rewind(&mut self) -> io::Result<()> {
        if !self.unread.is_empty() {
            (&*self.file.std).seek_relative(-(self.unread.len() as i64))?;
            self.unread.clear();
        }
        Ok(())
    }

    fn poll_abandoned(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.file.take_abandoned(&mut self.abandoned);
        while let Some(transfer) = self.abandoned.last_mut() {
            ready!(transfer.poll_end(cx));
            self.abandoned.pop();
        }
        Poll::Ready(())
    }
}
