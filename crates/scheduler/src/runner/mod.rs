//! The loop of a thread that polls tasks.
//!
//! It takes its own tasks while it has any (`order`), then searches and sleeps (`idle`). Every so
//! often (`pace`) it gives the injector and the driver a turn, and looks for stuck workers (`patrol`).
//! When tasks of different priorities are waiting, `shares` says whose turn it is.

mod idle;
mod order;
mod pace;
mod patrol;
mod post;
mod shares;

use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use filch_core::{Finished, Meta, Owner, Polled, Runnable, sync, unwind};

use self::idle::Thrift;
use self::order::Order;
use self::pace::Pace;
pub(crate) use self::pace::Turn;
use self::patrol::Patrol;
pub(crate) use self::post::{Post, Route};
use self::shares::Shares;
use crate::activity::Activity;
use crate::parker::Parker;
use crate::queues::OwnQueue;
use crate::sleep::Searching;
use crate::{Scheduler, budget, context};

pub(crate) struct Runner {
    pub(crate) post: Rc<Post>,
    /// Where tasks that are first suspended here are recorded.
    home: Arc<Owner>,
    parker: Arc<Parker>,
    searching: Option<Searching>,
    /// The driver's wakers, between collecting and waking them.
    woken: Vec<Waker>,
    order: Order,
    pace: Pace,
    patrol: Patrol,
    shares: Shares,
    thrift: Thrift,
    /// The count of polls when it last woke.
    polls_at_rest: u64,
}

impl Runner {
    pub(crate) fn worker(scheduler: Arc<Scheduler>, own: OwnQueue) -> Self {
        let activity = scheduler.roster.workers[own.index].clone();
        Self::new(scheduler, Some(own), activity)
    }

    pub(crate) fn new(
        scheduler: Arc<Scheduler>,
        own: Option<OwnQueue>,
        activity: Arc<Activity>,
    ) -> Self {
        let now = sync::now();
        Self {
            home: scheduler.roster.owner(&scheduler, activity.index),
            parker: Arc::default(),
            searching: None,
            woken: Vec::new(),
            order: Order::default(),
            pace: Pace::new(now),
            patrol: Patrol::new(now),
            shares: Shares::default(),
            thrift: Thrift::default(),
            polls_at_rest: 0,
            post: Rc::new(Post::new(scheduler, own, activity)),
        }
    }

    /// Polls tasks until the runtime shuts down or, for a stand-in, until it is no longer needed.
    /// Returns whether it retired for that reason.
    pub(crate) fn run(mut self) -> bool {
        self.on_post(Self::work)
    }

    fn work(&mut self) -> bool {
        let mut retired = false;
        while !retired && !self.scheduler().shutdown.has_begun() {
            match self.next_task().or_else(|| self.search()) {
                Some(task) => self.poll(task, |_| {}),
                None => self.rest(None),
            }
            retired = self.is_surplus() && self.scheduler().stand_ins.try_retire();
        }
        self.stop_searching();
        if retired {
            self.scheduler().shutdown.clock_out();
        } else {
            self.clean_up();
        }
        retired
    }

    /// Makes this thread the runner while `body` runs.
    pub(crate) fn on_post<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let post = self.post.clone();
        post.scheduler.arrive();
        let _departs = unwind::defer(|| post.scheduler.depart(sync::now()));
        let _unlimited = budget::suspend();
        context::at_post(Some(&post), || body(self))
    }

    /// Polls a task. If it finishes, `on_finish` sees it before its joiner can.
    #[inline]
    pub(crate) fn poll(&mut self, task: Runnable, on_finish: impl FnOnce(&mut Finished)) {
        self.begin_poll(task.meta());
        let polled = task.run(&self.home);
        self.post.activity.end_poll();
        match polled {
            Polled::Suspended => {}
            Polled::Woken(task) => self.post.requeue(task),
            Polled::Finished(mut finished) => {
                self.post.activity.finished.add(1);
                on_finish(&mut finished);
            }
        }
        self.count_poll();
    }

    #[inline]
    pub(crate) fn begin_poll(&mut self, meta: &Meta) {
        self.stop_searching();
        self.post.activity.begin_poll(meta);
        budget::refill();
    }

    #[inline]
    pub(crate) fn count_poll(&mut self) {
        if self.pace.count_poll() {
            self.check_clock();
        }
    }

    #[inline(never)]
    fn check_clock(&mut self) {
        let now = sync::now();
        self.post.activity.beat(now);
        let elapsed = self.pace.lap(now);
        self.post.activity.add_busy_time(elapsed);
        if let Some(turn) = self.pace.check(elapsed) {
            self.take_turn(turn, now);
        }
    }

    /// Attends to everything that is not in our own queues.
    pub(crate) fn take_turn(&mut self, turn: Turn, now: Instant) {
        self.order.take_turn();
        self.patrol.walk_if_due(&self.post, now);
        let Some(driver) = self.scheduler().driver() else {
            return;
        };
        // An event may be for a task that outranks the backlog.
        let wants_sockets = turn == Turn::Full || self.scheduler().queues.has_ranks();
        if (wants_sockets && driver.has_sources()) || driver.has_due_timer(now) {
            self.poll_driver();
        }
    }

    /// Takes the driver's events, without waiting.
    pub(crate) fn poll_driver(&mut self) {
        self.post.turn_driver(&mut self.woken);
        self.wake_events();
    }

    fn wake_events(&mut self) {
        if !self.woken.is_empty() {
            self.post.wake_in_order(&mut self.woken);
            self.pace
                .set_backlog(self.post.own.as_ref().map_or(0, |own| own.deque.len()));
        }
    }

    #[inline]
    fn is_surplus(&self) -> bool {
        self.post.own.is_none() && self.scheduler().stand_ins.has_surplus()
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.post.scheduler
    }
}
