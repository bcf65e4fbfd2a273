//! Which task a runner takes next, short of stealing.
//!
//! 1. If High or Low tasks are waiting, `shares` picks the class.
//! 2. A *guest* may go ahead of the runner's own tasks, every other poll at most: one from the injector
//!    after a tick, or one of a stuck worker's. On a stand-in it waits for a streak of events to end.
//! 3. If the event lane has tasks, `lanes` picks the lane. In that lane the current request's tasks go
//!    before the next request, but a task that it spawns or wakes may be put behind a short batch of others.
//! 4. Of the backlog, the next slot goes first, for a limited streak. Then the deque, then the injector.

use filch_core::{Priority, Runnable};

use super::WorkerContext;
use super::lanes::{Allowance, Lane, LaneShare};
use super::queues::{Taken, WorkerQueues};
use super::shares::Shares;
use super::stuck::StuckDetector;
use crate::clock;
use crate::pace::Tick;
use crate::tuning::{
    EVENT_CREDIT, INJECTOR_BATCHES_PER_TICK, MAX_SLOT_STREAK, MAX_STAND_IN_STREAK,
};

#[derive(Default)]
pub(super) struct Order {
    shares: Shares,
    lanes: LaneShare,
    /// Tasks in a row that came from the next slot.
    slot_streak: u32,
    /// Tasks in a row that a stand-in took from the event lane.
    event_streak: u32,
    injector_is_due: bool,
    served_guest: bool,
    /// How far back in the backlog the last injected task is, at most.
    injected_depth: usize,
    /// Whether the current request began before the last timed tick.
    request_is_long: bool,
}

impl Order {
    #[inline(always)]
    pub(super) fn next(
        &mut self,
        cx: &WorkerContext,
        stuck: &mut StuckDetector,
    ) -> Option<Runnable> {
        if cx.pool.queues.has_ranks() {
            self.next_by_priority(cx, stuck)
        } else {
            self.next_normal(cx, stuck)
        }
    }

    /// Lets the injectors, and then the deques, go ahead of the next slot.
    pub(super) fn tick(&mut self, cx: &WorkerContext, tick: Tick) {
        let Some(own) = &cx.own else { return };
        self.injector_is_due = true;
        self.slot_streak = MAX_SLOT_STREAK;
        if tick.is_timed
            && std::mem::replace(&mut self.request_is_long, true)
            && !own.events.is_empty()
        {
            cx.suspend_request();
        }
        let had_inbox = own.collect_inbox();
        if cx.pool.queues.move_injected_events(own) || had_inbox {
            cx.open_event_lane();
            cx.notify(own);
        }
    }

    /// The runner has slept, so the time since its last choice was nobody's.
    pub(super) fn restart(&mut self) {
        self.shares.interrupt();
        self.lanes = LaneShare::default();
    }

    #[inline(never)]
    fn next_by_priority(
        &mut self,
        cx: &WorkerContext,
        stuck: &mut StuckDetector,
    ) -> Option<Runnable> {
        let queues = &cx.pool.queues;
        let [high, low] = [Priority::High, Priority::Low].map(|class| queues.has_injected(class));
        let normal = cx.own.as_ref().is_some_and(|own| own.len() > 0)
            || stuck.has_any()
            || queues.has_injected(Priority::Normal)
            || (queues.peers().iter())
                .any(|peer| !peer.shared.heartbeat.is_parked() && peer.has_stealable());
        match self.shares.choose([high, normal, low], clock::now) {
            Priority::Normal => self.next_normal(cx, stuck),
            class => next_ranked(cx, class).or_else(|| self.next_normal(cx, stuck)),
        }
    }

    #[inline(always)]
    fn next_normal(&mut self, cx: &WorkerContext, stuck: &mut StuckDetector) -> Option<Runnable> {
        if (self.injector_is_due || stuck.rescue_is_due())
            && let Some(guest) = self.next_guest(cx, stuck)
        {
            return Some(guest);
        }
        let own_task = cx.own.as_ref().and_then(|own| {
            let event = cx
                .uses_both_lanes()
                .then(|| self.next_event(cx, own))
                .flatten();
            event.or_else(|| self.next_of_backlog(cx, own))
        });
        own_task.or_else(|| self.next_injected(cx))
    }

    /// A task of the event lane, unless it has none or it is the backlog's turn.
    #[inline(never)]
    fn next_event(&mut self, cx: &WorkerContext, own: &WorkerQueues) -> Option<Runnable> {
        loop {
            let in_slot = cx.slot_has_follower(own);
            if !in_slot && own.followers.is_empty() && own.events.is_empty() {
                self.lanes.end_events(clock::now);
                cx.close_event_lane();
                return None;
            }
            let has_backlog = !own.backlog.is_empty() || !(in_slot || own.shared.slot.is_empty());
            let lane = self.lanes.choose(has_backlog, clock::now);
            cx.switch_to(lane);
            let task = if lane == Lane::Backlog {
                if in_slot {
                    cx.share_slot();
                }
                self.next_of_backlog(cx, own)
            } else {
                cx.next_follower(own).or_else(|| {
                    self.request_is_long = false;
                    Some(cx.start(own.events.pop()?.into()))
                })
            };
            // Otherwise a thief was quicker.
            if task.is_some() {
                return task;
            }
        }
    }

