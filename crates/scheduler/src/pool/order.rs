//! Which task a runner takes next, short of stealing, and where one waits that has had its time.
//!
//! [`Order::choose`] is the whole order. A choice holds for a *round*: the tasks that were then in one queue,
//! until the next tick.

use std::time::Duration;

use filch_core::{Id, Runnable, Usage, budget};

use super::queues::{Inlet, Peer, Queue, Reach, WorkerQueues};
use super::shares::{Class, Shares};
use super::stuck::StuckDetector;
use super::worker_context::{Place, WorkerContext};
use crate::clock::Instant;
use crate::pace::{STEP, Tick};
use crate::tuning::{BATCH, BULK_SHARE_DIVISOR, HEAVY_QUANTUM, LONGEST_DETOUR};

pub(super) struct Order {
    shares: Shares,
    pub(super) stuck: StuckDetector,
    pub(super) reach: Reach,
    round: Round,
    slice: Slice,
    /// How many heavy tasks are to be polled before new ones are let in again.
    heavy_left: usize,
    /// The same for those that wait for the whole pool.
    shared_heavy_left: usize,
    quantum: Quantum,
    admission: Admission,
    /// Whether the new queue holds what came from outside, and so goes before the rest of that.
    holds_injected: bool,
    /// Whether the last bulk task was admitted from outside.
    admitted_last: bool,
    /// For each class, whether a rescue had the last turn.
    rescued_last: [bool; 4],
    /// Where a stand-in last found a task that was not ready.
    last_source: usize,
    /// The ready tasks that a stand-in has taken in a row.
    ready_streak: usize,
    /// Whether light tasks have run since the driver was last asked for more.
    pub(super) may_have_missed_events: bool,
}

struct Round {
    queue: Queue,
    left: usize,
}

/// The time for which a heavy task that yields only for time goes on before the other heavy ones.
struct Quantum {
    /// Which was last polled with that right.
    task: Option<Id>,
    began: Instant,
    length: Duration,
}

#[derive(Default)]
struct Slice {
    /// The count of polls before the head's.
    began_at_poll: u64,
    steps: u64,
    steps_of_head: u64,
    /// Whether the head is new or heavy, so that new tasks which it leaves over only go on with its work.
    continues_work: bool,
}

/// Whether a spawn from outside may go first, so that no amount of other work shuts it out.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Admission {
    No,
    /// After a timed tick, unless it is one of a crowd.
    BeforeBulk,
    /// After a counted one.
    BeforeAll,
}

