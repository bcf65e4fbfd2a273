//! One task of a dump.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::stack::Stack;
use filch_core::waits::{HandOffs, Kind, Millis, Stamp, Suspension, Uptime};
use filch_core::{Meta, Site, id};

use super::Wait;
use filch_core::{Id, Priority};

/// One task, blocking job or call of `block_on` in a [`Dump`](super::Dump) or a [`Stall`](crate::stall::Stall).
#[derive(Clone)]
pub struct TaskInfo {
    meta: Meta,
    kind: TaskKind,
    state: TaskState,
    age_in_millis: u64,
    waits: Waits,
    /// Whether a timer may wake it, listed or not.
    pub(super) has_timer: bool,
    /// Whether something else that is not listed may.
    pub(super) has_unlisted_wait: bool,
    /// Present if it has made any, and waits for a lock or a task.
    hand_offs: Option<Arc<HandOffs>>,
    /// Where it took a lock or permits that others wait for, if it did.
    pub(super) holds_wanted: Site,
    pub(crate) stack: Option<Arc<Stack>>,
}

/// Most tasks have one, which then takes no allocation.
#[derive(Clone)]
enum Waits {
    One(Wait),
    Other(Box<[Wait]>),
}

/// What a [`TaskInfo`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskKind {
    /// A spawned future.
    Task,
    /// A job of `spawn_blocking`, or one that the runtime runs there, such as for a file.
    Blocking,
    /// The future that a `block_on` was given, such as that of `main`. A call from inside a task, a job or
    /// another call of the same runtime has no entry of its own: its waits are shown as that one's.
    BlockOn,
}

impl TaskKind {
    /// For something that is no blocking job.
    pub(crate) fn of(task: &Meta) -> Self {
        match id::is_of_block_on(task.id) {
            true => Self::BlockOn,
            false => Self::Task,
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Task => "task",
            Self::Blocking => "blocking job",
            Self::BlockOn => "block_on",
        }
    }

    /// What was done at its location.
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Task | Self::Blocking => "spawned",
            Self::BlockOn => "called",
        }
    }
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// A thread is polling it.
    Running,
    /// It has been woken, and waits for a worker. A blocking job waits for a thread.
    Ready,
    /// It waits to be woken.
    Waiting,
}

impl TaskInfo {
    pub(crate) fn new(meta: Meta, kind: TaskKind, state: TaskState, now: Uptime) -> Self {
        Self {
            kind,
            age_in_millis: meta.age(now).as_millis() as u64,
            meta,
            state,
            waits: Waits::Other(Box::default()),
            has_timer: false,
            has_unlisted_wait: false,
            hand_offs: None,
            holds_wanted: Site::NONE,
            stack: None,
        }
    }

    pub(super) fn set_waiting(
        &mut self,
        suspension: Suspension<'_>,
        now: Millis,
        with_addresses: bool,
    ) {
        let wait = |note| Wait::new(note, now, with_addresses);
        self.waits = match suspension.notes {
            [note] => Waits::One(wait(note)),
            notes => Waits::Other(notes.iter().map(wait).collect()),
        };
        self.state = TaskState::Waiting;
        self.has_timer = suspension.has_timer;
        self.has_unlisted_wait = suspension.has_unlisted_wait;
        let may_be_in_cycle = (suspension.notes.iter()).any(|note| note.kind <= Kind::Initialize);
        self.hand_offs = (may_be_in_cycle && suspension.hand_offs.has_any())
            .then(|| Arc::new(suspension.hand_offs.clone()));
    }

    /// Whether it may have passed on a guard that it was given.
    pub(super) fn has_hand_offs(&self) -> bool {
        self.hand_offs.is_some()
    }

    /// The tasks that it has spawned since it took a hold with this stamp. `None` if the guard may be anywhere.
    pub(super) fn heirs_since(&self, stamp: Stamp) -> Option<&[Id]> {
        (self.hand_offs.as_ref()).map_or(Some(&[]), |hand_offs| hand_offs.heirs_since(stamp))
    }

    /// The tasks that any of its guards may have gone to, as far as they are known.
    pub(super) fn heirs(&self) -> &[Id] {
        self.hand_offs.as_deref().map_or(&[], HandOffs::heirs)
    }

    pub(super) fn forget_times(&mut self) {
        self.age_in_millis = 0;
        self.waits_mut().iter_mut().for_each(|wait| wait.millis = 0);
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.meta.id
    }

    /// Whether it is a task, a blocking job or a call of `block_on`.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// How long ago it was spawned or called, in real milliseconds. In a simulation it is zero.
    ///
    /// A task that another task spawns reads no clock. It counts from its worker's last reading, so its age can
    /// include the earlier part of that poll, and up to seven polls before it. After 397 days it starts again.
    pub fn age(&self) -> Duration {
        Duration::from_millis(self.age_in_millis)
    }

