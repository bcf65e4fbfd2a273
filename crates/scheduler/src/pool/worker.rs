//! The loop of a worker or a stand-in: poll its own tasks, with a tick now and then; search; park.

use crate::clock::Instant;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use filch_core::{OwnedTasks, Polled, Priority, Runnable, memory};

use super::idle::{Moment, Searching, Sleeper};
use super::order::{self, Order};
use super::queues::WorkerQueues;
use super::stuck::StuckDetector;
use super::{Pool, WorkerContext, shutdown};
use crate::config::call;
use crate::context::{self, Role};
use crate::observe::WorkerStats;
use crate::pace::{Pace, Tick};
use crate::poll::poll_task;
use crate::trim::Trimmer;
use crate::tuning::{
    MAX_TIME_WITHOUT_SOCKETS, MAX_UNSPLIT_BATCH, PARK_WORTH_A_SPIN, PARK_WORTH_STAYING_ARMED,
    POLLS_OF_A_LIGHT_LOAD, SPIN, USES_TIMEOUTS,
};
use crate::{Hook, clock};
use filch_core::budget;

pub(super) struct Worker {
    pub(super) cx: Rc<WorkerContext>,
    /// Where tasks that are first suspended here are recorded.
    owner: Arc<OwnedTasks>,
    order: Order,
    pace: Pace,
    stuck: StuckDetector,
    trimmer: Trimmer,
    sleeper: Arc<Sleeper>,
    searching: Option<Searching>,
    /// The driver's wakers, between collecting and waking them.
    woken: Vec<Waker>,
    /// From whom and when it last stole, until it runs dry.
    last_steal: Option<(usize, Instant)>,
    /// Whose backlog it last compared with its own.
    last_compared: usize,
    /// When it last had a look at the sockets, or slept, or found none to look at.
    wanted_sockets_at: Instant,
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
        Self {
            owner: pool.owner(stats.index),
            order: Order::default(),
            pace: Pace::new(now),
            stuck: StuckDetector::new(now),
            trimmer: Trimmer::default(),
            sleeper: Sleeper::new(own.is_none()),
            searching: None,
            woken: Vec::new(),
            last_steal: None,
            last_compared: stats.index,
            wanted_sockets_at: now,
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
        // So the statistics of a worker do not depend on whether its thread ran before shutdown began.
        cx.stats.add_busy_time(self.pace.lap(clock::now()));
        drop(cx.stats.park());
        shutdown::clean_up(&cx);
        Exit::ShutDown
    }

    pub(super) fn begin(&mut self) {
        let now = clock::now();
        self.beat(now);
        self.cx.pool.idle.add_runner(now).unpark();
    }

    /// Polls one task, if it can find any.
    #[inline(always)]
    pub(super) fn step(&mut self) -> bool {
        let Some(task) = self
            .order
            .next(&self.cx, &mut self.stuck)
            .or_else(|| self.search())
        else {
            return false;
        };
        self.stop_searching();
        task.set_last_worker(self.cx.stats.index);
        match poll_task(task, &self.owner, &self.cx.stats) {
            Polled::Suspended => {}
            Polled::Woken(task) => self.cx.requeue(task),
            Polled::Finished(finished) => drop(finished),
        }
        if self.pace.count_poll() {
            self.check_clock();
        }
        true
    }

    #[inline(never)]
    fn check_clock(&mut self) {
        if let Some(tick) = self.pace.check() {
            self.tick(tick);
        }
    }

    /// Attends to everything that is not in our own queues.
    #[inline(never)]
    fn tick(&mut self, tick @ Tick { now, .. }: Tick) {
        if tick.is_timed {
            self.beat(now);
            self.cx.stats.add_busy_time(self.pace.lap(now));
            self.stuck.scan_if_due(self.cx.pool.queues.peers(), now);
            self.balance();
        }
        let (cx, pool) = (&*self.cx, &*self.cx.pool);
        // More events would only queue behind those that we have, unless they outrank them.
        let wants_sockets = cx.own.as_ref().is_none_or(|own| own.events.is_empty())
            || pool.queues.has_ranks()
            || now - self.wanted_sockets_at >= MAX_TIME_WITHOUT_SOCKETS;
        if wants_sockets {
            self.wanted_sockets_at = now;
        }
        self.order.tick(cx, tick);
        if pool.driver.may_have_events(wants_sockets, now) {
            self.poll_driver();
        }
    }

