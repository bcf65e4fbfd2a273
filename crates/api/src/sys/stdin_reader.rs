//! Reads standard input for all handles, one read at a time, and only when asked.
//!
//! Such a read cannot be called off, so it is done on a [stream thread](stream_threads), and its bytes go to
//! whichever handle asks next.

use std::io::{self, Read};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::{mem, ptr};

use filch_driver::Direction;
use slab::Slab;

use super::blocking_read::Fetched;
use super::detached::{PerProcess, lock, wake_all};
use super::try_later::persist;
use super::write_behind::DEFAULT_MAX_BUF_SIZE;
use super::{short_cuts, spool, stream_threads};
use crate::io::ReadBuf;
use crate::runtime::context::refuse_in_simulation;
use crate::task::spawn_blocking;

static SHARED: PerProcess<Mutex<State>> = PerProcess::new();

/// A place among the wakers.
pub(crate) struct StdinReader {
    shared: &'static Mutex<State>,
    key: usize,
}

#[derive(Default)]
struct State {
    progress: Progress,
    wakers: Slab<Option<Waker>>,
}

enum Progress {
    /// It has the memory for the next read.
    Idle(Fetched),
    Reading,
    /// No bytes means the end of the stream.
    Arrived(io::Result<Fetched>),
}

impl Default for Progress {
    fn default() -> Self {
        Self::Idle(Fetched::default())
    }
}

impl StdinReader {
    pub(crate) fn new() -> Self {
        let shared = SHARED.get();
        let key = lock(shared).wakers.insert(None);
        Self { shared, key }
    }

    /// Whether it was made before a fork, by the parent.
    fn is_inherited(&self) -> bool {
        !ptr::eq(self.shared, SHARED.get())
    }

    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        refuse_in_simulation("reading standard input")?;
        if buffer.remaining() == 0 {
            return Poll::Ready(Ok(()));
        }
        if self.is_inherited() {
            *self = Self::new();
        }
        // Declared before the guard, so that no waker is dropped under the lock.
        let mut waker = Some(cx.waker().clone());
        let mut state = lock(self.shared);
        let memory = match mem::take(&mut state.progress) {
            Progress::Arrived(outcome) => {
                let mut bytes = outcome?;
                bytes.deliver(buffer);
                state.progress = match bytes.is_empty() {
                    true => Progress::Idle(bytes),
                    false => Progress::Arrived(Ok(bytes)),
                };
                return Poll::Ready(Ok(()));
            }
            Progress::Reading => None,
            Progress::Idle(memory) => Some(memory),
        };
        state.progress = Progress::Reading;
        mem::swap(&mut state.wakers[self.key], &mut waker);
        drop(state);
        if let Some(memory) = memory {
            start_read(memory, buffer.remaining().min(DEFAULT_MAX_BUF_SIZE));
        }
        Poll::Pending
    }
}

impl Drop for StdinReader {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // Bound to a name, so that it is dropped after the lock is released.
            let _waker = lock(self.shared).wakers.remove(self.key);
        }
    }
}

fn start_read(memory: Fetched, wanted: usize) {
    let mut report = Report(None);
    let job = move || {
        let read = |bytes: &mut [u8]| {
            persist(&mut io::stdin(), Direction::Read, |stdin| stdin.read(bytes))
        };
        report.set(stream_threads::blocking_call(|| memory.fill(wanted, read)));
    };
    if short_cuts::clock_is_paused() {
        drop(spawn_blocking(job));
    } else {
        spool::tidy_up_after_runtimes();
        // A job that is refused reports that.
        drop(stream_threads::run(job));
    }
}

/// Tells the readers when it is dropped, so that they also hear of a job that never ran.
struct Report(Option<io::Result<Fetched>>);

impl Report {
    fn set(&mut self, outcome: io::Result<Fetched>) {
        self.0 = Some(outcome);
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        let no_thread = || Err(io::Error::other("no thread could read standard input"));
        let mut state = lock(SHARED.get());
        state.progress = Progress::Arrived(self.0.take().unwrap_or_else(no_thread));
        let wakers: Vec<_> = (state.wakers.iter_mut())
            .filter_map(|(_, waker)| waker.take())
            .collect();
        drop(state);
        wake_all(wakers);
    }
}
