//! The driver that a runtime starts for itself.

use std::io;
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
    pub(crate) fn start(config: &Config) -> io::Result<Self> {
        #[cfg(feature = "sim")]
        if config.flavor == crate::Flavor::Simulation {
            return Ok(Self(Driver::simulated()));
        }
        let driver = Driver::with_slack(config.flavor.workers() + 1, config.timer_slack);
        let driver = driver.map_err(|error| {
            io::Error::new(error.kind(), format!("could not start the driver: {error}"))
        })?;
        if !config.allows_ring {
            driver.forbid_ring();
        }
        Ok(Self(driver))
    }

    #[inline]
    pub(crate) fn get(&self) -> &Driver {
        &self.0
    }

    #[inline]
    pub(crate) fn has_sources(&self) -> bool {
        self.0.has_sources()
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

    fn has_due_timer(&self, now: Instant) -> bool {
        Driver::has_due_timer(self, now)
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