    pub(super) fn poll_driver(&mut self) {
        self.cx.pool.driver.poll(&mut self.woken);
        self.cx.wake_events(&mut self.woken);
    }

    /// Lets thieves try us again if it is time, and compares our backlog with the next worker's. Without
    /// that, one task that never ends would keep this core while another worker has a queue.
    pub(super) fn balance(&mut self) {
        let (cx, peers) = (&*self.cx, self.cx.pool.queues.peers());
        let Some(own) = &cx.own else { return };
        let own_len = own.backlog.len() + usize::from(!own.shared.slot.is_empty());
        if own.shared.backoff.tick() && own.stealable() > 0 {
            cx.notify(own);
        }
        let others = (1..=peers.len()).map(|step| (self.last_compared + step) % peers.len());
        let mut others =
            others.filter(|&index| index != own.index && peers[index].is_worth_a_look());
        let Some(index) = others.next() else { return };
        self.last_compared = index;
        let before = own.backlog.len();
        if peers[index].share_backlog(own, own_len) {
            cx.stats
                .count_steal(own.backlog.len().saturating_sub(before));
            cx.notify(own);
        }
    }

    /// Looks for a task everywhere, for a short while.
    #[inline(never)]
    fn search(&mut self) -> Option<Runnable> {
        let idle = &self.cx.pool.idle;
        let searching = self.searching.get_or_insert_with(|| idle.start_searching());
        let spins = idle.is_only_searcher(searching) && self.spinning_may_pay();
        let start = clock::now();
        let peers = self.cx.pool.queues.peers();
        if let Some((victim, stolen_at)) = self.last_steal.take() {
            peers[victim].shared.backoff.record_steal(start - stolen_at);
        }
        self.beat(start);
        self.stuck.scan_if_due(peers, start);
        let mut now = start;
        loop {
            let found = self.search_once(now);
            if found.is_some() || !spins || now - start >= SPIN {
                return found;
            }
            (0..16).for_each(|_| std::hint::spin_loop());
            now = clock::now();
        }
    }

    fn search_once(&mut self, now: Instant) -> Option<Runnable> {
        (self.order.next_injected(&self.cx))
            .or_else(|| self.fetch_batch(now))
            .or_else(|| self.steal(now))
            .or_else(|| order::rescue(&self.cx, &mut self.stuck))
            .or_else(|| order::next_ranked(&self.cx, Priority::High))
            .or_else(|| order::next_ranked(&self.cx, Priority::Low))
    }

    /// Gets events of our own, if the alternative is to split a batch that its worker will soon be through.
    fn fetch_batch(&mut self, now: Instant) -> Option<Runnable> {
        let pool = &self.cx.pool;
        if self.cx.own.is_none() || !pool.driver.has_sources() || self.stuck.has_any() {
            return None;
        }
        let batch = pool.queues.longest_batch();
        let batch = batch.filter(|batch| (1..=MAX_UNSPLIT_BATCH).contains(batch))?;
        pool.driver.poll(&mut self.woken);
        self.wanted_sockets_at = now;
        if self.woken.is_empty() {
            return None;
        }
        // Otherwise one busy socket could keep this core while the other worker has a queue. But one event
        // may stand for many tasks, so a worker that has made many polls since its last fetch waits and sees.
        let polls = self.cx.stats.polls();
        let recent_polls = polls - std::mem::replace(&mut self.polls_at_last_fetch, polls);
        let is_meagre = self.woken.len().max(recent_polls as usize) < batch / 2;
        let stolen = is_meagre.then(|| self.steal(now)).flatten();
        // A waker may block.
        self.stop_searching();
        self.cx.wake_events(&mut self.woken);
        stolen.or_else(|| self.order.next(&self.cx, &mut self.stuck))
    }

