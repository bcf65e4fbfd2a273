//! A list of a runtime's tasks, with what each waits for.

mod cycle;
mod deadlock;
mod holders;
mod json;
mod probes;
mod task;
mod text;
mod wait;

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use filch_core::waits::{FrozenCaller, Uptime};
use filch_core::{Frozen, Id};
use filch_scheduler::{Census, Runtime, Seen, coarse_now};

pub(crate) use self::cycle::Cycle;
use self::probes::Probes;
pub use self::task::{TaskInfo, TaskKind, TaskState, title};
pub use self::wait::{Wait, WaitKind};

/// A cycle that healthy programs go through all the time is shown only once it has lasted this long.
const PATIENCE_WITH_CYCLES: Duration = Duration::from_secs(1);

/// A runtime's tasks, blocking jobs and calls of `block_on` at about one moment, from `Handle::dump`.
///
/// Its text starts with any deadlocks. Then it groups the tasks that were spawned on one line and wait for
/// the same things, longest first. Long runs of libraries' functions in a stack are folded, except with `{:#}`.
///
/// It is also a future that gives a dump, so that Tokio's `handle.dump().await` and `block_on(handle.dump())` work.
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
    let _alone = runtime.dump_alone();
    let (dump, _census) = Dump::of(runtime, Runtime::census);
    dump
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
    let (reader, mut suspects) = (Reader::new(runtime), Vec::new());
    let disturbed = reader.probes.disturbed_tasks();
    let unstarted = runtime.for_each_task(|seen| {
        let task = reader.describe(&seen, freeze(&seen).as_mut(), false);
        visit(&task);
        let may_lead_to_task = task.waits().iter().any(Wait::may_lead_to_task);
        if cycles.is_some() && (may_lead_to_task || disturbed.contains(&task.id())) {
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
            &reader,
            PATIENCE_WITH_CYCLES,
        ));
    }
    unstarted
}

