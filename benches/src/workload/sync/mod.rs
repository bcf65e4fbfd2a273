//! Channels and locks: filch and Tokio, each with its own.
//!
//! The size of a workload is its number of tasks. Its number of operations stays the same at any size,
//! so `--scale 10` shows what ten times the waiters cost.

mod channels;
mod locks;

use super::Workload;
use crate::runtime::{Filch, Kind, Ours};
#[cfg(feature = "peers")]
use crate::runtime::{Kanal, Tokio, Tokios};

macro_rules! on_channels {
    ($run:ident) => {
        &[
            (Kind::Filch, channels::$run::<Filch, Ours>),
            #[cfg(feature = "peers")]
            (Kind::Tokio, channels::$run::<Tokio, Tokios>),
            #[cfg(feature = "peers")]
            (Kind::Kanal, channels::$run::<Filch, Kanal>),
        ]
    };
}

macro_rules! on_both {
    ($run:ident) => {
        &[
            (Kind::Filch, locks::ours::$run::<Filch>),
            #[cfg(feature = "peers")]
            (Kind::Tokio, locks::tokios::$run::<Tokio>),
        ]
    };
}

pub(crate) const ALL: &[Workload] = &[
    Workload::new(
        "mpsc_ping_pong",
        "ns per round trip",
        1,
        on_channels!(pairs),
    ),
    Workload::new("mpsc_pairs", "ns per round trip", 200, on_channels!(pairs)),
    Workload::new("mpsc_fan_in", "ns per message", 48, on_channels!(fan_in)),
    Workload::new(
        "pipeline",
        "ns per message and channel",
        5,
        on_channels!(pipeline),
    ),
    Workload::new("actor", "ns per request", 64, on_both!(actor)),
    Workload::new("mutex", "ns per lock", 64, on_both!(mutex)),
    Workload::new("rwlock", "ns per lock", 64, on_both!(rwlock)),
    Workload::new("semaphore", "ns per permit", 64, on_both!(semaphore)),
    Workload::new("notify", "ns per notification", 64, on_both!(notify)),
    Workload::new("broadcast", "ns per delivery", 64, on_both!(broadcast)),
    Workload::new("watch", "ns per delivery", 64, on_both!(watch)),
];

/// Each task's equal share of about `operations`.
fn share(operations: usize, tasks: usize) -> usize {
    operations.div_ceil(tasks)
}
