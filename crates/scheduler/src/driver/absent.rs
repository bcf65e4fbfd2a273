//! Takes the place of `own` in a build whose runtimes have no driver.

use std::io;

use super::DriverLock;
use crate::Config;
use crate::observe::timeline::VirtualClock;

pub(crate) struct OwnDriver;

impl OwnDriver {
    pub(crate) fn start(_: &Config) -> io::Result<Self> {
        Ok(Self)
    }

    #[cfg(feature = "driver")]
    pub(crate) fn get(&self) -> &filch_driver::Driver {
        panic!("timers need a clock, and this platform has none");
    }

    #[cfg(feature = "driver")]
    pub(crate) fn has_sources(&self) -> bool {
        false
    }

    pub(crate) fn lock(&self) -> DriverLock {
        DriverLock::default()
    }

    pub(crate) fn virtual_clock(&self) -> Option<VirtualClock> {
        None
    }
}
