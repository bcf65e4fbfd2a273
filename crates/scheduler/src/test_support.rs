//! The settings of the unit tests and the loom models.

use std::sync::Arc;
use std::time::Duration;

use crate::{Config, Flavor, ParkHooks, ThreadSettings};

pub(crate) fn config(flavor: Flavor) -> Config {
    Config {
        flavor,
        name: None,
        max_blocking_threads: 2,
        standby_threads: 0,
        keep_alive: Duration::MAX,
        timer_slack: Duration::ZERO,
        allows_ring: false,
        threads: ThreadSettings {
            name: Arc::new(String::new),
            stack_size: Some(1 << 16),
            on_start: None,
            on_stop: None,
        },
        park_hooks: ParkHooks::default(),
        stall_hooks: Vec::new(),
        stall_stacks: false,
        timeline: None,
        ambient: None,
    }
}
