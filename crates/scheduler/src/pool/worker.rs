//! The loop of a worker or a stand-in: poll its own tasks, with a tick now and then; search; park.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use filch_core::{OwnedTasks, Polled, Runnable, budget, memory};

use super::idle::{Searching, Sleeper};
use super::order::Order;
use super::queues::{Inlet, Queue, Reach, WorkerQueues};
use super::{Pool, WorkerContext, placement, shutdown, timed_poll};
use crate::Hook;
use crate::clock::{self, Instant};
use crate::config::call;
use crate::context::{self, Role};
use crate::driver::Woken;
use crate::observe::WorkerStats;
use crate::pace::{Pace, Tick};
use crate::poll::poll_task_and;
use crate::trim::Trimmer;
use crate::tuning::{MAX_TIME_WITHOUT_SOCKETS, POLLS_OF_A_LIGHT_LOAD, SLICE, SPIN, STUCK_AFTER};

pub(super) struct Worker {
    pub(super) cx: Rc<WorkerContext>,
    /// Where tasks that are first suspended here are recorded.
    owner: Arc<OwnedTasks>,
    order: Order,
    pace: Pace,
    trimmer: Trimmer,
    sleeper: Arc<Sleeper>,
    searching: Option<Searching>,
    /// The driver's wakers, between collecting and waking them.
    woken: Woken,
    /// From whom and when it last stole, until it runs dry.
    last_steal: Option<(usize, Instant)>,
    /// Whose queues it last compared with its own.
    last_compared: usize,
    /// When it last had a look at the sockets, or slept, or found none to look at.
    wanted_sockets_at: Instant,
    /// Whether the polls before its last timed tick were slow.
    polls_were_slow: bool,
    last_park: Duration,
    polls_at_last_park: u64,
    polls_at_last_fetch: u64,
}

/// Why a runner's loop ended.
#[derive(PartialEq)]
pub(super) enum Exit {
    ShutDown,
    /// A stand-in was no longer needed.
    Retired,
}

impl Worker {
    /// A stand-in has no queues of its `own`.
    pub(super) fn new(pool: Arc<Pool>, own: Option<WorkerQueues>, stats: Arc<WorkerStats>) -> Self {
        let now = clock::now();
        stats.instrument(pool.instruments.as_ref());
        Self {
            owner: pool.owner(stats.index),
            order: Order::new(now),
            pace: Pace::new(now),
            trimmer: Trimmer::default(),
            sleeper: Sleeper::new(own.is_none()),
            searching: None,
            woken: Woken::default(),
            last_steal: None,
            last_compared: stats.index,
            wanted_sockets_at: now,
            polls_were_slow: false,
            last_park: Duration::ZERO,
            polls_at_last_park: 0,
            polls_at_last_fetch: 0,
            cx: Rc::new(WorkerContext::new(pool, own, stats)),
        }
    }

    pub(super) fn run(mut self) -> Exit {
        let cx = self.cx.clone();
        let pool = &*cx.pool;
        let _role = context::assume(Role::Worker(cx.clone()));
        let _at_work = (
            cx.stats.start_work(),
            budget::suspend(),
            memory::enable_thread_cache(),
        );
        cx.stats.claim_for_this_thread();
        if let Some(seed) = &pool.seeder {
            seed(cx.stats.index as u64);
        }
        self.begin();
        scopeguard::defer!(pool.idle.remove_runner(clock::now()).unpark());
        while !pool.shutdown.has_begun() {
            if !self.step() {
                self.park();
            }
            if self.is_surplus()
                && pool
                    .stand_ins
                    .try_retire(|| pool.shutdown.try_remove_runner())
            {
                self.stop_searching();
                return Exit::Retired;
            }
        }
        self.stop_searching();
        cx.release_stand_in();
        // So the statistics of a worker do not depend on whether its thread ran before shutdown began.
        cx.stats.add_busy_time(self.pace.lap(clock::now()));
        drop(cx.stats.park());
        shutdown::clean_up(&cx);
        Exit::ShutDown
    }

    pub(super) fn begin(&mut self) {
        let now = clock::now();
        timed_poll::install();
        self.show_life(now);
        self.cx.pool.idle.add_runner(now);
    }

