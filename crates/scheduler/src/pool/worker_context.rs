//! The part of a worker that the tasks it polls can reach, through the thread's context: it decides where
//! a task goes that is spawned or woken there.
//!
//! Such a task is a *follower*: it runs in the slice of the *head*, the task that the worker took from a queue.

mod aside;

use std::cell::Cell;
use std::sync::Arc;

use filch_core::{Id, Priority, Runnable, Usage};

use super::queues::{Inlet, Queue, WorkerQueues};
use super::{Pool, placement};
use crate::driver::Woken;
use crate::observe::WorkerStats;
use crate::tuning::CROWD;

pub(crate) struct WorkerContext {
    pub(super) pool: Arc<Pool>,
    /// A stand-in has none.
    pub(super) own: Option<WorkerQueues>,
    pub(crate) stats: Arc<WorkerStats>,
    route: Cell<Route>,
    /// Whether its recent polls were worth moving to another core.
    polls_are_slow: Cell<bool>,
    /// Whether they were, or the runtime has no use for the next slot at all.
    avoids_slot: Cell<bool>,
    head: Cell<Option<Id>>,
    /// Whether an event woke the head.
    serves_event: Cell<bool>,
    /// False only if [`Queue::Followers`] is empty.
    has_followers: Cell<bool>,
    /// The number of the last poll that made a crowd ready.
    crowded_poll: Cell<u64>,
    /// The number of the last poll that stepped aside.
    poll_aside: Cell<u64>,
    /// Whether its stand-in stays until the end of the current poll.
    keeps_stand_in: Cell<bool>,
}

/// Where Normal tasks go.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// To the next slot, since the task probably wants what the current one has just written. The one that
    /// was there joins the followers, where another worker may take it. So does each while polls are slow.
    Followers,
    /// To the ready queue, of which nobody is notified until the whole batch is there.
    Sockets,
    /// The same, unless that holds a crowd. Timers start jobs, where sockets bring requests that must keep
    /// their order.
    Timers,
    /// To the injectors: the worker has stopped taking tasks, or keeps a stand-in.
    Injectors,
}

/// Where a task waits whose slice is over.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Own(Queue),
    /// With the heavy tasks of the whole pool. Beside polls this long a shared queue costs nothing, and
    /// it keeps them in order and every worker busy.
    LongPolls,
}

impl WorkerContext {
    pub(super) fn new(pool: Arc<Pool>, own: Option<WorkerQueues>, stats: Arc<WorkerStats>) -> Self {
        Self {
            avoids_slot: Cell::new(!pool.uses_next_slot),
            pool,
            own,
            stats,
            route: Cell::new(Route::Followers),
            polls_are_slow: Cell::new(false),
            head: Cell::new(None),
            serves_event: Cell::new(false),
            has_followers: Cell::new(false),
            crowded_poll: Cell::new(u64::MAX),
            poll_aside: Cell::new(u64::MAX),
            keeps_stand_in: Cell::new(false),
        }
    }

    pub(crate) fn index(&self) -> Option<usize> {
        self.own.as_ref().map(|own| own.index)
    }

    /// A stand-in borrows some worker's, since programs expect every task of a pool to have one.
    pub(crate) fn index_for_tasks(&self) -> usize {
        self.stats.index % self.pool.queues.peers().len()
    }

    /// Queues a task that was spawned or woken on this thread.
    #[inline(always)]
    pub(super) fn push(&self, task: Runnable) {
        let is_long = self.has_long_polls(&task);
        // Whoever a request needs is light again, such as an actor, whatever it has done for others.
        if self.serves_event.get() && task.usage() < Usage::LONG_POLL {
            task.set_usage(Usage::NONE);
        }
        match self.own_queues_for(&task) {
            Some(own) if self.uses_slot() && !is_long && !self.is_head(&task) => {
                self.put_in_slot(own, task)
            }
            _ => self.push_by_route(task),
        }
    }

    /// A task that a request needs is forgiven one long poll. It may be a consumer that was preempted, and that
    /// would lose messages if it had to wait with the heavy tasks.
    #[inline(always)]
    fn has_long_polls(&self, task: &Runnable) -> bool {
        let usage = task.usage();
        usage >= Usage::LONG_POLL && (usage == Usage::LONG_POLLS || !self.serves_event.get())
    }

    #[inline(always)]
    fn uses_slot(&self) -> bool {
        self.route.get() == Route::Followers && !self.avoids_slot.get()
    }

