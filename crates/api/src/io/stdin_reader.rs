//! The one thread that reads standard input.
//!
//! Such a read cannot be called off, and a runtime waits for its blocking pool when it shuts down.
//! So the thread is detached. It reads only when asked, and ends when nobody has asked for a while.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem, panic, thread};

use parking_lot::{Condvar, Mutex};
use slab::Slab;
use tokio::io::ReadBuf;

use super::blocking_read::{MAX_STREAM_READ, deliver, read_once};
use super::wait::charged;
use crate::runtime::context::refuse_in_simulation;

/// Long enough that the cost of starting the thread again does not show.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

static STATE: Mutex<State> = Mutex::new(State {
    progress: Progress::Idle,
    has_thread: false,
    wakers: Slab::new(),
});

/// Notified when the progress becomes [`Progress::Wanted`].
static WANTED: Condvar = Condvar::new();

/// A place among the wakers. Bytes that arrive go to whichever reader is polled next.
pub(super) struct StdinReader(usize);

struct State {
    progress: Progress,
    has_thread: bool,
    wakers: Slab<Option<Waker>>,
}

enum Progress {
    Idle,
    /// The thread is to read, or is reading, up to so many bytes.
    Wanted(usize),
    /// No bytes means the end of the stream.
    Arrived(io::Result<VecDeque<u8>>),
}

impl StdinReader {
    pub(super) fn new() -> Self {
        Self(STATE.lock().wakers.insert(None))
    }

    pub(super) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        charged(cx, |cx| {
            refuse_in_simulation("reading standard input")?;
            if buffer.remaining() == 0 {
                return Poll::Ready(Ok(()));
            }
            // Declared before the guard, so that no waker is dropped under the lock.
            let mut waker = Some(cx.waker().clone());
            let mut state = STATE.lock();
            let poll = state.take_or_request(buffer);
            if poll.is_pending() {
                mem::swap(&mut state.wakers[self.0], &mut waker);
            }
            poll
        })
    }
}

impl Drop for StdinReader {
    fn drop(&mut self) {
        // Bound to a name, so that it is dropped after the lock is released.
        let _waker = STATE.lock().wakers.remove(self.0);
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
        WANTED.notify_one();
        Poll::Pending
    }
}

fn serve() {
    while let Some(wanted) = next_request() {
        let outcome = read_once(io::stdin(), wanted);
        let mut state = STATE.lock();
        state.progress = Progress::Arrived(outcome);
        let wakers: Vec<_> = (state.wakers.iter_mut())
            .filter_map(|(_, waker)| waker.take())
            .collect();
        drop(state);
        for waker in wakers {
            // The hook has reported the panic, and the other readers still need this thread.
            let _ = panic::catch_unwind(|| waker.wake()).map_err(mem::forget);
        }
    }
}

/// Returns `None` if the thread is to end.
fn next_request() -> Option<usize> {
    let mut state = STATE.lock();
    let is_idle = |state: &mut State| !matches!(state.progress, Progress::Wanted(_));
    WANTED.wait_while_for(&mut state, is_idle, KEEP_ALIVE);
    if let Progress::Wanted(wanted) = state.progress {
        return Some(wanted);
    }
    state.has_thread = false;
    None
}
