//! The threads of a simulation, which run one at a time.
//!
//! The thread that runs the tasks is the *executor*. It gives a turn to one other thread, and sleeps until that
//! waits, yields or ends. A thread that can go on is among the ready tasks, so the seed chooses it as it does them.
//! When the executor itself has to wait, it goes on giving turns from inside that call.
//!
//! Nothing here relies on turns for its soundness: all that threads share is behind locks.

mod describe;
pub(crate) mod wait;

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use filch_core::{Id, Meta, id};
use filch_driver::Nanos;

use self::wait::{Descriptors, Wait, Waker, Woke};
use crate::decisions::{Decisions, Kind, subject};
use crate::linux;
use crate::network::HostId;
use crate::random::Rng;
use crate::world::{HOST, IS_DEAD};

/// How many of the threads that have ended are remembered. It is a guess.
const ENDED_KEPT: usize = 64;

thread_local! {
    /// This thread's id, if it is a simulation's and not its executor.
    pub(crate) static THIS: Cell<Option<Id>> = const { Cell::new(None) };
}

pub(crate) struct Threads {
    /// Whether any thread has been started or has waited. Ordering: none; the executor sets it first.
    is_in_use: AtomicBool,
    /// Not parking_lot's, which would keep its waiters where the program's own locks keep theirs.
    state: Mutex<State>,
    turn_ended: Condvar,
}

struct State {
    rng: Rng,
    threads: BTreeMap<Id, Thread>,
    /// Oldest first.
    waits: Vec<(Id, Wait)>,
    /// Those that can go on, until the executor takes them.
    ready: Vec<(Id, HostId)>,
    /// Whose turn it is. `None` is the executor.
    turn: Option<Id>,
    /// The counter of task ids goes along with the turn, so that they rise in the order of spawning.
    ids: id::Counter,
    /// While this is `Some`, a turn is only for adding one's stack to it.
    stacks: Option<Vec<Backtrace>>,
    /// The blocking jobs that have no thread yet.
    jobs: BTreeSet<Id>,
    /// Those that have not yet come to wait for their first turn.
    starting: BTreeSet<Id>,
    /// The kernel's numbers for threads that have had their last turn, and may not yet be gone.
    ended: VecDeque<i32>,
    /// The run has ended, and its threads go on by themselves.
    is_released: bool,
}

struct Thread {
    host: HostId,
    /// That of the blocking job that it runs.
    job: Option<String>,
    is_dead: bool,
    has_timed_out: bool,
    /// `None` for what is no thread, but one wait of the executor.
    turn_began: Option<Arc<Condvar>>,
}

impl Threads {
    pub(crate) fn new(rng: Rng) -> Threads {
        Threads {
            is_in_use: AtomicBool::new(false),
            turn_ended: Condvar::new(),
            state: Mutex::new(State {
                rng,
                threads: BTreeMap::new(),
                waits: Vec::new(),
                ready: Vec::new(),
                turn: None,
                ids: id::Counter::default(),
                stacks: None,
                jobs: BTreeSet::new(),
                starting: BTreeSet::new(),
                ended: VecDeque::new(),
                is_released: false,
            }),
        }
    }

