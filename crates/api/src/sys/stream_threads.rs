//! The threads that read and write streams, such as pipes and terminals, which may keep them waiting for ever.
//!
//! A blocking call cannot be called off, and a runtime waits for its blocking pool when it shuts down. So these
//! threads belong to no runtime. There are a few of them, and one more for each stream that is keeping one waiting.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::{Duration, Instant};
use std::{io, mem};

use super::detached::{PerProcess, lock, sleep};

/// How long an idle thread stays: long enough that the cost of starting it again does not show.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// So many threads take jobs at once: enough for the three standard streams.
const EAGER_THREADS: usize = 3;

/// A further thread takes its first job only if no other has taken one for this long. A guess, far above the cost of a
/// call that does not wait.
const STALL: Duration = Duration::from_millis(1);

/// How long [`retire`] waits for a thread that is in a job. It is far more than one needs whose call has returned.
const GRACE: Duration = Duration::from_secs(1);

static THREADS: PerProcess<Threads> = PerProcess::new();

#[derive(Default)]
struct Threads {
    state: Mutex<State>,
    has_job: Condvar,
    /// Notified when a thread ends or begins a [`blocking_call`], if anybody is in [`retire`].
    has_changed: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many jobs have been taken so far.
    taken: u64,
    running: Vec<Running>,
    /// Those of them that are in a job. The others wait for one, or are about to.
    busy: usize,
    /// Those that are asleep on `has_job` until their keep-alive is over.
    asleep: usize,
    ended: Vec<JoinHandle<()>>,
    retirers: usize,
}

struct Running {
    handle: JoinHandle<()>,
    is_in_blocking_call: bool,
    /// It is to end as soon as no job is queued.
    is_retired: bool,
}

/// Has one of the threads run `job`. It fails, and drops the job, if none is free and none can be started.
pub(crate) fn run(job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let threads = THREADS.get();
    let mut state = lock(&threads.state);
    threads.provide_a_free_thread(&mut state)?;
    state.jobs.push_back(Box::new(job));
    threads.rouse_one(state);
    Ok(())
}

/// Runs the part of a job that may never return, and so is not waited for by [`retire`].
pub(crate) fn blocking_call<T>(call: impl FnOnce() -> T) -> T {
    let (threads, me) = (THREADS.get(), thread::current().id());
    let announce = |is_in_blocking_call| {
        let mut state = lock(&threads.state);
        if let Some(index) = state.index_of(me) {
            state.running[index].is_in_blocking_call = is_in_blocking_call;
            threads.tell_retirers(&state);
        }
    };
    announce(true);
    let outcome = call();
    announce(false);
    outcome
}

/// Ends and joins every thread that is not in a [`blocking_call`]. The others end when their jobs do.
pub(crate) fn retire() {
    let (threads, start) = (THREADS.get(), Instant::now());
    let mut state = lock(&threads.state);
    if !state.running.is_empty() {
        (state.running.iter_mut()).for_each(|running| running.is_retired = true);
        threads.has_job.notify_all();
        let me = thread::current().id();
        let is_awaited = |running: &Running| {
            running.is_retired && !running.is_in_blocking_call && running.id() != me
        };
        state.retirers += 1;
        while state.running.iter().any(is_awaited) && start.elapsed() < GRACE {
            state = sleep(&threads.has_changed, state, GRACE);
        }
        state.retirers -= 1;
    }
    let ended = mem::take(&mut state.ended);
    drop(state);
    join(ended);
}

impl Threads {
    /// While a job is queued, at least one thread is in none. So a job that never ends strands no other.
    fn provide_a_free_thread(&'static self, state: &mut State) -> io::Result<()> {
        if state.running.len() == state.busy {
            let builder = thread::Builder::new().name("filch-stream".into());
            state.running.push(Running {
                handle: builder.spawn(|| self.serve())?,
                is_in_blocking_call: false,
                is_retired: false,
            });
        }
        Ok(())
    }

    /// Wakes a free thread, unless one is awake and so will look at the queue.
    fn rouse_one(&self, state: MutexGuard<'_, State>) {
        let are_all_asleep = state.asleep > 0 && state.running.len() == state.busy + state.asleep;
        drop(state);
        if are_all_asleep {
            self.has_job.notify_one();
        }
    }

    fn tell_retirers(&self, state: &State) {
        if state.retirers > 0 {
            self.has_changed.notify_all();
        }
    }

    fn serve(&'static self) {
        let me = thread::current().id();
        let mut state = lock(&self.state);
        let (mut idle_since, mut is_new) = (Instant::now(), true);
        let index = loop {
            if state.jobs.is_empty() {
                let index = state.index_of(me).expect("it was listed under the lock");
                let left = KEEP_ALIVE.saturating_sub(idle_since.elapsed());
                if left.is_zero() || state.running[index].is_retired {
                    break index;
                }
                state.asleep += 1;
                state = sleep(&self.has_job, state, left);
                state.asleep -= 1;
                continue;
            }
            if is_new && state.busy >= EAGER_THREADS {
                let taken = state.taken;
                state = sleep(&self.has_changed, state, STALL);
                if state.taken != taken {
                    continue;
                }
            }
            let job = state.jobs.pop_front().expect("none has been taken");
            (state.taken, state.busy) = (state.taken + 1, state.busy + 1);
            // If no thread can be started, the other jobs have to wait for this one.
            if !state.jobs.is_empty() && self.provide_a_free_thread(&mut state).is_ok() {
                self.rouse_one(state);
            } else {
                drop(state);
            }
            job();
            state = lock(&self.state);
            state.busy -= 1;
            (idle_since, is_new) = (Instant::now(), false);
        };
        // Each thread joins those that ended before it, so that only the last is left to `retire`.
        let own = state.running.swap_remove(index).handle;
        let earlier = mem::replace(&mut state.ended, vec![own]);
        self.tell_retirers(&state);
        drop(state);
        join(earlier);
    }
}

impl State {
    fn index_of(&self, thread: ThreadId) -> Option<usize> {
        (self.running.iter()).position(|running| running.id() == thread)
    }
}

impl Running {
    fn id(&self) -> ThreadId {
        self.handle.thread().id()
    }
}

fn join(threads: Vec<JoinHandle<()>>) {
    for ended in threads {
        // The destructor of one of its own thread-locals may be dropping a runtime.
        if ended.thread().id() != thread::current().id() {
            drop(ended.join());
        }
    }
}