    #[inline(always)]
    fn put_in_slot(&self, own: &WorkerQueues, task: Runnable) {
        if let Some(displaced) = own.shared.slot.put(task) {
            self.push_follower(own, displaced);
        }
    }

    #[inline(always)]
    fn is_head(&self, task: &Runnable) -> bool {
        self.has_followers.get() && self.head.get() == Some(task.meta().id)
    }

    #[inline(never)]
    fn push_by_route(&self, task: Runnable) {
        let route = self.route.get();
        if let Route::Sockets | Route::Timers = route {
            task.set_usage(Usage::AWAKENED);
        }
        let is_long = self.has_long_polls(&task);
        let Some(own) = self
            .own_queues_for(&task)
            .filter(|_| route != Route::Injectors)
        else {
            return self.inject(task, if is_long { Inlet::Heavy } else { Inlet::Ready });
        };
        let shared = &self.pool.queues[Inlet::Ready];
        match route {
            Route::Timers if own[Queue::Ready].len() + shared.len() >= CROWD => {
                own[Queue::New].push(task)
            }
            Route::Sockets | Route::Timers if self.polls_are_slow() => shared.push(task),
            Route::Sockets | Route::Timers => {
                match placement::forward(task, own, &self.pool.queues) {
                    // That worker may be stuck, or falling asleep.
                    Ok(()) => self.pool.notify(),
                    Err(task) => own[Queue::Ready].push(task),
                }
            }
            _ if is_long => self.inject(task, Inlet::Heavy),
            _ if self.uses_slot() && !placement::head_waits_for_followers(own) => {
                self.put_in_slot(own, task)
            }
            _ => self.push_follower(own, task),
        }
    }

    /// Adds a task to the followers, unless they are a crowd. All that this poll spawns, and the rest
    /// that it wakes, then wait as new.
    #[inline(never)]
    fn push_follower(&self, own: &WorkerQueues, task: Runnable) {
        if own[Queue::Followers].len() >= CROWD {
            self.stats.overflows.add(1);
            self.crowded_poll.set(self.stats.polls());
            self.dismiss_followers(own, Place::Own(Queue::New));
        }
        if self.crowded_poll.get() == self.stats.polls() {
            return self.push_to(own, Queue::New, task);
        }
        self.has_followers.set(true);
        self.push_to(own, Queue::Followers, task);
    }

    /// Puts a task at the back of a queue, where others may take it.
    #[inline]
    pub(super) fn push_to(&self, own: &WorkerQueues, queue: Queue, task: Runnable) {
        own[queue].push(task);
        self.notify(own);
    }

    /// Queues the task that was just polled, behind what it has spawned and woken.
    #[inline(always)]
    pub(super) fn requeue(&self, task: Runnable, queue: Queue) {
        let is_light = queue == Queue::Ready;
        let Some(own) = self.own_queues_for(&task) else {
            return self.inject(task, if is_light { Inlet::Ready } else { Inlet::Heavy });
        };
        if self.has_followers.get() {
            // A request's first follower gets its poll even while the slot is not in use.
            if self.serves_event()
                && own.shared.slot.is_empty()
                && let Some(first) = own[Queue::Followers].pop()
            {
                self.put_in_slot(own, first);
            }
            self.dismiss_followers(
                own,
                Place::Own(if is_light { Queue::Ready } else { Queue::Heavy }),
            );
        }
        let has_company = !own[queue].is_empty() || !own.shared.slot.is_empty();
        own[queue].push(task);
        if has_company && !own.shared.backoff.is_on() {
            self.pool.idle.offer().unpark();
        }
    }

    /// The same after a long poll.
    #[inline(never)]
    pub(super) fn requeue_long(&self, task: Runnable) {
        if let Some(own) = &self.own {
            self.dismiss_followers(own, Place::LongPolls);
        }
        // If it is alone, nobody need be roused for it.
        if self.own.as_ref().is_some_and(|own| own.len() == 0)
            && !self.pool.queues.has(Inlet::Heavy)
        {
            return self.requeue(task, Queue::Heavy);
        }
        self.inject(task, Inlet::Heavy);
    }

    /// The next poll is of `head`, which was waiting in a queue.
    #[inline(always)]
    pub(super) fn begin_slice(&self, head: &Runnable) {
        self.head.set(Some(head.meta().id));
        self.serves_event.set(head.usage() == Usage::AWAKENED);
    }

    pub(super) fn serves_event(&self) -> bool {
        self.serves_event.get()
    }