    /// Polls one task, if it can find any.
    #[inline(always)]
    pub(super) fn step(&mut self) -> bool {
        let next = self.order.next(&self.cx, self.pace.now());
        let Some(task) = next.or_else(|| self.search()) else {
            return false;
        };
        self.stop_searching();
        let (cx, pace) = (&*self.cx, &mut self.pace);
        task.set_last_worker(cx.stats.index);
        let (usage, mut steps) = (task.usage(), 0);
        let polled = poll_task_and(
            timed_poll::begin(pace, usage),
            task,
            &self.owner,
            &cx.stats,
            #[inline(always)]
            |task| {
                steps = pace.count_poll();
                task.set_usage(usage.after_poll(steps));
            },
        );
        match polled {
            Polled::Suspended => {}
            Polled::Woken(task) => {
                cx.stats.rescheduled.add(1);
                self.order.requeue(cx, task, pace.now());
            }
            Polled::Finished(finished) => {
                drop(finished);
                steps = pace.count_poll();
            }
        }
        cx.release_stand_in();
        if steps > 0 {
            self.order.charge(cx, steps);
        }
        if self.pace.is_check_due()
            && let Some(tick) = self.pace.check()
        {
            self.tick(tick);
        }
        true
    }

    /// Attends to everything that is not in our own queues.
    #[inline(never)]
    fn tick(&mut self, tick @ Tick { now, .. }: Tick) {
        self.order.tick(tick);
        if tick.is_timed {
            self.show_life(now);
            self.cx.pool.idle.show_life(now);
            self.cx.stats.add_busy_time(self.pace.lap(now));
            (self.cx.stats.heavy_polls).add(self.pace.take_heavy_poll().into());
            self.balance();
            // One slow poll may only have found the caches cold.
            let stay_slow = std::mem::replace(&mut self.polls_were_slow, tick.polls_were_slow);
            self.cx
                .set_polls_are_slow(stay_slow && tick.polls_were_slow);
        }
        // More events would only queue behind those that we have, unless they outrank them.
        let wants_sockets = (self.cx.own.as_ref()).is_none_or(|own| own[Queue::Ready].is_empty())
            || self.cx.pool.queues.has_ranks()
            || now - self.wanted_sockets_at >= MAX_TIME_WITHOUT_SOCKETS;
        if wants_sockets {
            self.wanted_sockets_at = now;
        }
        if self.cx.pool.driver.may_have_events(wants_sockets, now) {
            self.poll_driver();
            // Where a system call can take a slice, as in an emulator, every poll would otherwise be followed by one.
            let end = clock::recent();
            if tick.is_timed && end >= now + SLICE / 2 {
                self.pace.end_long_tick(end);
            }
        }
    }

    /// Tells the others that this runner is not stuck, and looks who is.
    fn show_life(&mut self, now: Instant) {
        let pool = &self.cx.pool;
        if let Some(own) = &self.cx.own {
            own.shared.heartbeat.beat(now);
            pool.dismiss_standby();
        }
        self.order.reach = self.reach(now);
        self.order.stuck.scan_if_due(pool.queues.peers(), now);
    }

    pub(super) fn poll_driver(&mut self) {
        self.order.may_have_missed_events = false;
        self.cx.pool.driver.poll(&mut self.woken);
        self.wake_events();
    }

    fn wake_events(&mut self) {
        if !self.woken.is_empty() {
            // A waker may block.
            self.stop_searching();
            self.cx.wake_events(&mut self.woken);
            self.pace.skip_to(clock::recent());
        }
    }

    /// Lets thieves try us again if it is time, and compares our queues with the next worker's. Without
    /// that, one task that never ends would keep this core while another worker has many.
    pub(super) fn balance(&mut self) {
        let (cx, peers) = (&*self.cx, self.cx.pool.queues.peers());
        let Some(own) = &cx.own else { return };
        if own.shared.backoff.tick() && own.stealable() > 0 {
            cx.notify(own);
        }
        let others = (1..=peers.len()).map(|step| (self.last_compared + step) % peers.len());
        let mut others =
            others.filter(|&index| index != own.index && peers[index].is_worth_a_look());
        let Some(index) = others.next() else { return };
        self.last_compared = index;
        let before = own.stealable();
        if own[Queue::Ready].is_empty() && self.order.has_bulk(cx) {
            peers[index].share(Queue::Ready, own);
        }
        peers[index].share(Queue::Heavy, own);
        peers[index].share(Queue::New, own);
        if let stolen @ 1.. = own.stealable().saturating_sub(before) {
            cx.stats.count_steal(stolen);
            cx.notify(own);
        }
    }

