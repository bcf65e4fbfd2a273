//! The list of a runtime's runners, with their activities and their registries of tasks.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use filch_core::Owner;
use filch_core::sync::Mutex;

use crate::Scheduler;
use crate::activity::Activity;

pub(crate) struct Roster {
    pub(crate) workers: Box<[Arc<Activity>]>,
    /// Each with whether it is in use. They are reused and never removed, so that their counts stay.
    stand_ins: Mutex<Vec<(Arc<Activity>, bool)>>,
    /// One for each worker and one for all other threads. They refer back to the scheduler, so the end
    /// of shutdown takes them out.
    owners: Mutex<Vec<Arc<Owner>>>,
    /// Ordering: none; it is a statistic.
    remote_spawns: CachePadded<AtomicU64>,
}

impl Roster {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            workers: (0..workers).map(Activity::new).collect(),
            stand_ins: Mutex::default(),
            owners: Mutex::default(),
            remote_spawns: CachePadded::default(),
        }
    }

    pub(crate) fn open(&self, scheduler: &Arc<Scheduler>) {
        *self.owners.lock() = (0..=self.workers.len())
            .map(|_| Owner::new(scheduler.clone()))
            .collect();
    }

    pub(crate) fn close(&self) {
        let owners = std::mem::take(&mut *self.owners.lock());
        drop(owners);
    }

    /// The registry for the runner with this index.
    pub(crate) fn owner(&self, scheduler: &Arc<Scheduler>, index: usize) -> Arc<Owner> {
        let owner = self
            .owners
            .lock()
            .get(index.min(self.workers.len()))
            .cloned();
        // A thread that starts after shutdown polls nothing, so any registry will do for it.
        owner.unwrap_or_else(|| Owner::new(scheduler.clone()))
    }

    pub(crate) fn owners(&self) -> Vec<Arc<Owner>> {
        self.owners.lock().clone()
    }

    pub(crate) fn activities(&self) -> Vec<Arc<Activity>> {
        self.workers
            .iter()
            .chain(self.stand_ins.lock().iter().map(|(activity, _)| activity))
            .cloned()
            .collect()
    }

    /// Lends `body` an activity that no other runner is using.
    pub(crate) fn with_stand_in_activity(&self, body: impl FnOnce(Arc<Activity>)) {
        let mut stand_ins = self.stand_ins.lock();
        let place = stand_ins
            .iter()
            .position(|(_, in_use)| !in_use)
            .unwrap_or(stand_ins.len());
        if place == stand_ins.len() {
            stand_ins.push((Activity::new(self.workers.len() + place), true));
        }
        stand_ins[place].1 = true;
        let activity = stand_ins[place].0.clone();
        drop(stand_ins);
        body(activity);
        self.stand_ins.lock()[place].1 = false;
    }

    #[inline]
    pub(crate) fn count_remote_spawn(&self) {
        self.remote_spawns.fetch_add(1, Relaxed);
    }

    pub(crate) fn remote_spawns(&self) -> u64 {
        self.remote_spawns.load(Relaxed)
    }
}
