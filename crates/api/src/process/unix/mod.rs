//! Exits and pipes on Unix.
//!
//! A child is watched only from the first wait that finds it running: through a [`pidfd`] if one can
//! be had, and else through [`sigchld`].

mod orphans;
mod pidfd;
mod pipe;
mod sigchld;

use std::process::Child;
use std::task::{Poll, Waker, ready};
use std::{io, ptr};

use filch_driver::Driver;

pub(super) use self::orphans::reap_later;
use self::pidfd::Pidfd;
pub(super) use self::pipe::Pipe;
use self::sigchld::Sigchld;
use crate::runtime::driver::with_driver;

pub(super) fn prepare_to_spawn() -> io::Result<()> {
    // Or the child would be started, and then killed for want of a way to watch its pipes. One with no pipes needs none.
    _ = filch_scheduler::context::with_current(|runtime| {
        runtime.map(|runtime| runtime.driver().open())
    });
    filch_scheduler::context::keep_this_thread();
    sigchld::keep_statuses()
}

/// Tells when a child may have exited.
#[derive(Debug, Default)]
pub(super) struct Exit {
    watch: Option<Watch>,
    /// The address of the driver that was current when the watch was made.
    driver: usize,
}

impl Exit {
    pub(super) fn poll(&mut self, child: &Child, waker: &Waker) -> Poll<io::Result<()>> {
        // The child may have moved to another runtime, and nobody may be turning the first's driver.
        let (address, driver) =
            with_driver(|driver, _| (ptr::from_ref(driver).addr(), driver.clone()));
        let watch = match &mut self.watch {
            Some(watch) if self.driver == address => watch,
            stale => stale.insert(Watch::new(child, &driver)?),
        };
        self.driver = address;
        if ready!(watch.poll(waker)).is_err() {
            self.watch = None;
        }
        Poll::Ready(Ok(()))
    }
}

#[derive(Debug)]
enum Watch {
    Pidfd(Pidfd),
    Sigchld(Sigchld),
}

impl Watch {
    fn new(child: &Child, driver: &Driver) -> io::Result<Watch> {
        match Pidfd::new(child, driver) {
            Some(pidfd) => Ok(Watch::Pidfd(pidfd)),
            None => Sigchld::new(child).map(Watch::Sigchld),
        }
    }

    /// Is ready when the child may have exited, and fails if the driver has shut down.
    fn poll(&mut self, waker: &Waker) -> Poll<io::Result<()>> {
        match self {
            Watch::Pidfd(pidfd) => pidfd.poll(waker),
            Watch::Sigchld(sigchld) => sigchld.poll(waker).map(Ok),
        }
    }
}