    /// The name that it was given by `task::Builder::name`.
    pub fn name(&self) -> Option<&str> {
        self.meta.label()?.name.as_deref()
    }

    /// The source line that spawned it, or that called `block_on`.
    pub fn location(&self) -> &'static Location<'static> {
        self.meta.location()
    }

    /// Its priority.
    pub fn priority(&self) -> Priority {
        self.meta.priority()
    }

    /// What it was doing.
    pub fn state(&self) -> TaskState {
        self.state
    }

    /// What it waits for, if it is [waiting](TaskState::Waiting): several things in a `select!` or under a
    /// time-out. A task that waits for more than 32 lists only some.
    ///
    /// Other libraries' channels and locks are not among them. Inside a `FuturesUnordered` or the like,
    /// a socket, a join or an mpsc or oneshot receiver that later polls pass over drops out.
    pub fn waits(&self) -> &[Wait] {
        match &self.waits {
            Waits::One(wait) => std::slice::from_ref(wait),
            Waits::Other(waits) => waits,
        }
    }

    pub(super) fn waits_mut(&mut self) -> &mut [Wait] {
        match &mut self.waits {
            Waits::One(wait) => std::slice::from_mut(wait),
            Waits::Other(waits) => waits,
        }
    }

    /// The lock or join among its [waits](Self::waits), or else the one that began last.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::runtime::{Handle, LocalRuntime, WaitKind};
    ///
    /// LocalRuntime::new()?.block_on(async {
    ///     let endless = filch::spawn(std::future::pending::<()>());
    ///     filch::spawn(async { endless.await });
    ///     filch::task::yield_now().await;
    ///
    ///     let dump = Handle::current().dump();
    ///     let wait = dump.tasks()[1].waiting_for().unwrap();
    ///     assert_eq!(wait.kind(), WaitKind::Join);
    ///     assert_eq!(wait.location().unwrap().line(), line!() - 6);
    /// });
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn waiting_for(&self) -> Option<&Wait> {
        let mut waits = self.waits().iter();
        (waits.clone().rev().min_by_key(|wait| wait.elapsed())).map(|latest| {
            waits
                .find(|wait| wait.operation <= Kind::Initialize)
                .unwrap_or(latest)
        })
    }

    /// The wait that says most about it. A time-out or a wait for a close usually only guards another.
    #[cfg(unix)]
    pub(crate) fn chief_wait(&self) -> Option<&Wait> {
        use Kind::*;
        let rank = |wait: &Wait| match wait.operation {
            Join | JoinNext | Lock | Read | Write | Initialize | Acquire | MpscSend | Reply => 0,
            Timer | MpscClosed | OneshotClosed | BroadcastClosed | WatchClosed => 2,
            _ => 1,
        };
        self.waits()
            .iter()
            .min_by_key(|wait| (rank(wait), wait.elapsed()))
    }

    pub(crate) fn with_stack(self, stack: Option<Arc<Stack>>) -> Self {
        Self { stack, ..self }
    }

    /// The functions that it is in, a line each, innermost first and without the runtime's own. A task that
    /// waits in several places has a chain for each, with the line `and` between them.
    ///
    /// Only `Handle::dump_with_stacks` and
    /// `Builder::stall_stacks` take stacks. Files and lines need debug
    /// information, of which line tables are enough, and so do functions that were inlined. The first call
    /// reads that, which can take a second.
    pub fn stack(&self) -> Option<&str> {
        Some(self.stack.as_ref()?.text()).filter(|text| !text.is_empty())
    }

    /// The lines of its stack that a report prints: all of them if `f` has the flag `#`.
    pub(crate) fn frames(&self, f: &fmt::Formatter<'_>) -> impl Iterator<Item = &str> + use<'_> {
        let text = if f.alternate() {
            Stack::text
        } else {
            Stack::summary
        };
        self.stack
            .as_deref()
            .map(text)
            .into_iter()
            .flat_map(str::lines)
    }

    pub(crate) fn title(&self) -> impl fmt::Display {
        title_as(self.kind, &self.meta)
    }
}

/// `task 7 "name" (High)`, with control characters escaped.
pub fn title(task: &Meta) -> impl fmt::Display {
    title_as(TaskKind::of(task), task)
}

fn title_as(kind: TaskKind, task: &Meta) -> impl fmt::Display {
    crate::text::from_fn(move |f| {
        write!(f, "{} {}", kind.noun(), task.id)?;
        if let Some(name) = task.label().and_then(|label| label.name.as_deref()) {
            write!(f, " {name:?}")?;
        }
        match task.priority() {
            Priority::Normal => Ok(()),
            priority => write!(f, " ({priority:?})"),
        }
    })
}

impl fmt::Debug for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} at {}: {:?}",
            self.title(),
            self.kind.verb(),
            self.location(),
            self.state
        )?;
        self.waits()
            .iter()
            .try_for_each(|wait| write!(f, ", {wait}"))
    }
}