impl Dump {
    /// Describes what `census` lists. The two results have the same tasks in the same order. The caller must hold
    /// [`Runtime::dump_alone`] until it has dropped the census, or has told [`Probes`] of it.
    fn of(runtime: &Runtime, census: impl FnOnce(&Runtime) -> Census) -> (Self, Census) {
        let (mut census, mut reader) = (census(runtime), Reader::new(runtime));
        reader.sees_all = census.is_whole;
        let mut tasks = Vec::with_capacity(census.tasks.len());
        census.tasks.retain(|(_, seen)| {
            let task = reader.describe(seen, freeze(seen).as_mut(), true);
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

        let cycles = confirmed_cycles(&tasks, |place| &census.tasks[place].1, &reader, patience);
        (Self::new(tasks, census.unstarted, cycles), census)
    }

    fn new(tasks: Vec<TaskInfo>, unstarted: usize, cycles: Vec<Cycle>) -> Self {
        let members = |are_certain| {
            let cycles = cycles
                .iter()
                .filter(|cycle| cycle.is_certain() == are_certain);
            cycles.map(|cycle| cycle.members().collect()).collect()
        };
        Self {
            #[cfg(feature = "taskdump")]
            origin: Default::default(),
            deadlocks: members(true),
            possible_deadlocks: members(false),
            cycles,
            tasks,
            unstarted,
        }
    }

    /// A dump of what `census` lists, with the stacks that can be had within `limit` if this build takes any.
    #[cfg(any(unix, feature = "stacks"))]
    pub(crate) fn with_any_stacks(
        runtime: &Runtime,
        census: impl FnOnce(&Runtime) -> Census,
        limit: Duration,
    ) -> Self {
        let deadline = std::time::Instant::now().checked_add(limit);
        let alone = runtime.dump_alone();
        let (mut dump, census) = Self::of(runtime, census);
        let probing = Probes::begin(runtime, &census, &dump.cycles);
        drop(alone);
        let stacks = crate::stack::of_tasks(runtime, &census, deadline);
        // No other dump may find the references without their record, or the reverse.
        let alone = runtime.dump_alone();
        drop((census, probing));
        drop(alone);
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
    /// A lock's holder is the task that took it, or to whose future it was granted. If that task may have handed
    /// the guard or the future on, by spawning or on one of filch's channels, the cycle is only
    /// [possible](Self::possible_deadlocks). So is any cycle through an owned guard. What no dump can see is a
    /// borrowed guard that leaves in another way, such as through `std::thread::spawn`: use an owned one for that.
    pub fn deadlocks(&self) -> &[Vec<Id>] {
        &self.deadlocks
    }

    /// The cycles that may yet come undone, for a reason that the dump's text gives.
    ///
    /// A member may have something else that can wake it: a timer, a channel, an abort handle, or the socket of
    /// the request that it serves. Or the cycle may run through a channel, a semaphore, or a guard that may have
    /// moved to another task. If such a cycle is how futures under one `join!` take turns at a lock, it soon ends,
    /// so those that look like that are listed only once they have lasted a second.
    pub fn possible_deadlocks(&self) -> &[Vec<Id>] {
        &self.possible_deadlocks
    }
}

/// With the feature `taskdump`, awaiting the result of `Handle::dump` takes a new dump with stacks, as
/// `Handle::dump_with_stacks` does with a limit of two seconds. That happens on a thread of its own, so it works on a
/// runtime of one thread too. Any other dump is ready as it is.
impl Future for Dump {
    type Output = Self;

    fn poll(self: Pin<&mut Self>, _cx: &mut Context<'_>) -> Poll<Self> {
        let this = self.get_mut();
        #[cfg(feature = "taskdump")]
        if let Some(with_stacks) = this.origin.poll_stacks(_cx.waker()) {
            return with_stacks;
        }
        Poll::Ready(mem::replace(this, Self::new(Vec::new(), 0, Vec::new())))
    }
}

/// The cycles among `tasks`, the certain ones first. `seen` gives the census's entry for a place in `tasks`.
///
/// Those tasks were seen at different moments. A cycle counts only if it is still there with all its members frozen
/// at once, and none of them has been woken by the time that the holders have been read.
fn confirmed_cycles<'a>(
    tasks: &[TaskInfo],
    seen: impl Fn(usize) -> &'a Seen,
    reader: &Reader<'_>,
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
        .map(|(seen, frozen)| reader.describe(seen, frozen.as_mut(), false));
    let mut again = Vec::from_iter(again);
    holders::name(&mut again);
    let mut are_woken = frozen
        .iter()
        .map(|(_, frozen)| frozen.iter().any(FrozenFuture::is_woken));
    again.retain(|_| are_woken.next() == Some(false));
    drop(frozen);

    let mut cycles = deadlock::find(&again, patience);
    if reader.sees_all {
        Probes::restore(reader.runtime, tasks, &mut cycles);
    }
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

/// What all the tasks of one dump are read with.
struct Reader<'a> {
    runtime: &'a Runtime,
    now: Uptime,
    probes: Probes,
    /// Whether a task that it does not meet has ended.
    sees_all: bool,
}

impl<'a> Reader<'a> {
    fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            now: coarse_now(),
            probes: Probes::of(runtime),
            sees_all: true,
        }
    }

    fn describe(
        &self,
        seen: &Seen,
        frozen: Option<&mut FrozenFuture<'_>>,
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
        let mut task = TaskInfo::new(seen.meta().clone(), kind, state, self.now);
        let now = self.now.low_half();
        match frozen {
            Some(FrozenFuture::Task(frozen)) => {
                let other_readers = self.probes.references(task.id());
                frozen.read(now, other_readers, |it| {
                    task.set_waiting(it, now, with_addresses)
                })
            }
            Some(FrozenFuture::Caller(frozen)) => {
                _ = frozen.read(now, |it| task.set_waiting(it, now, with_addresses))
            }
            None => {}
        }
        task
    }
}

/// `tasks` is sorted by id.
fn place_of(tasks: &[TaskInfo], id: Id) -> Option<usize> {
    tasks.binary_search_by_key(&id, |task| task.id()).ok()
}
