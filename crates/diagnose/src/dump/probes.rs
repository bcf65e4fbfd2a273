//! What a dump with stacks does to its runtime's other dumps, and how they allow for it.
//!
//! It keeps a reference to each task while it waits for the stacks, and a reference looks like a waker that is not
//! listed. It also wakes each task, and a task that is ready is in no cycle. So it leaves a record of the tasks that
//! it refers to, and of the deadlocks that it found before it woke their members.

use std::collections::HashSet;
use std::sync::Arc;

use filch_core::Id;
use filch_scheduler::Runtime;
use parking_lot::Mutex;

use super::{Cycle, TaskInfo, TaskState, place_of};

/// The record of one runtime. It is used only under [`Runtime::dump_alone`].
#[derive(Clone, Default)]
pub(super) struct Probes {
    /// For each dump that is taking stacks, the sorted ids of the tasks that it refers to.
    referred: Vec<Arc<[Id]>>,
    /// The certain cycles whose members may not have settled again.
    disturbed: Vec<Arc<Cycle>>,
}

impl Probes {
    pub(super) fn of(runtime: &Runtime) -> Self {
        Self::shared(runtime).lock().clone()
    }

    fn shared(runtime: &Runtime) -> &Mutex<Self> {
        runtime.dump_state()
    }

    /// Records a dump that is about to take stacks, until the guard is dropped.
    #[cfg(any(unix, feature = "stacks"))]
    pub(super) fn begin<'a>(
        runtime: &'a Runtime,
        census: &filch_scheduler::Census,
        cycles: &[Cycle],
    ) -> impl Drop + use<'a> {
        let referred = census.tasks.iter().filter(|(_, seen)| seen.has_reference());
        let referred = Arc::from_iter(referred.map(|(id, _)| *id));
        let mut probes = Self::shared(runtime).lock();
        probes.referred.push(referred.clone());
        let known = members(&probes.disturbed);
        let is_new = |cycle: &&Cycle| !cycle.members().any(|id| known.contains(&id));
        let new = cycles.iter().filter(|it| it.is_certain()).filter(is_new);
        probes.disturbed.extend(new.cloned().map(Arc::new));
        scopeguard::guard(referred, |ours| {
            let mut probes = Self::shared(runtime).lock();
            probes.referred.retain(|other| !Arc::ptr_eq(other, &ours));
        })
    }

    /// How many references to the task those dumps have.
    pub(super) fn references(&self, task: Id) -> usize {
        let has_it = |ids: &&Arc<[Id]>| ids.binary_search(&task).is_ok();
        self.referred.iter().filter(has_it).count()
    }

    /// The members of the deadlocks that were disturbed.
    #[cfg(unix)]
    pub(super) fn disturbed_tasks(&self) -> HashSet<Id> {
        members(&self.disturbed)
    }

    /// Adds to `cycles` the deadlocks that cannot be seen among `tasks` because their members were woken, and
    /// forgets those that have ended or settled.
    pub(super) fn restore(runtime: &Runtime, tasks: &[TaskInfo], cycles: &mut Vec<Cycle>) {
        let mut probes = Self::shared(runtime).lock();
        let is_probing = !probes.referred.is_empty();
        let state = |id| Some(tasks[place_of(tasks, id)?].state());
        probes.disturbed.retain(|cycle| {
            let has_settled = cycle
                .members()
                .all(|id| state(id) == Some(TaskState::Waiting));
            cycle.members().all(|id| state(id).is_some()) && (is_probing || !has_settled)
        });
        let restored = members(&probes.disturbed);
        cycles.retain(|cycle| !cycle.members().any(|id| restored.contains(&id)));
        cycles.extend(probes.disturbed.iter().map(|cycle| Cycle::clone(cycle)));
    }
}

fn members(cycles: &[Arc<Cycle>]) -> HashSet<Id> {
    cycles.iter().flat_map(|cycle| cycle.members()).collect()
}