    /// The system calls of this lock, and of the turns, must reach the kernel.
    fn with<'a, R>(&'a self, f: impl FnOnce(MutexGuard<'a, State>) -> R) -> R {
        linux::untrapped(|| f(self.lock()))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// Whether there is a thread besides the executor, or a job that will have one.
    pub(crate) fn has_others(&self) -> bool {
        let is_other = |thread: &Thread| thread.turn_began.is_some();
        self.with(|state| !state.jobs.is_empty() || state.threads.values().any(is_other))
    }

    pub(crate) fn is_running_jobs(&self) -> bool {
        self.with(|state| {
            state
                .threads
                .values()
                .any(|it| it.job.is_some() && !it.is_dead)
        })
    }

    pub(crate) fn add_job(&self, id: Id) {
        self.is_in_use.store(true, Relaxed);
        self.with(|mut state| state.jobs.insert(id));
    }

    /// Whether this task is a blocking job, which it then no longer counts as.
    #[inline]
    pub(crate) fn take_job(&self, id: Id) -> bool {
        self.is_in_use() && self.with(|mut state| state.jobs.remove(&id))
    }

    pub(crate) fn is_job(&self, id: Id) -> bool {
        self.with(|state| state.jobs.contains(&id))
    }

    /// Adds a thread that the caller is about to start, or else a wait of the executor.
    pub(crate) fn add(&self, job: Option<(Id, String)>, is_executor: bool) -> Id {
        self.is_in_use.store(true, Relaxed);
        let id = job.as_ref().map_or_else(|| Meta::plain().id, |(id, _)| *id);
        let thread = Thread {
            host: HOST.get(),
            job: job.map(|(_, title)| title),
            is_dead: IS_DEAD.get(),
            has_timed_out: false,
            turn_began: (!is_executor).then(Arc::default),
        };
        self.with(|mut state| {
            state.starting.extend((!is_executor).then_some(id));
            state.threads.insert(id, thread);
        });
        id
    }

    /// Removes a thread that could not be started, or a wait of the executor that is over.
    pub(crate) fn remove(&self, id: Id) -> Woke {
        self.with(|mut state| {
            state.starting.remove(&id);
            state
                .threads
                .remove(&id)
                .map_or(Woke::Woken, |it| it.resume())
        })
    }

    pub(crate) fn make_ready(&self, id: Id) {
        self.with(|mut state| state.make_ready(id, false));
    }

    pub(crate) fn begin_wait(&self, id: Id, wait: Wait, now: Nanos) {
        self.with(|mut state| match wait.deadline {
            Some(deadline) if deadline <= now => state.make_ready(id, true),
            _ => state.waits.push((id, wait)),
        });
    }

    /// Ends up to `most` waits that are `wanted`, oldest first, and returns how many.
    pub(crate) fn wake(&self, most: usize, wanted: impl Fn(&Waker) -> bool) -> usize {
        match self.is_in_use() {
            true => self.with(|mut state| state.wake(most, false, |wait| wanted(&wait.on))),
            false => 0,
        }
    }

    pub(crate) fn wake_due(&self, now: Nanos) {
        let is_due = |wait: &Wait| wait.deadline.is_some_and(|deadline| deadline <= now);
        self.with(|mut state| state.wake(usize::MAX, true, is_due));
    }

    pub(crate) fn next_deadline(&self) -> Option<Nanos> {
        self.with(|state| {
            state
                .waits
                .iter()
                .filter_map(|(_, wait)| wait.deadline)
                .min()
        })
    }

    pub(crate) fn awaited_descriptors(&self) -> Vec<Descriptors> {
        let awaited = |(_, wait): &(Id, Wait)| match wait.on {
            Waker::Descriptors(descriptors) => Some(descriptors),
            _ => None,
        };
        self.with(|state| state.waits.iter().filter_map(awaited).collect())
    }

    pub(crate) fn take_ready(&self) -> Vec<(Id, HostId)> {
        self.with(|mut state| std::mem::take(&mut state.ready))
    }

    /// Whether the calling thread is to let others run, though it need not wait.
    pub(crate) fn is_switched(&self, id: Id, decisions: &Decisions) -> bool {
        let draw = || self.with(|mut state| state.rng.one_in(2));
        let describe = || format!("{} is switched out", self.title(id));
        let is_switched = decisions.happens((Kind::THREAD_SWITCH, subject(id)), draw, describe);
        if is_switched {
            decisions.locate_latest(Kind::THREAD_SWITCH);
        }
        is_switched
    }

    /// A dead thread runs on, since it may hold a lock that others need, but it has no effects.
    pub(crate) fn kill(&self, host: HostId) {
        self.with(|mut state| {
            let on_host = state.threads.values_mut().filter(|it| it.host == host);
            on_host.for_each(|thread| thread.is_dead = true);
        });
    }

    /// For the executor: lets a thread run until it waits. Returns whether it has ended, and whether it is dead.
    pub(crate) fn give_turn(&self, id: Id) -> (bool, bool) {
        self.with(|mut state| {
            let thread = state.threads.get(&id);
            let is_dead = thread.is_some_and(|thread| thread.is_dead);
            if let Some(turn_began) = thread.and_then(|thread| thread.turn_began.clone()) {
                (state.turn, state.ids) = (Some(id), id::swap_counter(id::Counter::default()));
                state = self.notify_unlocked(state, &turn_began);
                let turn_ended = self
                    .turn_ended
                    .wait_while(state, |state| state.turn.is_some());
                state = turn_ended.unwrap_or_else(PoisonError::into_inner);
                id::swap_counter(state.ids);
            }
            (!state.threads.contains_key(&id), is_dead)
        })
    }

    pub(crate) fn is_wait_of_executor(&self, id: Id) -> bool {
        self.with(|state| {
            state
                .threads
                .get(&id)
                .is_some_and(|it| it.turn_began.is_none())
        })
    }

    /// For a thread: ends its turn if it has one, and sleeps until its next.
    pub(crate) fn await_turn(&self, id: Id, has_turn: bool) -> Woke {
        self.with(|mut state| {
            if has_turn {
                state = self.end_turn(state);
            } else {
                state.starting.remove(&id);
            }
            let turn_began = state.threads[&id]
                .turn_began
                .clone()
                .expect("it is a thread");
            loop {
                let began =
                    turn_began.wait_while(state, |it| it.turn != Some(id) && !it.is_released);
                state = began.unwrap_or_else(PoisonError::into_inner);
                let woke = state.threads[&id].resume();
                if state.is_released {
                    return Woke::Released;
                }
                id::swap_counter(state.ids);
                let Some(stacks) = &mut state.stacks else {
                    return woke;
                };
                stacks.push(Backtrace::force_capture());
                state = self.end_turn(state);
            }
        })
    }

    /// For a thread: ends its last turn.
    pub(crate) fn end(&self, id: Id, kernels_number: i32) {
        self.with(|mut state| {
            // An old number may have gone to another thread, and its own thread is long gone.
            if state.ended.len() == ENDED_KEPT {
                state.ended.pop_front();
            }
            state.ended.push_back(kernels_number);
            state.threads.remove(&id);
            state.wake(
                usize::MAX,
                false,
                |it| matches!(it.on, Waker::Futex(it) if it.is_shared),
            );
            drop(self.end_turn(state));
        });
    }

    pub(crate) fn is_any_starting(&self) -> bool {
        self.is_in_use() && self.with(|state| !state.starting.is_empty())
    }

    pub(crate) fn take_ended(&self) -> VecDeque<i32> {
        self.with(|mut state| std::mem::take(&mut state.ended))
    }

    fn end_turn<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        (state.turn, state.ids) = (None, id::swap_counter(id::Counter::default()));
        self.notify_unlocked(state, &self.turn_ended)
    }

