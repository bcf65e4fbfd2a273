//! A list of a runtime's tasks, with what each waits for.

mod deadlock;
mod task;
mod text;
mod wait;

use std::collections::HashMap;
use std::sync::Arc;

use filch_core::waits::Millis;
use filch_core::{Frozen, holds};
use filch_scheduler::{Census, Runtime, Seen, coarse_now};

use self::deadlock::Cycle;
pub use self::task::{TaskInfo, TaskState, title};
use self::wait::Detail;
pub use self::wait::{Wait, WaitKind};
use filch_core::Id;

/// A runtime's tasks at about one moment, from `Handle::dump`.
///
/// Its text starts with any deadlocks. Then it groups the tasks that were spawned on one line and wait for
/// the same things, longest first. Long runs of libraries' functions in a stack are folded, except with `{:#}`.
/// Blocking jobs and the future given to `block_on` are not listed.
///
/// # Examples
///
/// ```
/// use filch::runtime::{Handle, LocalRuntime, TaskState};
///
/// LocalRuntime::new()?.block_on(async {
///     filch::task::Builder::new().name("stuck").spawn(std::future::pending::<()>());
///     filch::task::yield_now().await;
///
///     let dump = Handle::current().dump();
///     println!("{dump}");
///     assert_eq!(dump.tasks()[0].name(), Some("stuck"));
///     assert_eq!(dump.tasks()[0].state(), TaskState::Waiting);
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dump {
    tasks: Vec<TaskInfo>,
    unstarted: usize,
    /// The certain ones first.
    cycles: Vec<Cycle>,
    deadlocks: Vec<Vec<Id>>,
}

/// Lists the tasks of `runtime`.
pub fn dump(runtime: &Runtime) -> Dump {
    with_census(runtime).0
}

/// A [`dump`] with the stacks of those tasks that are polled within `limit`.
#[cfg(feature = "stacks")]
pub fn dump_with_stacks(runtime: &Runtime, limit: std::time::Duration) -> Dump {
    let deadline = std::time::Instant::now().checked_add(limit);
    let (mut dump, census) = with_census(runtime);
    let stacks = crate::stack::of_tasks(runtime, &census, deadline);
    for (task, stack) in dump.tasks.iter_mut().zip(stacks) {
        task.stack = stack;
    }
    dump
}

/// The two list the same tasks in the same order.
fn with_census(runtime: &Runtime) -> (Dump, Census) {
    let _alone = runtime.dump_alone();
    let (census, now) = (runtime.census(), coarse_now());
    let each = census.tasks.iter();
    let mut tasks =
        Vec::from_iter(each.map(|(_, seen)| describe(seen, freeze(seen).as_mut(), now)));
    name_holders(&mut tasks);
    if runtime.is_simulated() {
        // A seed must repeat its report.
        tasks
            .iter_mut()
            .flat_map(TaskInfo::waits_mut)
            .for_each(|wait| wait.millis = 0);
    }

    // Those tasks were seen at different moments. A cycle counts only if it is still there with all
    // its members frozen at once.
    let mut cycles = Vec::new();
    for suspected in deadlock::find(&tasks) {
        let mut members = Vec::from_iter(suspected.members().filter_map(|id| place_of(&tasks, id)));
        members.sort_unstable();
        let members = members.iter().map(|&place| &census.tasks[place].1);
        let mut frozen = Vec::from_iter(members.map(|seen| (seen, freeze(seen))));
        let again = frozen
            .iter_mut()
            .map(|(seen, frozen)| describe(seen, frozen.as_mut(), now));
        let mut again = Vec::from_iter(again);
        name_holders(&mut again);
        cycles.extend(deadlock::find(&again));
    }
    cycles.sort_by_key(|cycle| !cycle.is_certain());
    let certain = cycles.iter().filter(|cycle| cycle.is_certain());
    let dump = Dump {
        deadlocks: certain.map(|cycle| cycle.members().collect()).collect(),
        cycles,
        tasks,
        unstarted: census.unstarted,
    };
    (dump, census)
}

impl Dump {
    /// The tasks that are running or have been suspended, by id.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// How many other tasks wait for their first poll.
    pub fn not_started(&self) -> usize {
        self.unstarted
    }

    /// The cycles of tasks that wait for each other through locks and joins. Each task waits for the next,
    /// and the last for the first. No task is in two.
    ///
    /// A lock's holder is the task that took it. A cycle that may yet come undone is left out, and the
    /// dump's text calls it possible: a member has a timer pending, or holds an owned guard, which may
    /// have moved, or waits for whichever of several tasks ends first, or waits inside a
    /// `FuturesUnordered` or the like, either for itself or in a future that its last poll passed over.
    /// Waiting for a socket or a channel as well is no excuse.
    pub fn deadlocks(&self) -> &[Vec<Id>] {
        &self.deadlocks
    }
}

fn freeze(seen: &Seen) -> Option<Frozen<'_>> {
    match seen {
        Seen::Running(_) => None,
        Seen::Owned(task) => task.freeze(),
    }
}

fn describe(seen: &Seen, frozen: Option<&mut Frozen<'_>>, now: Millis) -> TaskInfo {
    let meta = seen.meta().clone();
    match (seen, frozen) {
        (_, Some(frozen)) => TaskInfo::waiting(meta, frozen, now),
        (Seen::Running(_), None) => TaskInfo::new(meta, TaskState::Running),
        (Seen::Owned(_), None) => TaskInfo::new(meta, TaskState::Ready),
    }
}

fn name_holders(tasks: &mut [TaskInfo]) {
    let waits = tasks.iter().flat_map(TaskInfo::waits);
    let mut holders =
        HashMap::<_, _>::from_iter(waits.filter_map(|wait| Some((wait.lock()?, Vec::new()))));
    if holders.is_empty() {
        return;
    }
    for holder in holds::holders() {
        holders
            .entry(holder.lock)
            .and_modify(|holders| holders.push(holder));
    }
    let details = HashMap::<_, _>::from_iter(holders.into_iter().map(|(lock, mut holders)| {
        holders.sort_by_key(|holder| holder.task);
        (lock, Arc::new(Detail::Holders(holders)))
    }));
    for wait in tasks.iter_mut().flat_map(TaskInfo::waits_mut) {
        if let Some(lock) = wait.lock() {
            wait.detail = details.get(&lock).cloned();
        }
    }
}

/// `tasks` is sorted by id.
fn place_of(tasks: &[TaskInfo], id: Id) -> Option<usize> {
    tasks.binary_search_by_key(&id, |task| task.id()).ok()
}
