//! Writes that return before they are done, and of which no accepted byte vanishes unnoticed.
//!
//! `poll_write` must decide at once how many bytes it takes, so it copies them to a [spool](super::spool) and returns.

use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};

use super::loss::Losses;
use super::short_cuts::{self, GiveWay};
use super::spool::{Sink, SpoolWriter, Target};
use crate::task::coop;

/// The most that one job reads or writes, unless the user says otherwise. The figure is Tokio's.
pub(crate) const DEFAULT_MAX_BUF_SIZE: usize = 2 << 20;

/// A handle that has accepted this many bytes without waiting gives way, which is every few microseconds.
const BYTES_PER_TURN: usize = 128 << 10;

/// A shorter write counts as this long, so that a handle also gives way after 32 of them.
const LEAST_COUNTED: usize = BYTES_PER_TURN / 32;

/// Dropping it waits for the accepted writes, unless those are to a stream which is full.
pub(crate) struct WriteBehind {
    destination: Destination,
    /// Made by the first write.
    writer: Option<SpoolWriter>,
    losses: Losses,
    /// What has been accepted since a write was last pending.
    accepted_in_turn: usize,
    give_way: GiveWay,
}

enum Destination {
    File(Target),
    /// Where it leads is found out by the first write.
    Standard(Sink),
}

impl WriteBehind {
    /// `losses` are those that `target` was made with.
    pub(crate) fn to_file(target: Target, losses: Losses) -> Self {
        Self::new(Destination::File(target), losses)
    }

    pub(crate) fn to_standard_stream(sink: Sink) -> Self {
        Self::new(Destination::Standard(sink), Losses::default())
    }

    fn new(destination: Destination, losses: Losses) -> Self {
        Self {
            destination,
            writer: None,
            losses,
            accepted_in_turn: 0,
            give_way: GiveWay::default(),
        }
    }

    /// Accepts up to `limit` bytes once there is room for them, unless there is a loss to report.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        if self.accepted_in_turn >= BYTES_PER_TURN && !short_cuts::clock_is_paused() {
            ready!(self.give_way.poll(cx));
            self.accepted_in_turn = 0;
        }
        let lengths = buffers.iter().map(|buffer| buffer.len());
        let length = lengths.fold(0, usize::saturating_add).min(limit);
        let poll = self.poll_accept(cx, (buffers, length), limit);
        self.accepted_in_turn = match poll {
            Poll::Ready(_) => (self.accepted_in_turn).saturating_add(length.max(LEAST_COUNTED)),
            Poll::Pending => 0,
        };
        poll.map_ok(|()| length)
    }

    fn poll_accept(
        &mut self,
        cx: &mut Context<'_>,
        write: (&[IoSlice<'_>], usize),
        limit: usize,
    ) -> Poll<io::Result<()>> {
        if let (_, 0) = write {
            ready!(self.poll_finish(cx));
            return Poll::Ready(self.losses.report_to_write());
        }
        if self.writer().is_none() {
            // A loop that makes a handle for each write would never give way otherwise.
            if !short_cuts::clock_is_paused() {
                ready!(coop::poll_proceed(cx)).made_progress();
            }
            let target = match &self.destination {
                Destination::File(target) => target.clone(),
                Destination::Standard(sink) => Target::standard(sink.clone()),
            };
            self.writer = Some(SpoolWriter::new(target, &self.losses));
        }
        self.adopt_orphaned_failure();
        let writer = self.writer.as_mut().expect("it has been made");
        writer.poll_write(cx, write, limit, &mut self.losses)
    }

    /// Has the job of the accepted writes go on to `sequel`, or hands that back if there is no such job.
    pub(crate) fn try_follow_with<F>(&mut self, sequel: F) -> Result<(), F>
    where
        F: FnOnce() + Send + 'static,
    {
        match self.writer() {
            Some(writer) => writer.try_follow_with(sequel),
            None => Err(sequel),
        }
    }

    /// Waits for the accepted writes, and reports a loss that no flush has reported.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_finish(cx));
        self.adopt_orphaned_failure();
        Poll::Ready(self.losses.report_to_flush())
    }

    /// Waits for the accepted writes, however they end.
    pub(crate) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let poll = (self.writer()).map_or(Poll::Ready(()), |writer| writer.poll_finish(cx));
        if poll.is_pending() {
            self.accepted_in_turn = 0;
        }
        poll
    }

    pub(crate) fn is_idle(&mut self) -> bool {
        self.writer().is_none_or(|writer| writer.is_idle())
    }

    pub(crate) fn losses(&mut self) -> &mut Losses {
        &mut self.losses
    }

    fn writer(&mut self) -> Option<&mut SpoolWriter> {
        self.writer.take_if(|writer| writer.is_inherited());
        self.writer.as_mut()
    }

    fn adopt_orphaned_failure(&self) {
        if let Destination::Standard(sink) = &self.destination
            && let Some(error) = sink.take_orphaned_failure()
        {
            self.losses.log().record(error);
        }
    }
}

impl Drop for WriteBehind {
    fn drop(&mut self) {
        if let Some(writer) = self.writer() {
            writer.close();
        }
        if let Destination::Standard(sink) = &self.destination
            && let Err(error) = self.losses.report_to_write()
        {
            sink.leave_failure(error);
        }
    }
}
