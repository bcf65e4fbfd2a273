//! A list of a runtime's tasks, with what each waits for.

mod cycle;
mod deadlock;
mod holders;
mod json;
mod task;
mod text;
mod wait;

#[cfg(not(feature = "taskdump"))]
use std::future::Ready;
use std::time::Duration;

use filch_core::waits::{FrozenCaller, Uptime};
use filch_core::{Frozen, Id};
use filch_scheduler::{Census, Runtime, Seen, coarse_now};

pub(crate) use self::cycle::Cycle;
pub use self::task::{TaskInfo, TaskKind, TaskState, title};
pub use self::wait::{Wait, WaitKind};

/// A cycle that healthy programs go through all the time is shown only once it has lasted this long.
const PATIENCE_WITH_CYCLES: Duration = Duration::from_secs(1);

/// A runtime's tasks, blocking jobs and calls of `block_on` at about one moment, from `Handle::dump`.
///
/// Its text starts with any deadlocks. Then it groups the tasks that were spawned on one line and wait for
/// the same things, longest first. Long runs of libraries' functions in a stack are folded, except with `{:#}`.
///
/// Awaiting it gives it back at once, so that Tokio's `handle.dump().await` works.
///
/// # Examples
///
/// ```
/// use filch::runtime::{Handle, LocalRuntime, TaskKind, TaskState};
///
/// LocalRuntime::new()?.block_on(async {
///     filch::task::Builder::new().name("stuck").spawn(std::future::pending::<()>());
///     filch::task::yield_now().await;
///
///     let dump = Handle::current().dump();
///     println!("{dump}");
///     assert_eq!(dump.tasks()[0].name(), Some("stuck"));
///     assert_eq!(dump.tasks()[0].state(), TaskState::Waiting);
///     assert_eq!(dump.tasks()[1].kind(), TaskKind::BlockOn);
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dump {
    #[cfg(feature = "taskdump")]
    pub(crate) origin: crate::stack::awaited::Origin,
    tasks: Vec<TaskInfo>,
    unstarted: usize,
    /// The certain ones first.
    pub(crate) cycles: Vec<Cycle>,
    deadlocks: Vec<Vec<Id>>,
    possible_deadlocks: Vec<Vec<Id>>,
}

/// Lists the tasks of `runtime`.
pub fn dump(runtime: &Runtime) -> Dump {
    Dump::of(runtime, Runtime::census).0
}

/// A [`dump`] with the stacks that can be had within `limit`.
#[cfg(feature = "stacks")]
pub fn dump_with_stacks(runtime: &Runtime, limit: Duration) -> Dump {
    Dump::with_any_stacks(runtime, Runtime::census, limit)
}

/// Shows `visit` each task of `runtime`, without holders or addresses, and returns how many have not started.
/// If `cycles` is given, those of the runtime are added to it. Only tasks that could be in one are kept meanwhile.
#[cfg(unix)]
pub(crate) fn survey(
    runtime: &Runtime,
    cycles: Option<&mut Vec<Cycle>>,
    mut visit: impl FnMut(&TaskInfo),
) -> usize {
    let _alone = runtime.dump_alone();
    let (now, mut suspects) = (coarse_now(), Vec::new());
    let unstarted = runtime.for_each_task(|seen| {
        let task = describe(&seen, freeze(&seen).as_mut(), now, false);
        visit(&task);
        if cycles.is_some() && task.waits().iter().any(Wait::may_lead_to_task) {
            suspects.push((task, seen));
        }
    });
    if let Some(cycles) = cycles {
        suspects.sort_unstable_by_key(|(task, _)| task.id());
        let (mut tasks, seen): (Vec<_>, Vec<_>) = suspects.into_iter().unzip();
        holders::name(&mut tasks);
        cycles.extend(confirmed_cycles(
            &tasks,
            |place| &seen[place],
            now,
            PATIENCE_WITH_CYCLES,
        ));
    }
    unstarted
}

impl Dump {
    /// Describes what `census` lists. The two results have the same tasks in the same order.
    fn of(runtime: &Runtime, census: impl FnOnce(&Runtime) -> Census) -> (Self, Census) {
        let _alone = runtime.dump_alone();
        let (mut census, now) = (census(runtime), coarse_now());
        let mut tasks = Vec::with_capacity(census.tasks.len());
        census.tasks.retain(|(_, seen)| {
            let task = describe(seen, freeze(seen).as_mut(), now, true);
            let has_returned = matches!(seen, Seen::OnThread(seen) if seen.has_returned());
            tasks.extend((!has_returned).then_some(task));
            !has_returned
        });
        holders::name(&mut tasks);
        let mut patience = PATIENCE_WITH_CYCLES;
        if runtime.is_simulated() {
            // A seed must repeat its report.
            tasks.iter_mut().for_each(TaskInfo::forget_times);
            patience = Duration::ZERO;
        }

        let cycles = confirmed_cycles(&tasks, |place| &census.tasks[place].1, now, patience);
        let members = |are_certain| {
            let cycles = cycles
                .iter()
                .filter(|cycle| cycle.is_certain() == are_certain);
            cycles.map(|cycle| cycle.members().collect()).collect()
        };
        let dump = Dump {
            #[cfg(feature = "taskdump")]
            origin: Default::default(),
            deadlocks: members(true),
            possible_deadlocks: members(false),
            cycles,
            tasks,
            unstarted: census.unstarted,
        };
        (dump, census)
    }

