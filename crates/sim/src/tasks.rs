//! Which host each task belongs to, and which tasks may run.
//!
//! Spawning knows nothing of hosts. But a simulation numbers its tasks in the order of spawning, so
//! a task that arrives with a higher id than any before is new, and the current host spawned it.

use std::collections::BTreeMap;
use std::mem;

use crate::decisions::Decisions;
use crate::network::HostId;
use crate::random::Rng;
use filch_core::{Id, Runnable, TaskRef};
use filch_scheduler::Ready;

use super::chooser::Chooser;

pub(super) struct Tasks {
    chooser: Chooser,
    newest: Option<Id>,
    /// The unfinished tasks of all hosts but the main one.
    hosted: BTreeMap<Id, (HostId, TaskRef)>,
    /// The hosts of the threads that are ready.
    threads: BTreeMap<Id, HostId>,
    /// The hosts that are not simply up.
    stopped: BTreeMap<HostId, Stopped>,
    /// Spare room for [`arrive`](Self::arrive).
    arrivals: Vec<Ready>,
}

enum Stopped {
    /// With its tasks whose turn has come.
    Paused(Vec<Ready>),
    Crashed,
}

impl Tasks {
    pub(super) fn new(rng: Rng, decisions: Decisions) -> Tasks {
        Tasks {
            chooser: Chooser::new(rng, decisions),
            newest: None,
            hosted: BTreeMap::new(),
            threads: BTreeMap::new(),
            stopped: BTreeMap::new(),
            arrivals: Vec::new(),
        }
    }

    /// Takes in what has become ready while `current` was the current host.
    pub(super) fn arrive(&mut self, mut ready: impl Iterator<Item = Ready>, current: HostId) {
        // Most steps wake one task or none.
        let Some(first) = ready.next() else { return };
        let Some(second) = ready.next() else {
            return self.admit(first, current);
        };
        let mut arrivals = mem::take(&mut self.arrivals);
        arrivals.extend([first, second].into_iter().chain(ready));
        // Another library's channel may wake its waiters in an order that the seed does not decide.
        arrivals.sort_unstable_by_key(Ready::id);
        (arrivals.drain(..)).for_each(|ready| self.admit(ready, current));
        self.arrivals = arrivals;
    }

    #[inline]
    fn admit(&mut self, ready: Ready, current: HostId) {
        if let Ready::Task(task) = &ready
            && Some(ready.id()) > self.newest
        {
            self.newest = Some(ready.id());
            self.adopt(task, current);
        }
        self.chooser.add(ready);
    }

    fn adopt(&mut self, task: &Runnable, host: HostId) {
        if host != HostId::MAIN {
            let task = task.task();
            if self.has_crashed(host) || crate::world::IS_DEAD.get() {
                task.abort();
            }
            self.hosted.insert(task.meta().id, (host, task));
        }
    }

    pub(super) fn add_thread(&mut self, id: Id, host: HostId) {
        self.threads.insert(id, host);
        self.chooser.add(Ready::Thread(id));
    }

    /// Takes back what was chosen and could not run.
    pub(super) fn put_back(&mut self, ready: Vec<Ready>) {
        ready.into_iter().for_each(|ready| self.chooser.add(ready));
    }

    /// What to poll as the `step`th, and its host.
    #[inline]
    pub(super) fn choose(&mut self, step: u64) -> Option<(Ready, HostId)> {
        loop {
            let ready = self.chooser.choose(step)?;
            let host = match ready {
                Ready::Thread(id) => self.threads.get(&id).copied().unwrap_or(HostId::MAIN),
                _ => self.host_of(ready.id()),
            };
            match self.stopped.get_mut(&host) {
                Some(Stopped::Paused(frozen)) => frozen.push(ready),
                _ => {
                    if let Ready::Thread(id) = ready {
                        self.threads.remove(&id);
                    }
                    return Some((ready, host));
                }
            }
        }
    }

    pub(super) fn host_of(&self, task: Id) -> HostId {
        self.hosted
            .get(&task)
            .map_or(HostId::MAIN, |(host, _)| *host)
    }

    /// Returns the reference that was kept, since dropping that may drop the task's output.
    pub(super) fn finished(&mut self, task: Id) -> Option<TaskRef> {
        self.hosted.remove(&task).map(|(_, task)| task)
    }

    pub(super) fn pause(&mut self, host: HostId) {
        self.stopped
            .entry(host)
            .or_insert(Stopped::Paused(Vec::new()));
    }

    pub(super) fn resume(&mut self, host: HostId) {
        if let Some(Stopped::Paused(frozen)) = self.stopped.get_mut(&host) {
            frozen.drain(..).for_each(|ready| self.chooser.add(ready));
            self.stopped.remove(&host);
        }
    }

    /// Aborts the host's tasks, which makes those that wait arrive.
    pub(super) fn crash(&mut self, host: HostId) {
        self.resume(host);
        self.stopped.insert(host, Stopped::Crashed);
        let on_host = self.hosted.values().filter(|(own, _)| *own == host);
        on_host.for_each(|(_, task)| task.abort());
    }

    pub(super) fn boot(&mut self, host: HostId) {
        self.stopped.remove(&host);
    }

    pub(super) fn has_crashed(&self, host: HostId) -> bool {
        matches!(self.stopped.get(&host), Some(Stopped::Crashed))
    }

    /// Takes out the host's ready tasks, oldest first.
    pub(super) fn take_ready(&mut self, host: HostId) -> Vec<Ready> {
        let hosted = &self.hosted;
        (self.chooser).remove(|id| hosted.get(&id).is_some_and(|(own, _)| *own == host))
    }

    /// Takes out every ready task, but leaves the threads.
    pub(super) fn take_all(&mut self) -> Vec<Ready> {
        for host in Vec::from_iter(self.stopped.keys().copied()) {
            self.resume(host);
        }
        let mut all = self.chooser.remove(|_| true);
        let threads = all
            .extract_if(.., |ready| matches!(ready, Ready::Thread(_)))
            .collect();
        self.put_back(threads);
        all
    }

    /// The hosts that are not up, each with a word for its state.
    pub(super) fn stopped_hosts(&self) -> impl Iterator<Item = (HostId, &'static str)> {
        self.stopped.iter().map(|(host, stopped)| match stopped {
            Stopped::Paused(_) => (*host, "is paused"),
            Stopped::Crashed => (*host, "has crashed"),
        })
    }
}