    /// Some other way has added to [`Queue::Followers`].
    pub(super) fn expect_followers(&self) {
        self.has_followers.set(true);
    }

    /// How many followers are waiting.
    pub(super) fn followers(&self) -> usize {
        let count = |own: &WorkerQueues| {
            own[Queue::Followers].len() + usize::from(!own.shared.slot.is_empty())
        };
        self.own.as_ref().map_or(0, count)
    }

    #[inline(always)]
    pub(super) fn next_follower(&self) -> Option<Runnable> {
        let own = self.own.as_ref()?;
        own.shared.slot.take().or_else(|| {
            let next = self
                .has_followers
                .get()
                .then(|| own[Queue::Followers].pop())?;
            self.has_followers.set(next.is_some());
            next
        })
    }

    /// Sends all followers to wait for slices of their own: new ones in `for_new`, the others by their usage.
    pub(super) fn end_slice(&self, for_new: Place) {
        let Some(own) = &self.own else { return };
        let has_company = own.len() > 1;
        let in_slot = own.shared.slot.take();
        for task in std::iter::from_fn(|| own[Queue::Followers].pop()).chain(in_slot) {
            self.place_leftover(own, task, for_new);
        }
        if has_company {
            self.notify(own);
        }
    }

    /// The same, but for the one in the next slot.
    #[inline(never)]
    fn dismiss_followers(&self, own: &WorkerQueues, for_new: Place) {
        self.has_followers.set(false);
        let mut followers = std::iter::from_fn(|| own[Queue::Followers].pop()).peekable();
        if followers.peek().is_some() {
            followers.for_each(|task| self.place_leftover(own, task, for_new));
            // A runner that looked while one was on its way may have gone to sleep.
            self.notify(own);
        }
    }

    fn place_leftover(&self, own: &WorkerQueues, task: Runnable, for_new: Place) {
        match (task.is_new(), for_new) {
            (true, Place::LongPolls) => self.inject(task, Inlet::Heavy),
            (true, Place::Own(queue)) => own[queue].push(task),
            (false, _) if task.usage() >= Usage::HEAVY => own[Queue::Heavy].push(task),
            (false, _) => own[Queue::Ready].push(task),
        }
    }

    /// To be called after a push to one of our deques.
    #[inline(always)]
    pub(super) fn notify(&self, own: &WorkerQueues) {
        if !own.shared.backoff.is_on() {
            self.pool.notify();
        }
    }

    /// Wakes what the driver has yielded.
    pub(super) fn wake_events(&self, woken: &mut Woken) {
        if woken.is_empty() {
            return;
        }
        let usual = self.route.get();
        if usual == Route::Injectors {
            return woken.wake_all();
        }
        // Whichever of the two queues the events will join, they must not overtake the other.
        let shared = &self.pool.queues[Inlet::Ready];
        match &self.own {
            Some(own) if self.polls_are_slow() => {
                std::iter::from_fn(|| own[Queue::Ready].pop()).for_each(|task| shared.push(task));
            }
            Some(own) => _ = own.take_all(shared, Queue::Ready),
            None => {}
        }
        self.route.set(Route::Sockets);
        woken.wake_sockets();
        self.route.set(Route::Timers);
        woken.wake_all();
        self.route.set(usual);
        // A lone task is as good as in the next slot: this worker is about to run it.
        if let Some(own) = self.own.as_ref().filter(|own| own.len() + shared.len() > 1) {
            self.notify(own);
        }
    }

    #[inline]
    pub(super) fn polls_are_slow(&self) -> bool {
        self.polls_are_slow.get()
    }

    /// While they are, no task is kept for this worker alone.
    pub(super) fn set_polls_are_slow(&self, are_slow: bool) {
        self.polls_are_slow.set(are_slow);
        self.avoids_slot.set(are_slow || !self.pool.uses_next_slot);
    }

    /// From now on every task goes to the injectors.
    pub(super) fn stop_taking_tasks(&self) {
        self.route.set(Route::Injectors);
    }

    #[inline]
    fn own_queues_for(&self, task: &Runnable) -> Option<&WorkerQueues> {
        self.own
            .as_ref()
            .filter(|_| task.meta().priority() == Priority::Normal)
    }

    #[inline(never)]
    fn inject(&self, task: Runnable, inlet: Inlet) {
        // Shutdown cannot end while this runner is at work, so the task is not too late.
        drop(self.pool.inject(task, inlet));
    }
}
