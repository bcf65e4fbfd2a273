//! The scheduler's view of timers and sockets, and the rule that one thread turns them at a time.

// WebAssembly without an OS has no clock to start a driver with.
#[cfg_attr(
    any(
        not(feature = "driver"),
        all(target_family = "wasm", target_os = "unknown")
    ),
    path = "absent.rs"
)]
mod own;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;
use std::time::Duration;

use filch_core::sync::AtomicBool;
use filch_core::unwind;

pub(crate) use self::own::OwnDriver;
use crate::clock::Instant;
use crate::parker::{Interrupt, Parker};
use crate::tuning::KEPT_CAPACITY;

/// A source of wakers. An interrupt ends the current turn, or else the next one that would wait.
pub(crate) trait Driver: Interrupt {
    /// Waits for events, at most for `timeout`, and appends their wakers, oldest first. It may
    /// return early. Returns how many at the end are timers'. Never called on two threads at once.
    fn turn(&self, timeout: Option<Duration>, woken: &mut Vec<Waker>) -> usize;

    /// Whether events can arrive that only a turn would notice.
    fn has_sources(&self) -> bool;

    /// Whether a turn may have anything to do with timers, at any time.
    fn has_timers(&self) -> bool {
        true
    }

    /// Whether a turn would fire a timer.
    fn has_due_timer(&self, now: Instant) -> bool;

    /// Has `waker` woken by each interrupt that ends a wait.
    fn wake_on_interrupt(&self, _waker: Waker) {}

    /// Begins, or goes on with, a wait that another event loop does for it. Returns the time until a turn is due.
    fn wait_elsewhere(&self) -> Option<Duration> {
        None
    }

    /// Ends that wait, and appends the wakers of the events that have come.
    fn stop_waiting_elsewhere(&self, _woken: &mut Vec<Waker>) {}

    /// Hands over every waker. There are no turns during or after this.
    fn shut_down(&self, woken: &mut Vec<Waker>);
}

/// A runtime's driver, if it has one, behind a lock that nobody waits for.
#[derive(Default)]
pub(crate) struct DriverLock {
    driver: Option<Arc<dyn Driver>>,
    is_locked: AtomicBool,
}

/// The right to turn the driver.
pub(crate) struct DriverGuard<'a> {
    driver: &'a Arc<dyn Driver>,
    is_locked: &'a AtomicBool,
}

impl DriverLock {
    #[allow(dead_code, reason = "a build without a driver never calls it")]
    pub(crate) fn new(driver: Arc<dyn Driver>) -> Self {
        Self {
            driver: Some(driver),
            is_locked: AtomicBool::new(false),
        }
    }

    pub(crate) fn try_lock(&self) -> Option<DriverGuard<'_>> {
        let (driver, is_locked) = (self.driver.as_ref()?, &self.is_locked);
        // Ordering: Acquire pairs with the guard's drop, and shows the previous turn's work.
        let locked = is_locked.fetch_update(Acquire, Relaxed, |was| (!was).then_some(true));
        locked.ok().map(|_| DriverGuard { driver, is_locked })
    }

    pub(crate) fn is_locked(&self) -> bool {
        // Ordering: none; this only decides whether to spin, or to rouse a sleeper.
        self.is_locked.load(Relaxed)
    }

    /// Whether there is a driver, and nobody is in it.
    pub(crate) fn is_unattended(&self) -> bool {
        self.driver.is_some() && !self.is_locked()
    }

    pub(crate) fn has_sources(&self) -> bool {
        self.driver
            .as_ref()
            .is_some_and(|driver| driver.has_sources())
    }

    /// Whether a turn is worth taking: for a due timer, or for any socket if `wants_sockets`.
    pub(crate) fn may_have_events(&self, wants_sockets: bool, now: Instant) -> bool {
        (self.driver.as_ref()).is_some_and(|driver| {
            (wants_sockets && driver.has_sources()) || driver.has_due_timer(now)
        })
    }

    /// Whether a turn could yield anything, without a look at the clock.
    pub(crate) fn may_have_events_now(&self) -> bool {
        (self.driver.as_ref()).is_some_and(|driver| driver.has_sources() || driver.has_timers())
    }

    /// Takes a turn that does not wait, unless another thread has the lock.
    pub(crate) fn poll(&self, woken: &mut Woken) {
        if let Some(guard) = self.try_lock() {
            guard.turn(Some(Duration::ZERO), woken);
        }
    }

    pub(crate) fn interrupt(&self) {
        self.driver.as_ref().inspect(|driver| driver.interrupt());
    }

    pub(crate) fn wake_on_interrupt(&self, waker: Waker) {
        if let Some(driver) = &self.driver {
            driver.wake_on_interrupt(waker);
        }
    }

    /// See [`Driver::wait_elsewhere`]. No turn may be under way.
    pub(crate) fn wait_elsewhere(&self) -> Option<Duration> {
        self.driver.as_ref()?.wait_elsewhere()
    }

    pub(crate) fn stop_waiting_elsewhere(&self, woken: &mut Woken) {
        if let Some(guard) = self.try_lock() {
            guard.driver.stop_waiting_elsewhere(&mut woken.wakers);
        }
    }

    /// Does nothing if another thread has the lock. It is never unlocked again, so no turn follows.
    pub(crate) fn shut_down(&self, woken: &mut Woken) {
        if let Some(guard) = self.try_lock() {
            guard.driver.shut_down(&mut woken.wakers);
            std::mem::forget(guard);
        }
    }
}