    /// A dump of what `census` lists, with the stacks that can be had within `limit` if this build takes any.
    #[cfg(any(unix, feature = "stacks"))]
    pub(crate) fn with_any_stacks(
        runtime: &Runtime,
        census: impl FnOnce(&Runtime) -> Census,
        limit: Duration,
    ) -> Self {
        let deadline = std::time::Instant::now().checked_add(limit);
        let (mut dump, census) = Self::of(runtime, census);
        let stacks = crate::stack::of_tasks(runtime, &census, deadline);
        for (task, stack) in dump.tasks.iter_mut().zip(stacks) {
            task.stack = stack;
        }
        dump
    }

    /// The tasks that are running or have been suspended, and the blocking jobs, by id. After them come the
    /// calls of `block_on`, except in a simulation.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// How many other tasks wait for their first poll.
    pub fn not_started(&self) -> usize {
        self.unstarted
    }

    /// The cycles of tasks that wait for each other through locks and joins, and that nothing but their own
    /// members could end. Each task waits for the next, and the last for the first. No task is in two.
    ///
    /// A lock's holder is the task that took it, or to whose future it was granted. So a borrowed guard of a
    /// `static` lock still counts as the taker's after it has been moved to another task.
    pub fn deadlocks(&self) -> &[Vec<Id>] {
        &self.deadlocks
    }

    /// The cycles that may yet come undone, for a reason that the dump's text gives.
    ///
    /// A member may have something else that can wake it: a timer, a channel, an abort handle, or the socket of
    /// the request that it serves. Or the cycle may run through an owned guard, a channel or a semaphore. If
    /// such a cycle is how futures under one `join!` take turns at a lock, it soon ends, so those that look like
    /// that are listed only once they have lasted a second.
    pub fn possible_deadlocks(&self) -> &[Vec<Id>] {
        &self.possible_deadlocks
    }
}

#[cfg(not(feature = "taskdump"))]
impl IntoFuture for Dump {
    type Output = Self;
    type IntoFuture = Ready<Self>;

    fn into_future(self) -> Ready<Self> {
        std::future::ready(self)
    }
}

/// The cycles among `tasks`, the certain ones first. `seen` gives the census's entry for a place in `tasks`.
///
/// Those tasks were seen at different moments. A cycle counts only if it is still there with all its members frozen
/// at once, and none of them has been woken by the time that the holders have been read.
fn confirmed_cycles<'a>(
    tasks: &[TaskInfo],
    seen: impl Fn(usize) -> &'a Seen,
    now: Uptime,
    patience: Duration,
) -> Vec<Cycle> {
    let suspected = deadlock::find(tasks, patience);
    let members = suspected.iter().flat_map(Cycle::involved);
    let mut members = Vec::from_iter(members.filter_map(|id| place_of(tasks, id)));
    members.sort_unstable();
    members.dedup();
    let mut frozen = Vec::from_iter(
        members
            .into_iter()
            .map(seen)
            .map(|seen| (seen, freeze(seen))),
    );
    let again = frozen
        .iter_mut()
        .map(|(seen, frozen)| describe(seen, frozen.as_mut(), now, false));
    let mut again = Vec::from_iter(again);
    holders::name(&mut again);
    let mut are_woken = frozen
        .iter()
        .map(|(_, frozen)| frozen.iter().any(FrozenFuture::is_woken));
    again.retain(|_| are_woken.next() == Some(false));
    drop(frozen);

    let mut cycles = deadlock::find(&again, patience);
    cycles.sort_by_key(|cycle| !cycle.is_certain());
    cycles
}

/// A future that cannot be polled until this is dropped.
enum FrozenFuture<'a> {
    Task(Frozen<'a>),
    Caller(FrozenCaller<'a>),
}

impl FrozenFuture<'_> {
    fn is_woken(&self) -> bool {
        match self {
            Self::Task(task) => task.is_woken(),
            Self::Caller(caller) => caller.is_woken(),
        }
    }
}

fn freeze(seen: &Seen) -> Option<FrozenFuture<'_>> {
    match seen {
        Seen::OnThread(seen) => seen.freeze().map(FrozenFuture::Caller),
        Seen::Owned(task) => task.freeze().map(FrozenFuture::Task),
        Seen::QueuedJob(_) => None,
    }
}

fn describe(
    seen: &Seen,
    frozen: Option<&mut FrozenFuture<'_>>,
    now: Uptime,
    with_addresses: bool,
) -> TaskInfo {
    let state = match (seen, &frozen) {
        (Seen::OnThread(_), None) => TaskState::Running,
        _ => TaskState::Ready,
    };
    let kind = match (seen.is_job(), seen.is_call()) {
        (true, _) => TaskKind::Blocking,
        (_, true) => TaskKind::BlockOn,
        _ => TaskKind::Task,
    };
    let mut task = TaskInfo::new(seen.meta().clone(), kind, state, now);
    let now = now.low_half();
    match frozen {
        Some(FrozenFuture::Task(frozen)) => {
            frozen.read(now, |it| task.set_waiting(it, now, with_addresses))
        }
        Some(FrozenFuture::Caller(frozen)) => {
            _ = frozen.read(now, |it| task.set_waiting(it, now, with_addresses))
        }
        None => {}
    }
    task
}

/// `tasks` is sorted by id.
fn place_of(tasks: &[TaskInfo], id: Id) -> Option<usize> {
    tasks.binary_search_by_key(&id, |task| task.id()).ok()
}
