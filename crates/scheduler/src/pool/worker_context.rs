//! The part of a worker that the tasks it polls can reach, through the thread's context: it decides where
//! a task goes that is spawned or woken there.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::task::Waker;

use filch_core::{Priority, Runnable};

use super::Pool;
use super::lanes::{Allowance, Credit, Lane};
use super::queues::{EventTask, Taken, WorkerQueues};
use crate::clock;
use crate::driver::wake_all;
use crate::observe::WorkerStats;
use crate::tuning::{EVENT_CREDIT, HANDED_CREDIT, MAX_EVENT_BATCH, SHORT_EVENT_LANE};

pub(crate) struct WorkerContext {
    pub(super) pool: Arc<Pool>,
    /// A stand-in has none.
    pub(super) own: Option<WorkerQueues>,
    pub(crate) stats: Arc<WorkerStats>,
    route: Cell<Route>,
    /// The lane of the task that is being polled.
    lane: Cell<Lane>,
    /// That of the request that is being served. It is kept while the backlog has a poll in between.
    credit: Credit,
    /// From the allowance of the event lane's task that was polled last.
    generations: Cell<u8>,
    /// Whether that task had never been suspended.
    is_first_poll: Cell<bool>,
    /// Present if the task in the next slot belongs to the request that is being served.
    slot_allowance: Cell<Option<Allowance>>,
}

/// Where Normal tasks go.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// To the next slot, since the task probably wants what the current one has just written. The one that
    /// was there goes to the backlog. The worker's event lane is empty.
    Backlog,
    /// The same, but each task goes on to its own lane, and one of a request may join a batch.
    BothLanes,
    /// To `events`, in the driver's order, of which nobody is notified until the whole batch is there. Or to
    /// another worker's inbox.
    Events,
    /// To the injector: the worker has stopped taking tasks.
    Injector,
}

impl WorkerContext {
    pub(super) fn new(pool: Arc<Pool>, own: Option<WorkerQueues>, stats: Arc<WorkerStats>) -> Self {
        Self {
            pool,
            own,
            stats,
            route: Cell::new(Route::Backlog),
            lane: Cell::new(Lane::Backlog),
            credit: Credit::none(),
            generations: Cell::new(0),
            is_first_poll: Cell::new(false),
            slot_allowance: Cell::new(None),
        }
    }

    pub(crate) fn index(&self) -> Option<usize> {
        self.own.as_ref().map(|own| own.index)
    }

    /// Queues a task that was spawned or woken on this thread.
    #[inline(always)]
    pub(super) fn push(&self, task: Runnable) {
        match self.own_queues_for(&task) {
            Some(own) if self.route.get() == Route::Backlog => {
                if let Some(displaced) = own.shared.slot.put(task) {
                    self.push_back(own, displaced, None);
                }
            }
            _ => self.push_by_lane(task),
        }
    }

    #[inline(never)]
    fn push_by_lane(&self, task: Runnable) {
        let credit = self.spend_credit();
        match (self.own_queues_for(&task), self.route.get()) {
            (Some(own), Route::Events) => {
                let allowance = Allowance::EVENT;
                match self.pool.queues.forward(EventTask { task, allowance }, own) {
                    // That worker may be stuck, or falling asleep.
                    Ok(()) => self.pool.notify(),
                    Err(event) => own.events.push(event),
                }
            }
            (Some(own), Route::BothLanes) => {
                let allowance = self.pass_on(&task, credit, own);
                if let Some(allowance) = allowance
                    && let Some(batch) = own.batch_to_join(MAX_EVENT_BATCH)
                {
                    batch.push(EventTask { task, allowance });
                    return self.notify(own);
                }
                let displaced_allowance = self.slot_allowance.replace(allowance);
                if let Some(displaced) = own.shared.slot.put(task) {
                    self.push_back(own, displaced, displaced_allowance);
                }
            }
            _ => self.inject(task, credit),
        }
    }