    /// Looks for a task everywhere, for a short while.
    #[inline(never)]
    fn search(&mut self) -> Option<Runnable> {
        if std::mem::take(&mut self.order.may_have_missed_events) && self.order.has_bulk(&self.cx) {
            if self.cx.pool.driver.may_have_events(true, self.pace.now()) {
                self.poll_driver();
            }
            if let Some(task) = self.order.next(&self.cx, self.pace.now()) {
                return Some(task);
            }
        }
        let idle = &self.cx.pool.idle;
        let searching = self.searching.get_or_insert_with(|| idle.start_searching());
        let spins =
            idle.is_only_searcher(searching) && self.spinning_may_pay() && !clock::is_simulated();
        let start = clock::now();
        if let Some((victim, stolen_at)) = self.last_steal.take() {
            let victim = &self.cx.pool.queues.peers()[victim];
            victim.shared.backoff.record_steal(start - stolen_at);
        }
        self.show_life(start);
        let mut now = start;
        loop {
            self.pace.skip_to(now);
            let found = self.search_once(now);
            if found.is_some() || !spins || now - start >= SPIN {
                return found;
            }
            (0..16).for_each(|_| std::hint::spin_loop());
            let before = std::mem::replace(&mut now, clock::now());
            self.cx.stats.add_spin_time(now - before);
        }
    }

    fn search_once(&mut self, now: Instant) -> Option<Runnable> {
        let own = (self.order.next(&self.cx, now)).or_else(|| self.fetch_batch(now));
        own.or_else(|| self.steal(now)).or_else(|| {
            let (queues, reach) = (&self.cx.pool.queues, self.order.reach);
            let inlet = [Inlet::High, Inlet::Low]
                .into_iter()
                .find(|&inlet| queues.offers(inlet, reach))?;
            self.order.next_ranked(&self.cx, inlet)
        })
    }

    /// Gets events of our own, if the alternative is to split a batch that its worker will soon be through.
    fn fetch_batch(&mut self, now: Instant) -> Option<Runnable> {
        let pool = &self.cx.pool;
        if self.cx.own.is_none() || !pool.driver.has_sources() || self.order.stuck.has_any() {
            return None;
        }
        let batch = placement::batch_to_spare(&pool.queues)?;
        pool.driver.poll(&mut self.woken);
        self.wanted_sockets_at = now;
        if self.woken.is_empty() {
            return None;
        }
        // Otherwise one busy socket could keep this core while the other worker has a queue. But one event
        // may stand for many tasks, so a worker that has made many polls since its last fetch waits and sees.
        let polls = self.cx.stats.polls();
        let recent_polls = polls - std::mem::replace(&mut self.polls_at_last_fetch, polls);
        let has_too_few = self.woken.len().max(recent_polls as usize) < batch / 2;
        let stolen = has_too_few.then(|| self.steal(now)).flatten();
        self.wake_events();
        stolen.or_else(|| self.order.next(&self.cx, now))
    }

    fn steal(&mut self, now: Instant) -> Option<Runnable> {
        let (cx, queues) = (&*self.cx, &self.cx.pool.queues);
        let (own, peers, reach) = (cx.own.as_ref(), queues.peers(), self.order.reach);
        // However poor a steal is, it comes before Low work.
        let ignores_backoff = queues.has_ranks() && queues.has(Inlet::Low);
        // Start somewhere else each time, so that thieves spread out.
        let first = (cx.stats.index + cx.stats.steal_operations.get() as usize) % peers.len();
        let mut victims = (first..peers.len()).chain(0..first);
        let (victim, task) = victims.find_map(|index| {
            let peer = &peers[index];
            // What it has not begun is the cheapest to move, and no reason to back off.
            if let Some(task) = peer.steal_from_inbox(own) {
                return Some((None, task));
            }
            let peer = Some(peer).filter(|peer| ignores_backoff || peer.is_worth_a_look())?;
            let bulk = || (reach == Reach::All).then(|| peer.steal(&Queue::BULK, own))?;
            Some((Some(index), peer.steal(&Queue::LIGHT, own).or_else(bulk)?))
        })?;
        cx.stats
            .count_steal(1 + own.map_or(0, WorkerQueues::stealable));
        cx.expect_followers();
        self.last_steal = own.and(victim).map(|victim| (victim, now));
        Some(self.order.begin_slice(cx, task))
    }

