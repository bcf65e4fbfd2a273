//! Takes the place of `own` in a build whose runtimes have no driver.

use super::DriverLock;
use crate::Config;
use crate::observe::timeline::VirtualClock;

pub(crate) struct OwnDriver;

impl OwnDriver {
    pub(crate) fn start(_: &Config) -> Self {
        Self
    }

    pub(crate) fn prepare_for_threads() {}

    pub(crate) fn on_first_descriptor(&self, _: impl FnOnce()) {}

    #[cfg(feature = "driver")]
    pub(crate) fn get(&self) -> &filch_driver::Driver {
        panic!("timers need a clock, and this platform has none");
    }

    #[cfg(feature = "sim")]
    pub(crate) fn is_paused(&self) -> bool {
        false
    }

    pub(crate) fn lock(&self) -> DriverLock {
        DriverLock::default()
    }

    pub(crate) fn virtual_clock(&self) -> Option<VirtualClock> {
        None
    }
}
