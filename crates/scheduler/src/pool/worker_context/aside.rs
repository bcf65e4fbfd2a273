//! A runner that steps aside, so that its task may block.
//!
//! Calling a stand-in and retiring it take two system calls. A task that blocks twice in one poll is likely to go on
//! doing so, and so keeps its stand-in until the poll ends. What it spawns or wakes meanwhile goes to the injectors.

use std::io;

use filch_core::current;

use super::{Inlet, Route, WorkerContext};
use crate::clock;

impl WorkerContext {
    /// Has another thread take this runner's place until the guard is dropped, and says if none could.
    #[inline]
    pub(crate) fn step_aside(&self) -> (impl Sized, io::Result<()>) {
        let no_backoff = self.own.as_ref().map(|own| own.shared.backoff.suspend());
        let aside = self.stats.step_aside();
        let is_again = self.poll_aside.replace(self.stats.polls()) == self.stats.polls();
        let replaced = match self.keeps_stand_in.get() {
            true => Ok(()),
            false => self.leave(is_again),
        };
        let back =
            (!self.keeps_stand_in.get()).then(|| scopeguard::guard((), |()| self.come_back()));
        ((back, aside, no_backoff), replaced)
    }

    /// To be called after each poll, and before the runner sleeps or ends.
    #[inline(always)]
    pub(in crate::pool) fn release_stand_in(&self) {
        if self.keeps_stand_in.get() {
            filch_core::cold_path();
            self.route.set(Route::Followers);
            self.come_back();
        }
    }

    /// [`come_back`](Self::come_back) must follow, even after an error.
    fn leave(&self, is_again: bool) -> io::Result<()> {
        let pool = &self.pool;
        // It is likely to wait for this one.
        if let Some(task) = self.own.as_ref().and_then(|own| own.shared.slot.take()) {
            self.inject(task, Inlet::Ready);
        }
        pool.idle.remove_runner(clock::now()).unpark();
        let mut within_cap = Ok(());
        let added = pool.change_demand(|demand| within_cap = demand.add_blocked());
        within_cap.and(added)?;
        pool.start_late_sentinel()?;
        if is_again && self.route.get() == Route::Followers && current::id().is_some() {
            // An error here is about a stand-in for a runner that was past the cap, and was told so.
            drop(pool.change_demand(|demand| self.keeps_stand_in.set(demand.try_keep())));
            if self.keeps_stand_in.get() {
                self.route.set(Route::Injectors);
            }
        }
        Ok(())
    }

    fn come_back(&self) {
        self.pool.idle.add_runner(clock::now());
        // An error here is about a stand-in for another blocked runner, which was told when it asked.
        drop(self.pool.change_demand(|demand| {
            demand.blocked -= 1;
            demand.keeping -= usize::from(self.keeps_stand_in.take());
        }));
    }
}