    /// The allowance of a task that the current one spawns or wakes, if that belongs in the event lane.
    fn pass_on(
        &self,
        task: &Runnable,
        credit: Option<u8>,
        own: &WorkerQueues,
    ) -> Option<Allowance> {
        let generations = self.generations.get();
        let stays_for_free = || {
            self.lane.get() == Lane::Events
                && generations > 0
                && !(task.is_new() && self.is_first_poll.get())
                && own.followers.len() + own.events.len() < SHORT_EVENT_LANE
        };
        (credit.is_some() || stays_for_free()).then(|| Allowance {
            credit: credit.unwrap_or(0),
            generations: generations.saturating_sub(1),
        })
    }

    /// Queues the task that was just polled, behind the others of its lane.
    #[inline(always)]
    pub(super) fn requeue(&self, task: Runnable) {
        let credit = match self.lane.get() {
            Lane::Events => self.credit.halve(),
            Lane::Backlog => None,
        };
        let Some(own) = self.own_queues_for(&task) else {
            return self.inject(task, credit);
        };
        // Left in the slot, a task could end up behind this one.
        self.share_slot();
        let has_company = !own.backlog.is_empty();
        match credit {
            Some(credit) => own.events.push(EventTask {
                task,
                allowance: Allowance::of_credit(credit),
            }),
            None => own.backlog.push(task),
        }
        if (has_company || credit.is_some() && own.stealable() > 1) && !own.shared.backoff.is_on() {
            self.pool.idle.offer().unpark();
        }
    }

    /// Puts a task at the back of its lane, where others may take it.
    #[inline(never)]
    pub(super) fn push_back(
        &self,
        own: &WorkerQueues,
        task: Runnable,
        allowance: Option<Allowance>,
    ) {
        match allowance {
            Some(allowance) => own.followers.push(EventTask { task, allowance }),
            None => own.backlog.push(task),
        }
        self.notify(own);
    }

    /// Moves the task in the next slot to the back of its lane.
    #[inline]
    pub(super) fn share_slot(&self) {
        if let Some(own) = &self.own
            && let Some(task) = own.shared.slot.take()
        {
            self.push_back(own, task, self.slot_allowance.take());
        }
    }

    /// To be called after a push to one of our deques.
    #[inline(always)]
    pub(super) fn notify(&self, own: &WorkerQueues) {
        if !own.shared.backoff.is_on() {
            self.pool.notify();
        }
    }

    /// Wakes what the driver has yielded, as the starts of new requests.
    pub(super) fn wake_events(&self, woken: &mut Vec<Waker>) {
        if woken.is_empty() {
            return;
        }
        if self.route.get() == Route::Injector {
            return wake_all(woken);
        }
        self.route.set(Route::Events);
        wake_all(woken);
        self.route.set(Route::BothLanes);
        // A lone task is as good as in the next slot: this worker is about to run it.
        if let Some(own) = self.own.as_ref().filter(|own| own.len() > 1) {
            self.notify(own);
        }
    }

    /// As [`context::spend_credit`](crate::context::spend_credit).
    #[inline]
    pub(crate) fn spend_credit(&self) -> Option<u8> {
        match (self.route.get(), self.lane.get()) {
            (Route::Events, _) => Some(EVENT_CREDIT),
            (_, Lane::Events) => self.credit.spend(),
            (_, Lane::Backlog) => None,
        }
    }

    /// Whether the event lane may have a task.
    #[inline]
    pub(super) fn uses_both_lanes(&self) -> bool {
        self.route.get() != Route::Backlog
    }

    pub(super) fn open_event_lane(&self) {
        self.route.set(Route::BothLanes);
    }

    /// The event lane is empty.
    pub(super) fn close_event_lane(&self) {
        self.route.set(Route::Backlog);
        self.lane.set(Lane::Backlog);
        self.slot_allowance.set(None);
    }