    /// A thread that was woken with the lock held would often go to sleep again, to wait for that.
    fn notify_unlocked<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        sleeper: &Condvar,
    ) -> MutexGuard<'a, State> {
        drop(state);
        sleeper.notify_one();
        self.lock()
    }

    pub(crate) fn is_released(&self) -> bool {
        self.with(|state| state.is_released)
    }

    /// Lets the threads that are left go on by themselves. Frozen, they could keep a lock for ever.
    pub(crate) fn release(&self) {
        self.with(|mut state| {
            state.is_released = true;
            // Their calls may now return, and take with them the memory that these point to.
            state.waits.clear();
            let sleepers = state.threads.values().flat_map(|it| &it.turn_began);
            sleepers.for_each(|turn_began| turn_began.notify_one());
        });
    }
}

impl State {
    fn wake(&mut self, most: usize, times_out: bool, wanted: impl Fn(&Wait) -> bool) -> usize {
        let woken = self
            .waits
            .extract_if(.., |(_, wait)| wanted(wait))
            .take(most);
        let woken = Vec::from_iter(woken);
        woken
            .iter()
            .for_each(|(id, _)| self.make_ready(*id, times_out));
        woken.len()
    }

    fn make_ready(&mut self, id: Id, has_timed_out: bool) {
        if let Some(thread) = self.threads.get_mut(&id) {
            thread.has_timed_out = has_timed_out;
            // The pause of one host must not hold up the executor, which all hosts need.
            let host = thread
                .turn_began
                .as_ref()
                .map_or(HostId::MAIN, |_| thread.host);
            self.ready.push((id, host));
        }
    }
}

impl Thread {
    /// Has the calling thread act as this one.
    fn resume(&self) -> Woke {
        HOST.set(self.host);
        IS_DEAD.set(self.is_dead);
        if self.has_timed_out {
            Woke::TimedOut
        } else {
            Woke::Woken
        }
    }
}