    #[inline(always)]
    fn next_of_backlog(&mut self, cx: &WorkerContext, own: &WorkerQueues) -> Option<Runnable> {
        if let Some(task) = own.shared.slot.take() {
            if self.slot_streak < MAX_SLOT_STREAK || own.backlog.is_empty() {
                self.slot_streak = self.slot_streak.saturating_add(1);
                return Some(task);
            }
            cx.push_back(own, task, None);
        }
        self.slot_streak = 0;
        self.injected_depth = self.injected_depth.saturating_sub(1);
        own.backlog.pop()
    }

    #[inline(never)]
    fn next_guest(&mut self, cx: &WorkerContext, stuck: &mut StuckDetector) -> Option<Runnable> {
        if self.is_in_stand_in_streak(cx) || std::mem::take(&mut self.served_guest) {
            return None;
        }
        let rescued = stuck.rescue_is_due().then(|| rescue(cx, stuck)).flatten();
        let injector_is_due = std::mem::take(&mut self.injector_is_due);
        let guest = match (&cx.own, rescued) {
            (Some(own), None) if injector_is_due => self.take_injected(cx, own),
            // A rescue must not keep the injector waiting: its tasks move to the backlog meanwhile.
            (Some(own), rescued) if injector_is_due => {
                self.move_injected(cx, own);
                rescued
            }
            (None, Some(rescued)) => {
                self.event_streak = 0;
                Some(rescued)
            }
            (_, rescued) => rescued,
        };
        self.served_guest = guest.is_some();
        guest
    }

    /// Moves injected tasks to the backlog. The first runs at once, unless that would overtake others.
    fn take_injected(&mut self, cx: &WorkerContext, own: &WorkerQueues) -> Option<Runnable> {
        let overtakes = self.injected_depth > 0 && !own.backlog.is_empty();
        let first = (!overtakes).then(|| cx.pool.queues.pop_injected(Priority::Normal, None));
        self.move_injected(cx, own);
        Some(cx.start(Taken {
            task: first??,
            allowance: None,
        }))
    }

    fn move_injected(&mut self, cx: &WorkerContext, own: &WorkerQueues) {
        if (0..INJECTOR_BATCHES_PER_TICK)
            .take_while(|_| cx.pool.queues.move_injected(own))
            .count()
            > 0
        {
            self.injected_depth = own.backlog.len();
            cx.notify(own);
        }
    }

    /// For a runner that has no task of its own.
    #[inline(never)]
    pub(super) fn next_injected(&mut self, cx: &WorkerContext) -> Option<Runnable> {
        let queues = &cx.pool.queues;
        let Some(own) = &cx.own else {
            return self.next_for_stand_in(cx);
        };
        let forwarded = own.collect_inbox().then(|| own.events.pop()).flatten();
        if forwarded.is_some() && !own.events.is_empty() {
            // A runner that looked while they were on their way may have gone to sleep.
            cx.notify(own);
        }
        if let Some(event) = forwarded
            .map(Taken::from)
            .or_else(|| queues.pop_injected_event())
        {
            self.request_is_long = false;
            return Some(cx.start(event));
        }
        let task = queues.pop_injected(Priority::Normal, Some(own))?;
        self.injected_depth = own.backlog.len();
        if self.injected_depth > 0 {
            // A runner that looked while the batch was on its way may have gone to sleep.
            cx.notify(own);
        }
        Some(cx.start(Taken {
            task,
            allowance: None,
        }))
    }

    /// A stand-in shares by count, not by time: the tasks of its event lane are those that blocked workers
    /// wait for, and each other task, injected or rescued, may block one more thread.
    fn is_in_stand_in_streak(&self, cx: &WorkerContext) -> bool {
        cx.own.is_none()
            && self.event_streak < MAX_STAND_IN_STREAK
            && cx.pool.queues.has_injected_event()
    }

    fn next_for_stand_in(&mut self, cx: &WorkerContext) -> Option<Runnable> {
        let queues = &cx.pool.queues;
        if self.is_in_stand_in_streak(cx)
            && let Some(event) = queues.pop_injected_event()
        {
            self.event_streak += 1;
            return Some(cx.start(event));
        }
        self.event_streak = 0;
        let task = queues.pop_injected(Priority::Normal, None)?;
        Some(start_taken(
            cx,
            Taken {
                task,
                allowance: None,
            },
        ))
    }
}

/// Starts a task that came from an injector or another worker. On a stand-in any task starts a request,
/// so that what it spawns and then waits for is not queued behind all the others like it.
pub(super) fn start_taken(cx: &WorkerContext, Taken { task, allowance }: Taken) -> Runnable {
    let allowance = allowance.or(cx
        .own
        .is_none()
        .then_some(Allowance::of_credit(EVENT_CREDIT)));
    cx.start(Taken { task, allowance })
}

pub(super) fn rescue(cx: &WorkerContext, stuck: &mut StuckDetector) -> Option<Runnable> {
    let taken = stuck.rescue(cx.pool.queues.peers())?;
    cx.stats.count_steal(1);
    Some(start_taken(cx, taken))
}

/// A High or Low task. What a High one spawns or wakes does not wait behind the backlog.
pub(super) fn next_ranked(cx: &WorkerContext, class: Priority) -> Option<Runnable> {
    let task = cx.pool.queues.pop_injected(class, None)?;
    let allowance = (class == Priority::High).then_some(Allowance::of_credit(EVENT_CREDIT));
    Some(start_taken(cx, Taken { task, allowance }))
}
