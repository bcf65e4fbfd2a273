//! The part of a runner that the tasks it polls can reach, through the thread's context.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use filch_core::{Priority, Runnable, unwind};

use crate::Scheduler;
use crate::activity::Activity;
use crate::queues::OwnQueue;
use crate::shutdown::Latecomer;
use crate::sleep::Source;

pub(crate) struct Post {
    pub(crate) scheduler: Arc<Scheduler>,
    /// Only workers have one.
    pub(crate) own: Option<OwnQueue>,
    pub(crate) activity: Arc<Activity>,
    pub(crate) route: Cell<Route>,
}

/// Where a worker puts the Normal tasks that are spawned or woken on its thread.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    /// The next slot: the task probably wants what the current one has just written.
    Slot,
    /// The back of the deque: the driver's events are served in the order in which they came. Nobody
    /// is notified until the whole batch is there.
    Deque,
    /// The injector: the worker has stopped taking tasks.
    Injector,
}

impl Post {
    pub(super) fn new(
        scheduler: Arc<Scheduler>,
        own: Option<OwnQueue>,
        activity: Arc<Activity>,
    ) -> Self {
        Self {
            scheduler,
            own,
            activity,
            route: Cell::new(Route::Slot),
        }
    }

    /// Queues a new task. After shutdown has begun, cancels it.
    #[inline]
    pub(crate) fn spawn(&self, task: Runnable) {
        if self.scheduler.shutdown.has_begun() {
            return self.scheduler.turn_away(Latecomer::Refused(task));
        }
        // This runner's own sweep will find the task, should shutdown have just begun.
        self.activity.spawned.add(1);
        self.push(task);
    }

    /// Queues a task that was spawned or woken on this thread.
    #[inline]
    pub(crate) fn push(&self, task: Runnable) {
        match self.own_queue_for(&task) {
            Some(own) if self.route.get() == Route::Slot => {
                if let Some(displaced) = own.slot.put(task) {
                    self.push_back(own, displaced);
                }
            }
            _ => self.push_past_slot(task),
        }
    }

    #[inline(never)]
    fn push_past_slot(&self, task: Runnable) {
        match self.own_queue_for(&task) {
            Some(own) if self.route.get() == Route::Deque => own.deque.push(task),
            _ => self.inject(task),
        }
    }

    /// Queues the task that was just polled, behind the others.
    #[inline(always)]
    pub(super) fn requeue(&self, task: Runnable) {
        let Some(own) = self.own_queue_for(&task) else {
            return self.inject(task);
        };
        // Left in the slot, a task would go behind this one when its streak ends.
        if let Some(next) = own.slot.take() {
            own.deque.push(next);
        }
        let has_company = !own.deque.is_empty();
        own.deque.push(task);
        if has_company {
            self.scheduler.offer(Source::Deque);
        }
    }

    #[inline(never)]
    pub(crate) fn push_back(&self, own: &OwnQueue, task: Runnable) {
        own.deque.push(task);
        self.scheduler.notify(Source::Deque);
    }

    /// Puts the task in the next slot where others will look.
    pub(crate) fn share_slot(&self) {
        if let Some(own) = &self.own
            && let Some(task) = own.slot.take()
        {
            self.push_back(own, task);
        }
    }

    #[inline]
    pub(super) fn has_own_tasks(&self) -> bool {
        self.own
            .as_ref()
            .is_some_and(|own| !own.deque.is_empty() || !own.slot.is_empty())
    }

    /// Turns the driver without waiting, unless another thread has it.
    pub(crate) fn turn_driver(&self, woken: &mut Vec<Waker>) {
        if let Some(driver) = self.scheduler.driver()
            && let Some(_at_helm) = self.scheduler.helm.try_take()
        {
            driver.turn(Some(Duration::ZERO), woken);
        }
    }

    /// Wakers are user code, so the caller must have left the helm.
    pub(crate) fn wake_in_order(&self, woken: &mut Vec<Waker>) {
        let route = self.route.get();
        if route == Route::Slot {
            self.route.set(Route::Deque);
        }
        woken
            .drain(..)
            .for_each(|waker| unwind::contain(|| waker.wake()));
        self.route.set(route);
        // A lone task is as good as in the next slot: this worker is about to run it.
        if let Some(own) = &self.own
            && own.deque.len() + usize::from(!own.slot.is_empty()) > 1
        {
            self.scheduler.notify(Source::Deque);
        }
        woken.shrink_to(MAX_KEPT_WAKERS);
    }

    #[inline]
    fn own_queue_for(&self, task: &Runnable) -> Option<&OwnQueue> {
        self.own
            .as_ref()
            .filter(|_| task.meta().priority() == Priority::Normal)
    }

    #[inline(never)]
    fn inject(&self, task: Runnable) {
        // Shutdown cannot end while this runner is at work, so the task is not too late.
        drop(self.scheduler.inject(task));
    }
}

/// The room for wakers that is kept after a burst of events.
const MAX_KEPT_WAKERS: usize = 4096;