    /// Spinning pays if tasks have been coming at short intervals. With sockets, the next most likely comes
    /// from the driver: so only if another runner is there, and only under a light load, since under a heavy
    /// one the CPU has better uses.
    fn spinning_may_pay(&self) -> bool {
        let driver = &self.cx.pool.driver;
        let is_light = self.cx.stats.polls() - self.polls_at_last_park <= POLLS_OF_A_LIGHT_LOAD;
        self.last_park < SLICE && (!driver.has_sources() || (is_light && driver.is_locked()))
    }

    #[inline]
    pub(super) fn stop_searching(&mut self) {
        if self.searching.is_some() {
            self.stop_searching_now();
        }
    }

    #[inline(never)]
    fn stop_searching_now(&mut self) {
        let pool = &self.cx.pool;
        if let Some(searching) = self.searching.take() {
            pool.idle
                .stop_searching(searching, || pool.queues.has_work(Reach::All))
                .unpark();
        }
    }

    /// Sleeps until there may be work, and comes back as a searcher.
    #[inline(never)]
    pub(super) fn park(&mut self) {
        let cx = self.cx.clone();
        if self.trimmer.trim_if_due(cx.stats.polls(), clock::now()) {
            return;
        }
        self.call(&cx.pool.park_hooks.before);
        if cx.own.as_ref().is_none_or(|own| own.len() == 0) {
            let start = clock::now();
            cx.stats.add_busy_time(self.pace.lap(start));
            let now = self.sleep(&cx, start);
            (self.last_park, self.polls_at_last_park) = (now - start, cx.stats.polls());
            (self.pace, self.wanted_sockets_at) = (Pace::new(now), now);
            self.order.restart();
            if self.last_park >= STUCK_AFTER {
                self.polls_were_slow = false;
                cx.set_polls_are_slow(false);
            }
        }
        self.wake_events();
        self.call(&cx.pool.park_hooks.after);
    }

    /// Hooks and wakers may block, so a runner does not count as a searcher in them.
    fn call(&mut self, hook: &Option<Hook>) {
        if hook.is_some() {
            self.stop_searching();
            call(hook);
            self.pace.skip_to(clock::now());
        }
    }

    /// Returns the time at which it ended.
    fn sleep(&mut self, cx: &WorkerContext, mut now: Instant) -> Instant {
        let (pool, sleeper) = (&*cx.pool, self.sleeper.clone());
        cx.release_stand_in();
        let searching = (self.searching.take()).unwrap_or_else(|| pool.idle.start_searching());
        if let Some(own) = &cx.own {
            own.shared.heartbeat.park();
        }
        let expects_work_soon = self.last_park < STUCK_AFTER;
        let parked = (pool.idle).prepare_park(searching, &sleeper, &pool.driver, expects_work_soon);
        if cx.own.is_some() {
            cx.pool.dismiss_standby();
        }
        // Whoever sets the last two then rouses the sleepers, so either we see them or it sees us.
        if !(pool.queues.has_work(self.reach(now))
            || pool.shutdown.has_begun()
            || self.is_surplus())
        {
            let _parked = cx.stats.park();
            loop {
                parked.wait(self.trimmer.time_left(now), &mut self.woken);
                now = clock::now();
                let trim_is_due = self.trimmer.time_left(now) == Some(Duration::ZERO);
                if !self.woken.is_empty() || sleeper.is_roused() || trim_is_due {
                    break;
                }
            }
        }
        if let Some(own) = &cx.own {
            own.shared.heartbeat.beat(now);
        }
        self.searching = Some(pool.idle.finish_park(parked, now));
        now
    }

    fn reach(&self, now: Instant) -> Reach {
        match self.cx.own {
            Some(_) => Reach::All,
            None => self.cx.pool.reach_of_stand_ins(now),
        }
    }

    #[inline]
    fn is_surplus(&self) -> bool {
        self.cx.own.is_none() && self.cx.pool.stand_ins.has_surplus()
    }
}
