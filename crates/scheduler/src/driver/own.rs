//! The driver that a runtime starts for itself.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use filch_driver::Driver;

use super::DriverLock;
use crate::Config;
use crate::observe::timeline::VirtualClock;
use crate::parker::Interrupt;

pub(crate) struct OwnDriver(Driver);

impl OwnDriver {
    /// A driver with a timer shard for each worker, and one for all other threads.
    pub(crate) fn start(config: &Config) -> Self {
        #[cfg(feature = "sim")]
        if config.flavor == crate::Flavor::Simulation {
            return Self(Driver::simulated());
        }
        let workers = match config.flavor {
            crate::Flavor::Pool { workers } => workers,
            _ => 0,
        };
        Self(Driver::with_slack(workers + 1, config.timer_slack))
    }

    /// Does what is slow once the process has a second thread.
    pub(crate) fn prepare_for_threads() {
        Driver::prepare_for_threads();
    }

    pub(crate) fn on_first_descriptor(&self, hook: impl FnOnce() + Send + 'static) {
        self.0.on_first_descriptor(hook);
    }

    #[inline]
    pub(crate) fn get(&self) -> &Driver {
        &self.0
    }

    #[cfg(feature = "sim")]
    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.0.is_paused()
    }

    pub(crate) fn lock(&self) -> DriverLock {
        DriverLock::new(Arc::new(self.0.clone()))
    }

    /// The clock of a simulation, if this is one's driver.
    pub(crate) fn virtual_clock(&self) -> Option<VirtualClock> {
        let driver = self.0.is_simulated().then(|| self.0.clone())?;
        Some(Box::new(move || driver.now()))
    }
}

impl super::Driver for Driver {
    fn turn(&self, timeout: Option<Duration>, woken: &mut Vec<Waker>) -> usize {
        Driver::turn(self, timeout, woken)
    }

    fn has_sources(&self) -> bool {
        Driver::has_sources(self)
    }

    fn has_timers(&self) -> bool {
        Driver::has_timers(self)
    }

    fn has_due_timer(&self, now: Instant) -> bool {
        Driver::has_due_timer(self, now)
    }

    fn wake_on_interrupt(&self, waker: Waker) {
        Driver::wake_on_interrupt(self, waker);
    }

    fn wait_elsewhere(&self) -> Option<Duration> {
        Driver::wait_elsewhere(self)
    }

    fn stop_waiting_elsewhere(&self, woken: &mut Vec<Waker>) {
        Driver::stop_waiting_elsewhere(self, woken);
    }

    fn shut_down(&self, woken: &mut Vec<Waker>) {
        Driver::shut_down(self, woken);
    }
}

impl Interrupt for Driver {
    fn interrupt(&self) {
        Driver::interrupt(self);
    }
}