    /// The next poll is of this lane. In the event lane, it goes on with the current request.
    pub(super) fn switch_to(&self, lane: Lane) {
        self.lane.set(lane);
    }

    /// The next poll is of `taken`, which starts a request if it is in the event lane.
    pub(super) fn start(&self, Taken { task, allowance }: Taken) -> Runnable {
        self.lane.set(Lane::Backlog);
        if let Some(allowance) = allowance {
            self.suspend_request();
            self.credit.replace(allowance.credit);
            self.begin_generation(&task, allowance);
            self.route.set(Route::BothLanes);
            self.lane.set(Lane::Events);
        }
        task
    }

    pub(super) fn slot_has_follower(&self, own: &WorkerQueues) -> bool {
        self.slot_allowance.get().is_some() && !own.shared.slot.is_empty()
    }

    /// The next poll is of the current request's next task, if it has any.
    pub(super) fn next_follower(&self, own: &WorkerQueues) -> Option<Runnable> {
        let next = self
            .take_follower_in_slot(own)
            .or_else(|| own.followers.pop())?;
        // Its credit is the request's.
        self.begin_generation(&next.task, next.allowance);
        Some(next.task)
    }

    fn begin_generation(&self, task: &Runnable, allowance: Allowance) {
        self.generations.set(allowance.generations);
        self.is_first_poll.set(task.is_new());
    }

    fn take_follower_in_slot(&self, own: &WorkerQueues) -> Option<EventTask> {
        let allowance = self.slot_allowance.take()?;
        Some(EventTask {
            task: own.shared.slot.take()?,
            allowance,
        })
    }

    /// Puts the current request's waiting tasks behind the other requests, and splits its credit among them.
    pub(super) fn suspend_request(&self) {
        let Some(own) = &self.own else { return };
        let in_slot = self.take_follower_in_slot(own);
        let count = own.followers.len() + usize::from(in_slot.is_some());
        if count > 0 {
            let share = self.credit.replace(0) / u8::try_from(count).unwrap_or(u8::MAX);
            for mut follower in std::iter::from_fn(|| own.followers.pop()).chain(in_slot) {
                follower.allowance.credit = share;
                own.events.push(follower);
            }
            self.notify(own);
        }
    }

    /// From now on every task goes to the injector.
    pub(super) fn stop_taking_tasks(&self) {
        self.route.set(Route::Injector);
    }

    /// Has another thread take this runner's place until the guard is dropped, and says if none could.
    pub(crate) fn step_aside(&self) -> (impl Sized, io::Result<()>) {
        let pool = &self.pool;
        let no_backoff = self.own.as_ref().map(|own| own.shared.backoff.suspend());
        // It is likely to wait for this one.
        if let Some(task) = self.own.as_ref().and_then(|own| own.shared.slot.take()) {
            self.inject(task, Some(HANDED_CREDIT));
        }
        let aside = self.stats.step_aside();
        pool.idle.remove_runner(clock::now()).unpark();
        let back = scopeguard::guard((), |()| {
            pool.idle.add_runner(clock::now()).unpark();
            // An error here is about a stand-in for another blocked runner, which was told when it asked.
            drop(pool.change_demand(|demand| demand.blocked -= 1));
        });
        let mut within_cap = Ok(());
        let hired = pool.change_demand(|demand| within_cap = demand.add_blocked());
        ((back, aside, no_backoff), within_cap.and(hired))
    }

    #[inline]
    fn own_queues_for(&self, task: &Runnable) -> Option<&WorkerQueues> {
        self.own
            .as_ref()
            .filter(|_| task.meta().priority() == Priority::Normal)
    }

    #[inline(never)]
    fn inject(&self, task: Runnable, credit: Option<u8>) {
        // Shutdown cannot end while this runner is at work, so the task is not too late.
        drop(self.pool.inject(task, credit));
    }
}
