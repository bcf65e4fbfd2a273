//! The future of one operation on a ring.

use std::fs::File;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{io, mem, panic};

use parking_lot::MutexGuard;

use super::table::Reaped;
use super::{Ring, pause_for_completions};

/// What to do with a file and a buffer. An offset must be below 2⁶³.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Appends up to `length` bytes to the buffer, which must have the capacity.
    Read {
        /// Where in the file they start.
        offset: u64,
        /// The most to read.
        length: u32,
    },
    /// Writes the last `length` bytes of the buffer, or the first few of those.
    Write {
        /// Where in the file they go.
        offset: u64,
        /// The most to write.
        length: u32,
    },
}

/// How an operation ended.
#[derive(Debug)]
pub struct Completion {
    /// The number of bytes moved. `ECANCELED` means that the kernel did not do it.
    pub result: io::Result<usize>,
    /// The buffer that it was given.
    pub buffer: Vec<u8>,
    /// Whether it was over as soon as it was submitted, as a read from the page cache is.
    pub was_immediate: bool,
}

/// From [`Ring::start`]. If it is dropped, the operation may still happen.
#[derive(Debug)]
#[must_use = "the operation may not be submitted until this is polled"]
pub struct Operation {
    ring: Arc<Ring>,
    /// `None` once the completion has been returned.
    key: Option<usize>,
    /// Its first poll is to leave the submitting to a later one.
    waits_for_company: bool,
    has_waited: bool,
}

impl Ring {
    /// Queues an operation. It fails if `file` is closed before it is submitted.
    ///
    /// # Panics
    /// If the buffer does not fit the request.
    pub fn start(
        self: &Arc<Self>,
        file: &Arc<File>,
        request: Request,
        buffer: Vec<u8>,
    ) -> Operation {
        assert!(match request {
            Request::Read { length, .. } => length as usize <= buffer.capacity() - buffer.len(),
            Request::Write { length, .. } => length as usize <= buffer.len(),
        });
        // Declared before the guard, so that it is dropped after it.
        let mut reaped = Reaped::default();
        let mut state = self.state.lock();
        let key = state.table.queue(file, request, buffer);
        if state.is_closed {
            state.table.cancel_queued(&mut reaped);
        }
        state.expected = state.expected.saturating_sub(1);
        Operation {
            ring: self.clone(),
            key: Some(key),
            // Should its future never be polled again, nobody misses a read. A write is then submitted
            // at the completion of one in flight.
            waits_for_company: state.expected > 0
                && (matches!(request, Request::Read { .. }) || state.table.in_flight() > 0),
            has_waited: false,
        }
    }
}

impl Operation {
    /// Calls the operation off if the kernel has not seen it, and else blocks until it is over.
    pub fn end_now(&mut self) {
        let Some(key) = self.key.take() else { return };
        let mut reaped = Reaped::default();
        let mut state = self.ring.state.lock();
        state.reap(&mut reaped, &[]);
        while state.table.is_in_flight(key) {
            // The driver will not hear of what is reaped here, and this device may be the slowest.
            self.ring.submit(&mut state, &mut reaped);
            MutexGuard::unlocked(&mut state, || reaped.wakers.drain(..).for_each(wake));
            if state.table.is_in_flight(key) {
                pause_for_completions(&mut state);
                state.reap(&mut reaped, &[]);
            }
        }
        let released = state.table.abandon(key);
        self.ring.submit(&mut state, &mut reaped);
        drop((state, released));
        reaped.wakers.drain(..).for_each(wake);
    }
}

impl Future for Operation {
    type Output = Completion;

    /// Most of a read's cost is in telling the device, and one call can do that for many. So if
    /// other tasks have just been woken by the ring, this yields once to let them queue theirs.
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Completion> {
        let this = &mut *self;
        let key = this.key.expect("a finished operation is not polled");
        if mem::take(&mut this.waits_for_company) {
            this.has_waited = true;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let (mut waker, mut reaped) = (Some(cx.waker().clone()), Reaped::default());
        let mut state = this.ring.state.lock();
        if state.table.is_queued(key) {
            // Whoever has not come by now is not coming.
            if this.has_waited {
                state.expected = 0;
            }
            this.ring.submit(&mut state, &mut reaped);
        }
        let completion = state.table.collect(key);
        if completion.is_some() {
            this.key = None;
        } else {
            waker = waker.and_then(|waker| state.table.set_waker(key, waker));
        }
        drop((state, waker));
        reaped.wakers.drain(..).for_each(wake);
        completion.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            // Bound, so that it is dropped after the lock is released.
            let _released = self.ring.state.lock().table.abandon(key);
        }
    }
}

/// Wakes another task, whose waker's panic is not to reach this one or to cost a third its wake-up.
pub(super) fn wake(waker: Waker) {
    let _ = panic::catch_unwind(|| waker.wake_by_ref()).map_err(mem::forget);
    let _ = panic::catch_unwind(|| drop(waker)).map_err(mem::forget);
}
