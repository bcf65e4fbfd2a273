//! What a runner does when it has no tasks of its own: search, then sleep.

use std::time::{Duration, Instant};

use filch_core::{Priority, Runnable, memory, sync};

use super::Runner;
use super::pace::Turn;
use super::patrol::Pulse;
use crate::queues;
use crate::sleep::{Duty, Rest, USES_TIMEOUTS};

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(if cfg!(filch_loom) { 0 } else { 10 });

/// A runner that runs dry within this many polls of waking is under a light load. A guess.
const POLLS_OF_A_LIGHT_LOAD: u64 = 4;

/// The work that a steal must bring to make up for the cache lines that it takes from its victim.
/// Measured: much less lets a chatty group be split, and more gains little.
const WORTHWHILE_HAUL: Duration = Duration::from_micros(20);

/// A nap follows once poor hauls outnumber worthwhile ones by this many.
const POOR_HAULS_BEFORE_NAP: u32 = 3;

/// Long against a poor haul, short against the sentinel's tick.
const NAP: Duration = Duration::from_micros(200);

/// Notices when stealing does not pay. Tiny tasks, or a group that wake each other all the time, run
/// faster on one core than on two, so a thief that keeps running dry leaves them alone for a while.
#[derive(Default)]
pub(super) struct Thrift {
    last_steal: Option<Instant>,
    poor_hauls: u32,
}

impl Thrift {
    fn ran_dry(&mut self, now: Instant) {
        if let Some(stolen_at) = self.last_steal.take() {
            self.poor_hauls = if now - stolen_at < WORTHWHILE_HAUL {
                self.poor_hauls + 1
            } else {
                self.poor_hauls.saturating_sub(1)
            };
        }
    }

    fn wants_nap(&self) -> bool {
        USES_TIMEOUTS && self.poor_hauls >= POOR_HAULS_BEFORE_NAP
    }

    /// One more poor haul after this will bring another nap.
    fn napped(&mut self) {
        self.poor_hauls = POOR_HAULS_BEFORE_NAP - 1;
    }
}

impl Runner {
    /// Looks for a task everywhere, for a short while.
    #[inline(never)]
    pub(super) fn search(&mut self) -> Option<Runnable> {
        let searching = self
            .searching
            .take()
            .unwrap_or_else(|| self.scheduler().start_searching());
        let spins = self.scheduler().is_only_searcher(&searching) && self.spinning_may_pay();
        self.searching = Some(searching);

        let start = sync::now();
        self.thrift.ran_dry(start);
        let mut now = start;
        loop {
            let found = self.search_once(now);
            if found.is_some() || !spins || self.thrift.wants_nap() || now - start >= SPIN {
                return found;
            }
            (0..16).for_each(|_| std::hint::spin_loop());
            now = sync::now();
        }
    }

    fn search_once(&mut self, now: Instant) -> Option<Runnable> {
        self.next_injected()
            .or_else(|| self.steal(now))
            .or_else(|| self.patrol.rescue(&self.post))
            .or_else(|| self.scheduler().queues.pop_injected(Priority::High))
            .or_else(|| self.scheduler().queues.pop_injected(Priority::Low))
    }

    fn steal(&mut self, now: Instant) -> Option<Runnable> {
        if self.thrift.wants_nap() {
            return None;
        }
        let (own, activity) = (self.post.own.as_ref(), &self.post.activity);
        let peers = self.post.scheduler.queues.peers();
        // Start somewhere else each time, so that thieves spread out.
        let (before, after) = peers
            .split_at((activity.index + activity.steal_operations.get() as usize) % peers.len());
        let task = after
            .iter()
            .chain(before)
            .find_map(|peer| peer.steal(own))?;
        activity.count_steal(1 + own.map_or(0, |own| own.deque.len()));
        self.thrift.last_steal = Some(now);
        Some(task)
    }

    /// With sockets, the next task most likely comes from the driver. So spinning helps only if another
    /// runner is there, and only under a light load: under a heavy one, the CPU has better uses.
    fn spinning_may_pay(&self) -> bool {
        let scheduler = self.scheduler();
        let is_light = self.post.activity.polls() - self.polls_at_rest <= POLLS_OF_A_LIGHT_LOAD;
        scheduler
            .driver()
            .is_none_or(|driver| !driver.has_sources())
            || (is_light && !scheduler.helm.is_vacant())
    }

    #[inline]
    pub(crate) fn stop_searching(&mut self) {
        if self.searching.is_some()
            && let Some(searching) = self.searching.take()
        {
            self.scheduler().stop_searching(searching);
        }
    }

    /// Sleeps until there may be work, or for `limit`, and comes back as a searcher.
    #[inline(never)]
    pub(crate) fn rest(&mut self, limit: Option<Duration>) {
        let post = self.post.clone();
        let scheduler = &post.scheduler;
        let searching = self
            .searching
            .take()
            .unwrap_or_else(|| scheduler.start_searching());
        let rest = if self.thrift.wants_nap() {
            Rest::Nap
        } else {
            Rest::Sleep
        };
        let mut now = sync::now();
        post.activity.add_busy_time(self.pace.lap(now));

        let may_sleep = scheduler.lie_down(searching, &self.parker, rest, post.own.is_none(), now);
        // Whoever sets these then empties the dorm, so either we see them here or it sees us there.
        if may_sleep && !scheduler.shutdown.has_begun() && !self.is_surplus() {
            post.activity.parks.add(1);
            match rest {
                Rest::Nap => self.parker.park(Some(NAP)),
                Rest::Sleep => self.sleep(limit, now),
            }
            post.activity.unparks.add(1);
            now = sync::now();
        }
        post.activity.beat(now);
        self.searching = Some(scheduler.get_up(&self.parker));

        self.polls_at_rest = post.activity.polls();
        self.pace.restart(now);
        self.shares.interrupt();
        self.wake_events();
        if rest == Rest::Nap {
            self.thrift.napped();
            self.take_turn(Turn::Full, now);
        }
    }

    /// Parks, in the driver if it is free, and does the sentinel's rounds if they fall to us.
    fn sleep(&mut self, limit: Option<Duration>, mut now: Instant) {
        let scheduler = &self.post.scheduler;
        let take_helm = || Some((scheduler.driver()?, scheduler.helm.try_take()?));
        let mut helm = take_helm();
        let mut was_sentinel = false;
        loop {
            let tick = match scheduler.duty(&self.parker, helm.is_some(), now) {
                Duty::GetUp => return,
                Duty::Patrol { tick } => {
                    let pulse = self.patrol.walk(&self.post, now);
                    // An injected task can be waiting for a searcher that is stuck in a waker.
                    if self.patrol.has_stuck()
                        || (was_sentinel && scheduler.queues.has_any_injected())
                    {
                        return;
                    }
                    if pulse == Pulse::None
                        && helm.is_none()
                        && let Some(taken) = take_helm()
                    {
                        helm = Some(taken);
                        continue;
                    }
                    Some(tick)
                }
                Duty::SleepOn => {
                    memory::trim_thread_cache();
                    None
                }
                Duty::Hibernate => {
                    memory::trim_thread_cache();
                    memory::release_reserve();
                    queues::free_old_buffers();
                    None
                }
            };
            was_sentinel = tick.is_some();
            let timeout = tick.into_iter().chain(limit).min();
            match &helm {
                Some((driver, at_helm)) => {
                    self.parker
                        .park_in(*driver, at_helm, timeout, &mut self.woken)
                }
                None => self.parker.park(timeout),
            }
            if limit.is_some() || !self.woken.is_empty() {
                return;
            }
            now = sync::now();
        }
    }
}