impl DriverGuard<'_> {
    /// Parks in a turn. One that is unparked already takes a turn all the same, or else a stream of wakes from
    /// another thread would keep every event out.
    pub(crate) fn park(&self, parker: &Parker, timeout: Option<Duration>, woken: &mut Woken) {
        if !parker.park_in(self.driver.clone(), || self.turn(timeout, woken)) {
            self.turn(Some(Duration::ZERO), woken);
        }
    }

    fn turn(&self, timeout: Option<Duration>, woken: &mut Woken) {
        woken.timers = self.driver.turn(timeout, &mut woken.wakers);
    }
}

impl Drop for DriverGuard<'_> {
    fn drop(&mut self) {
        // Ordering: Release pairs with `try_lock`.
        self.is_locked.store(false, Release);
    }
}

/// What a turn yielded. Wakers are user code, so they are woken without the lock.
#[derive(Default)]
pub(crate) struct Woken {
    wakers: Vec<Waker>,
    /// How many at the end are timers'.
    timers: usize,
}

impl Woken {
    pub(crate) fn len(&self) -> usize {
        self.wakers.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.wakers.is_empty()
    }

    /// Wakes all but the timers'.
    pub(crate) fn wake_sockets(&mut self) {
        self.wake_first(self.len() - self.timers);
    }

    pub(crate) fn wake_all(&mut self) {
        self.timers = 0;
        self.wake_first(self.len());
        self.wakers.shrink_to(KEPT_CAPACITY);
    }

    fn wake_first(&mut self, count: usize) {
        crate::observe::timeline::forget_last_task();
        self.wakers.drain(..count).for_each(unwind::wake);
    }
}

#[cfg(all(test, filch_loom))]
impl From<Vec<Waker>> for Woken {
    fn from(wakers: Vec<Waker>) -> Self {
        Self { wakers, timers: 0 }
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    /// Has an event at every turn.
    struct Busy;

    impl Interrupt for Busy {
        fn interrupt(&self) {}
    }

    impl Driver for Busy {
        fn turn(&self, timeout: Option<Duration>, woken: &mut Vec<Waker>) -> usize {
            assert_eq!(timeout, Some(Duration::ZERO), "it would block");
            woken.push(Waker::noop().clone());
            0
        }

        fn has_sources(&self) -> bool {
            true
        }

        fn has_due_timer(&self, _: Instant) -> bool {
            false
        }

        fn shut_down(&self, _: &mut Vec<Waker>) {}
    }

    #[test]
    fn a_runner_that_is_unparked_before_it_parks_still_gets_its_events() {
        let (driver, parker, mut woken) = (
            DriverLock::new(Arc::new(Busy)),
            Parker::default(),
            Woken::default(),
        );
        parker.unpark();
        driver.try_lock().unwrap().park(&parker, None, &mut woken);
        assert_eq!(woken.len(), 1);
    }
}
