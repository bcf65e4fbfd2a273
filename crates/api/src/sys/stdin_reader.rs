//! The one thread that reads standard input.
//!
//! Such a read cannot be called off, and a runtime waits for its blocking pool when it shuts down.
//! So the thread is detached. It reads only when asked, and ends when nobody has asked for a while.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::{io, mem, ptr, thread};

use crate::io::ReadBuf;
use slab::Slab;

use super::blocking_read::{MAX_STREAM_READ, deliver, read_once};
use super::detached::{KEEP_ALIVE, PerProcess, lock, wake_all};
use super::wait::charged;
use crate::runtime::context::refuse_in_simulation;

static SHARED: PerProcess<Shared> = PerProcess::new();

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Notified when the progress becomes [`Progress::Wanted`].
    wanted: Condvar,
}

/// A place among the wakers. Bytes that arrive go to whichever reader is polled next.
pub(crate) struct StdinReader {
    shared: &'static Shared,
    key: usize,
}

#[derive(Default)]
struct State {
    progress: Progress,
    has_thread: bool,
    wakers: Slab<Option<Waker>>,
}

#[derive(Default)]
enum Progress {
    #[default]
    Idle,
    /// The thread is to read, or is reading, up to so many bytes.
    Wanted(usize),
    /// No bytes means the end of the stream.
    Arrived(io::Result<VecDeque<u8>>),
}

impl StdinReader {
    pub(crate) fn new() -> Self {
        let shared = SHARED.get();
        let key = lock(&shared.state).wakers.insert(None);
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
        charged(cx, |cx| {
            refuse_in_simulation("reading standard input")?;
            if buffer.remaining() == 0 {
                return Poll::Ready(Ok(()));
            }
            if self.is_inherited() {
                *self = Self::new();
            }
            // Declared before the guard, so that no waker is dropped under the lock.
            let mut waker = Some(cx.waker().clone());
            let mut state = lock(&self.shared.state);
            let poll = state.take_or_request(buffer);
            if poll.is_pending() {
                mem::swap(&mut state.wakers[self.key], &mut waker);
                self.shared.wanted.notify_one();
            }
            poll
        })
    }
}

impl Drop for StdinReader {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // Bound to a name, so that it is dropped after the lock is released.
            let _waker = lock(&self.shared.state).wakers.remove(self.key);
        }
    }
}

impl State {
    fn take_or_request(&mut self, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let wanted = match mem::replace(&mut self.progress, Progress::Idle) {
            Progress::Arrived(outcome) => {
                let mut bytes = outcome?;
                deliver(&mut bytes, buffer);
                if !bytes.is_empty() {
                    self.progress = Progress::Arrived(Ok(bytes));
                }
                return Poll::Ready(Ok(()));
            }
            Progress::Wanted(wanted) => wanted,
            Progress::Idle => buffer.remaining().min(MAX_STREAM_READ),
        };
        if !self.has_thread {
            thread::Builder::new()
                .name("filch-stdin".into())
                .spawn(serve)?;
            self.has_thread = true;
        }
        self.progress = Progress::Wanted(wanted);
        Poll::Pending
    }
}

fn serve() {
    let shared = SHARED.get();
    while let Some(wanted) = next_request(shared) {
        let outcome = read_once(io::stdin(), wanted);
        let mut state = lock(&shared.state);
        state.progress = Progress::Arrived(outcome);
        let wakers: Vec<_> = (state.wakers.iter_mut())
            .filter_map(|(_, waker)| waker.take())
            .collect();
        drop(state);
        wake_all(wakers);
    }
}

/// Returns `None` if the thread is to end.
fn next_request(shared: &Shared) -> Option<usize> {
    let is_idle = |state: &mut State| !matches!(state.progress, Progress::Wanted(_));
    let waited = (shared.wanted).wait_timeout_while(lock(&shared.state), KEEP_ALIVE, is_idle);
    let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
    if let Progress::Wanted(wanted) = state.progress {
        return Some(wanted);
    }
    state.has_thread = false;
    None
}
