//! Takes the place of `linux` where system calls cannot be trapped, so that there are no threads and no disks.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use filch_core::Id;

use crate::{Host, World};

pub(crate) const WHY_NOT: &str = "it needs the feature `sim-libc`, and Linux on x86-64 with glibc";

pub(crate) fn trap_this_thread() -> Option<()> {
    None
}

pub(crate) fn untrapped<R>(body: impl FnOnce() -> R) -> R {
    body()
}

pub(crate) fn note_clock_reading() {}

pub(crate) fn start_job(_: (Id, String), _: impl FnOnce()) {
    unreachable!("a job gets a thread only where calls are trapped")
}

pub(crate) fn wake_waits_that_outsiders_ended(_: &World, _: bool) -> bool {
    false
}

pub(crate) fn wake_waits_for_ready_descriptors(_: &World, _: bool) -> bool {
    false
}

/// There is none.
#[derive(Clone, Debug)]
pub enum Disk {}

#[expect(missing_docs, reason = "documented where filch wraps it")]
impl Disk {
    pub(crate) fn new(_: &Host, _: &World) -> std::io::Result<Disk> {
        Err(std::io::Error::other(WHY_NOT))
    }

    pub fn path(&self) -> &Path {
        match *self {}
    }

    pub fn set_latency(&self, _: Range<Duration>) {}

    pub fn set_error_rate(&self, _: f64) {}

    pub fn set_capacity(&self, _: u64) {}

    pub(crate) fn crash(&self, _: bool) -> Result<(), String> {
        match *self {}
    }

    pub(crate) fn remove(&self) {}
}