impl Order {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            shares: Shares::default(),
            stuck: StuckDetector::new(now),
            reach: Reach::All,
            round: Round {
                queue: Queue::Ready,
                left: 0,
            },
            slice: Slice::default(),
            heavy_left: 0,
            shared_heavy_left: 0,
            quantum: Quantum {
                task: None,
                began: now,
                length: Duration::ZERO,
            },
            admission: Admission::No,
            holds_injected: false,
            admitted_last: false,
            rescued_last: [false; 4],
            last_source: 0,
            ready_streak: 0,
            may_have_missed_events: false,
        }
    }

    #[inline(always)]
    pub(super) fn next(&mut self, cx: &WorkerContext, now: Instant) -> Option<Runnable> {
        if !cx.pool.queues.has_ranks() {
            if let Some(follower) = cx.next_follower() {
                return Some(follower);
            }
            if self.round.left > 0
                && let Some(head) = cx.own.as_ref()?[self.round.queue].pop()
            {
                self.round.left -= 1;
                return Some(self.begin_slice(cx, head));
            }
        }
        self.choose(cx, now)
    }

    /// The order of tasks.
    #[inline(never)]
    fn choose(&mut self, cx: &WorkerContext, now: Instant) -> Option<Runnable> {
        self.end_round();
        let waiting = self.waiting(cx);
        let head = match (self.shares.choose(waiting, now), &cx.own) {
            (Class::High, _) => return self.next_ranked(cx, Inlet::High),
            (Class::Low, _) => return self.next_ranked(cx, Inlet::Low),
            (_, None) => self.next_for_stand_in(cx),
            (_, Some(_)) if cx.followers() > 0 => return cx.next_follower(),
            (Class::Light, Some(own)) => (self.admit(cx, own, Admission::BeforeAll))
                .or_else(|| self.rescue_in_turn(cx, Class::Light))
                .or_else(|| self.begin_round(own, Queue::Ready, usize::MAX))
                .or_else(|| cx.pool.queues.pop(Inlet::Ready))
                .or_else(|| self.rescue(cx, Peer::rescue_light))
                .inspect(|_| self.may_have_missed_events = true),
            // The worker asks the driver, and then chooses again.
            (Class::Bulk, _) if self.may_have_missed_events && !waiting[Class::Light as usize] => {
                None
            }
            (Class::Bulk, Some(own)) => (self.admit_in_turn(cx, own))
                .or_else(|| {
                    let rescued = self.rescue_in_turn(cx, Class::Bulk);
                    rescued.inspect(|task| self.give_quantum(task, own, now))
                })
                .or_else(|| self.resume_interrupted(own))
                .or_else(|| self.next_heavy_or_new(cx, own, now))
                .or_else(|| self.rescue(cx, Peer::rescue_bulk))
                .inspect(|_| own.shared.heartbeat.turn_to_bulk()),
        };
        Some(self.begin_slice(cx, head?))
    }

    /// Which classes have a task for this runner. A worker first collects what was left for it.
    #[inline]
    fn waiting(&self, cx: &WorkerContext) -> [bool; 4] {
        let (queues, peers) = (&cx.pool.queues, cx.pool.queues.peers());
        let [high, low] = [Inlet::High, Inlet::Low]
            .map(|inlet| queues.has_ranks() && queues.offers(inlet, self.reach));
        // Low work must not keep a core while another worker has a queue.
        let elsewhere = || {
            low && (peers.iter())
                .any(|peer| !peer.shared.heartbeat.is_parked() && peer.has_stealable(Reach::All))
        };
        let Some(own) = &cx.own else {
            let normal = [Inlet::Ready, Inlet::Heavy, Inlet::New]
                .iter()
                .any(|&inlet| queues.offers(inlet, self.reach));
            return [
                high,
                normal || self.stuck.has_any() || elsewhere(),
                false,
                low,
            ];
        };
        // Slow tasks are taken one at a time, so that the pool serves them in the order of their coming.
        let collected = own.take_all(&own.shared.inbox, Queue::Ready)
            | (!cx.polls_are_slow() && own.take_all(&queues[Inlet::Ready], Queue::Ready));
        if collected && own.len() > 1 {
            // A runner that looked while they were on their way may have gone to sleep.
            cx.notify(own);
        }
        let bulk = self.has_bulk(cx);
        let light = !own[Queue::Ready].is_empty()
            || queues.has(Inlet::Ready)
            || cx.followers() > 0
            || self.stuck.any(peers, Peer::has_light)
            || (!bulk && elsewhere());
        [high, light, bulk, low]
    }

    #[inline]
    pub(super) fn has_bulk(&self, cx: &WorkerContext) -> bool {
        cx.own.as_ref().is_some_and(WorkerQueues::has_bulk)
            || cx.pool.queues.has(Inlet::New)
            || cx.pool.queues.has(Inlet::Heavy)
            || self.stuck.any(cx.pool.queues.peers(), Peer::has_bulk)
    }

    /// A slice that has followers goes on, so that it ends however often it is interrupted.
    pub(super) fn next_ranked(&mut self, cx: &WorkerContext, inlet: Inlet) -> Option<Runnable> {
        let task = cx.pool.queues.pop(inlet)?;
        Some(if cx.followers() > 0 {
            task
        } else {
            self.begin_slice(cx, task)
        })
    }

    /// Takes the first task of a round of at most `most`.
    #[inline]
    fn begin_round(&mut self, own: &WorkerQueues, queue: Queue, most: usize) -> Option<Runnable> {
        let first = own[queue].pop()?;
        self.round = Round {
            queue,
            left: own[queue].len().min(most - 1),
        };
        if self.stuck.rescue_is_due() {
            self.end_round();
        }
        Some(first)
    }

    #[inline]
    fn end_round(&mut self) {
        if self.round.queue == Queue::Heavy {
            self.heavy_left += self.round.left;
        }
        self.round.left = 0;
    }

    /// A wake usually brings the task's next job, such as a connection's next request. That must not run in the
    /// quantum of the last one, ahead of jobs that came earlier.
    fn resume_interrupted(&mut self, own: &WorkerQueues) -> Option<Runnable> {
        let task = own[Queue::Interrupted].pop()?;
        self.quantum.task = (!task.is_notified()).then_some(task.meta().id);
        Some(task)
    }

    /// A task that is rescued may be in the middle of its job, and at the back of the queue it would wait for all
    /// the others a second time. So it joins the quantum that is under way, which then lasts twice as long.
    fn give_quantum(&mut self, task: &Runnable, own: &WorkerQueues, now: Instant) {
        let (began, length) = match own[Queue::Interrupted].is_empty() {
            true => (now, HEAVY_QUANTUM),
            false => (self.quantum.began, 2 * HEAVY_QUANTUM),
        };
        self.quantum = Quantum {
            task: Some(task.meta().id),
            began,
            length,
        };
    }

    /// Polls each heavy task once, then lets new ones in for a round, and so on. So a burst is let in as fast
    /// as it is finished.
    fn next_heavy_or_new(
        &mut self,
        cx: &WorkerContext,
        own: &WorkerQueues,
        now: Instant,
    ) -> Option<Runnable> {
        self.heavy_left = self.heavy_left.min(own[Queue::Heavy].len());
        let queues = &cx.pool.queues;
        if self.heavy_left == 0 && !(self.shared_heavy_left > 0 && queues.has(Inlet::Heavy)) {
            self.heavy_left = own[Queue::Heavy].len();
            self.shared_heavy_left = queues[Inlet::Heavy].len().div_ceil(queues.peers().len());
            self.refill_new(cx, own);
            if let Some(task) = self.begin_round(own, Queue::New, usize::MAX) {
                return Some(task);
            }
            // A few tasks that yield at once must not spend a ninth of the time on that.
            if self.heavy_left + self.shared_heavy_left < BULK_SHARE_DIVISOR as usize {
                self.shares.forfeit(Class::Bulk);
            }
        }
        let most = std::mem::take(&mut self.heavy_left);
        let own_task = (most > 0).then(|| self.begin_round(own, Queue::Heavy, most));
        let task = own_task.flatten().or_else(|| {
            self.shared_heavy_left = self.shared_heavy_left.saturating_sub(1);
            queues.pop(Inlet::Heavy)
        })?;
        self.give_quantum(&task, own, now);
        Some(task)
    }

    /// Fetches a batch of spawns from outside, if the new queue is empty.
    fn refill_new(&mut self, cx: &WorkerContext, own: &WorkerQueues) {
        if own[Queue::New].is_empty() {
            self.holds_injected = own.take_batch(&cx.pool.queues[Inlet::New], Queue::New);
            if own[Queue::New].len() > 1 {
                // A runner that looked while the batch was on its way may have gone to sleep.
                cx.notify(own);
            }
        }
    }

    /// The oldest spawn from outside, if a tick has given it this much right.
    fn admit(
        &mut self,
        cx: &WorkerContext,
        own: &WorkerQueues,
        needed: Admission,
    ) -> Option<Runnable> {
        if self.admission < needed {
            return None;
        }
        let (queues, admission) = (
            &cx.pool.queues,
            std::mem::replace(&mut self.admission, Admission::No),
        );
        let reach = if admission == Admission::BeforeAll {
            Reach::All
        } else {
            Reach::Light
        };
        // A batch is shorter than a crowd. If the queue is longer, it has other tasks too.
        let is_fetched = self.holds_injected && own[Queue::New].len() <= BATCH;
        let is_crowd = queues.has(Inlet::New) && !queues.offers(Inlet::New, reach);
        let fetched = (is_fetched && !is_crowd)
            .then(|| own[Queue::New].pop())
            .flatten();
        fetched.or_else(|| (!is_crowd).then(|| queues.pop(Inlet::New))?)
    }

    /// Spawns from outside and other bulk work take turns.
    fn admit_in_turn(&mut self, cx: &WorkerContext, own: &WorkerQueues) -> Option<Runnable> {
        let task = (!self.admitted_last)
            .then(|| self.admit(cx, own, Admission::BeforeBulk))
            .flatten();
        self.admitted_last = task.is_some();
        task
    }

    /// So do a stuck worker's tasks and our own.
    fn rescue_in_turn(&mut self, cx: &WorkerContext, class: Class) -> Option<Runnable> {
        let is_due = self.stuck.rescue_is_due() && !self.rescued_last[class as usize];
        self.rescued_last[class as usize] = is_due;
        let take = if class == Class::Light {
            Peer::rescue_light
        } else {
            Peer::rescue_bulk
        };
        is_due.then(|| self.rescue(cx, take))?
    }

    fn rescue(
        &mut self,
        cx: &WorkerContext,
        take: fn(&Peer) -> Option<Runnable>,
    ) -> Option<Runnable> {
        let task = self.stuck.rescue(cx.pool.queues.peers(), take)?;
        cx.stats.count_steal(1);
        Some(task)
    }

    /// A stand-in shares by count, not by time: ready tasks are those that blocked workers wait for, and each
    /// other task may block one more thread.
    fn next_for_stand_in(&mut self, cx: &WorkerContext) -> Option<Runnable> {
        let queues = &cx.pool.queues;
        if self.ready_streak < BATCH
            && let Some(task) = queues.pop(Inlet::Ready)
        {
            self.ready_streak += 1;
            return Some(task);
        }
        self.ready_streak = 0;
        let (first, reach) = (self.last_source + 1, self.reach);
        let injected = |inlet| queues.offers(inlet, reach).then(|| queues.pop(inlet))?;
        let other = (first..first + 4).find_map(|source| {
            self.last_source = source % 4;
            match self.last_source {
                0 => injected(Inlet::New),
                1 => self.rescue(cx, Peer::rescue_light),
                2 => injected(Inlet::Heavy),
                _ => (reach == Reach::All).then(|| self.rescue(cx, Peer::rescue_bulk))?,
            }
        });
        other.or_else(|| queues.pop(Inlet::Ready))
    }

    /// The next poll is of `head`, which was waiting in a queue.
    #[inline(always)]
    pub(super) fn begin_slice(&mut self, cx: &WorkerContext, head: Runnable) -> Runnable {
        self.slice = Slice {
            began_at_poll: cx.stats.polls(),
            steps: 0,
            steps_of_head: 0,
            continues_work: head.is_new() || head.usage() >= Usage::HEAVY,
        };
        cx.begin_slice(&head);
        head
    }

    /// Charges the slice for a poll, and ends it if it is used up. The first follower always gets its poll:
    /// it may be a consumer that would otherwise fall behind.
    #[inline(never)]
    pub(super) fn charge(&mut self, cx: &WorkerContext, steps: u64) {
        let slice = &mut self.slice;
        slice.steps += steps;
        let followers_polled = cx.stats.polls().saturating_sub(slice.began_at_poll + 1);
        if followers_polled == 0 {
            slice.steps_of_head = slice.steps;
            if cx.serves_event() {
                cx.pool.long_requests.count(steps > Usage::STEPS.into());
            }
        } else if slice.steps >= Usage::STEPS.into() {
            // New tasks are taken to cost what their like have just cost.
            let steps_left =
                (slice.steps - slice.steps_of_head) * cx.followers() as u64 / followers_polled;
            let are_costly = u128::from(steps_left) > LONGEST_DETOUR.as_nanos() / STEP.as_nanos();
            cx.end_slice(match (are_costly, slice.continues_work) {
                (true, _) => Place::LongPolls,
                (false, true) => Place::Own(Queue::Heavy),
                (false, false) => Place::Own(Queue::Ready),
            });
        }
    }

    /// Queues a task that has yielded.
    #[inline(always)]
    pub(super) fn requeue(&mut self, cx: &WorkerContext, task: Runnable, now: Instant) {
        // An event brings a new job, which must not inherit what the last one left of its quantum.
        let has_quantum = |quantum: &Quantum| {
            quantum.task == Some(task.meta().id)
                && now < quantum.began + quantum.length
                && !cx.serves_event()
        };
        match task.usage() {
            _ if budget::ran_out_of_time() && has_quantum(&self.quantum) => {
                cx.requeue(task, Queue::Interrupted)
            }
            usage if usage >= Usage::LONG_POLL || budget::ran_out_of_time() => {
                cx.requeue_long(task)
            }
            Usage::HEAVY => cx.requeue(task, Queue::Heavy),
            _ => cx.requeue(task, Queue::Ready),
        }
    }

    pub(super) fn tick(&mut self, tick: Tick) {
        self.end_round();
        if tick.is_counted {
            self.admission = Admission::BeforeAll;
        } else if self.admission == Admission::No {
            self.admission = Admission::BeforeBulk;
        }
    }

    /// The runner has slept, so the time since its last choice was nobody's.
    pub(super) fn restart(&mut self) {
        self.shares.interrupt();
        self.quantum.task = None;
    }
}
