//! The settings of the unit tests and the loom models.

use std::time::Duration;

use crate::{Config, Flavor};

pub(crate) fn config(flavor: Flavor) -> Config {
    let mut config = Config {
        max_blocking_threads: 2,
        standby_threads: Some(0),
        keep_alive: Duration::MAX,
        timer_slack: Duration::ZERO,
        file_short_cuts: false,
        ..Config::new(flavor)
    };
    config.threads.stack_size = Some(1 << 16);
    config
}