    fn steal(&mut self, now: Instant) -> Option<Runnable> {
        let (cx, queues) = (&*self.cx, &self.cx.pool.queues);
        let (own, peers) = (cx.own.as_ref(), queues.peers());
        // However poor a steal is, it comes before Low work.
        let ignores_backoff = queues.has_ranks() && queues.has_injected(Priority::Low);
        // Start somewhere else each time, so that thieves spread out.
        let first = (cx.stats.index + cx.stats.steal_operations.get() as usize) % peers.len();
        let mut victims = (first..peers.len()).chain(0..first);
        let (victim, taken) = victims.find_map(|index| {
            let peer = &peers[index];
            // What it has not begun is the cheapest to move, and no reason to back off.
            if let Some(taken) = peer.steal_from_inbox(own) {
                return Some((None, taken));
            }
            let peer = Some(peer).filter(|peer| ignores_backoff || peer.is_worth_a_look())?;
            Some((Some(index), peer.steal(own)?))
        })?;
        cx.stats
            .count_steal(1 + own.map_or(0, WorkerQueues::stealable));
        self.last_steal = own.and(victim).map(|victim| (victim, now));
        Some(order::start_taken(cx, taken))
    }

    /// Spinning pays if tasks have been coming at short intervals. With sockets, the next most likely comes
    /// from the driver: so only if another runner is there, and only under a light load, since under a heavy
    /// one the CPU has better uses.
    fn spinning_may_pay(&self) -> bool {
        let driver = &self.cx.pool.driver;
        let is_light = self.cx.stats.polls() - self.polls_at_last_park <= POLLS_OF_A_LIGHT_LOAD;
        self.last_park < PARK_WORTH_A_SPIN
            && (!driver.has_sources() || (is_light && driver.is_locked()))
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
                .stop_searching(searching, || pool.queues.has_work())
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
        }
        if !self.woken.is_empty() {
            self.stop_searching();
            cx.wake_events(&mut self.woken);
        }
        self.call(&cx.pool.park_hooks.after);
    }

    /// Hooks and wakers may block, so a runner does not count as a searcher in them.
    fn call(&mut self, hook: &Option<Hook>) {
        if hook.is_some() {
            self.stop_searching();
            call(hook);
        }
    }

    /// Returns the time at which it ended.
    fn sleep(&mut self, cx: &WorkerContext, mut now: Instant) -> Instant {
        let (pool, sleeper) = (&*cx.pool, self.sleeper.clone());
        let expects_work_soon = self.last_park < PARK_WORTH_STAYING_ARMED;
        let searching = self
            .searching
            .take()
            .unwrap_or_else(|| pool.idle.start_searching());
        if let Some(own) = &cx.own {
            own.shared.heartbeat.park();
        }
        let mut parked = (pool.idle).prepare_park(
            searching,
            &sleeper,
            &pool.driver,
            Moment {
                now,
                expects_work_soon,
            },
        );
        // Whoever sets the last two then rouses the sleepers, so either we see them or it sees us.
        if !(pool.queues.has_work() || pool.shutdown.has_begun() || self.is_surplus()) {
            let _parked = cx.stats.park();
            loop {
                parked.wait(self.trimmer.time_left(now), &mut self.woken);
                now = clock::now();
                let trim_is_due = self
                    .trimmer
                    .time_left(now)
                    .is_some_and(|left| left.is_zero());
                if !self.woken.is_empty() || sleeper.is_roused() || trim_is_due {
                    break;
                }
                // A task can also be waiting for a searcher that is trimming, or after a mere `offer`.
                self.stuck.scan_if_due(pool.queues.peers(), now);
                if self.stuck.has_any()
                    || (USES_TIMEOUTS && cfg!(not(filch_loom)) && pool.queues.has_work())
                {
                    break;
                }
                if !pool.idle.park_again(&mut parked, &pool.driver, now) {
                    break;
                }
            }
        }
        self.beat(now);
        let (searching, recruit) = pool.idle.finish_park(parked, now);
        recruit.unpark();
        self.searching = Some(searching);
        now
    }

    fn beat(&self, now: Instant) {
        if let Some(own) = &self.cx.own {
            own.shared.heartbeat.beat(now);
        }
    }

    #[inline]
    fn is_surplus(&self) -> bool {
        self.cx.own.is_none() && self.cx.pool.stand_ins.has_surplus()
    }
}
