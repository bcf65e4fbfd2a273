//! One task of a dump.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::stack::Stack;
use filch_core::waits::{Kind, Millis};
use filch_core::{Frozen, Meta};

use super::Wait;
use filch_core::{Id, Priority};

/// One task in a [`Dump`](super::Dump) or a [`Stall`](crate::stall::Stall).
#[derive(Clone)]
pub struct TaskInfo {
    meta: Meta,
    state: TaskState,
    waits: Waits,
    /// Whether a timer may wake it, listed or not.
    pub(super) has_timer: bool,
    pub(super) stack: Option<Arc<Stack>>,
}

/// Most tasks have one, which then takes no allocation.
#[derive(Clone)]
enum Waits {
    One(Wait),
    Other(Box<[Wait]>),
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// A thread is polling it.
    Running,
    /// It has been woken, and waits for a worker.
    Ready,
    /// It waits to be woken.
    Waiting,
}

impl TaskInfo {
    pub(crate) fn new(meta: Meta, state: TaskState) -> Self {
        Self {
            meta,
            state,
            waits: Waits::Other(Box::default()),
            has_timer: false,
            stack: None,
        }
    }

    pub(super) fn waiting(meta: Meta, task: &mut Frozen<'_>, now: Millis) -> Self {
        let waits = task.waits(|notes| match notes {
            [note] => Waits::One(Wait::new(note, now)),
            _ => Waits::Other(notes.iter().map(|note| Wait::new(note, now)).collect()),
        });
        Self {
            meta,
            state: TaskState::Waiting,
            waits,
            has_timer: task.has_timer(now),
            stack: None,
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.meta.id
    }

    /// The name that it was given by `task::Builder::name`.
    pub fn name(&self) -> Option<&str> {
        self.meta.label()?.name.as_deref()
    }

    /// The source line that spawned it.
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
        title(&self.meta)
    }
}

/// `task 7 "name" (High)`, with control characters escaped.
pub fn title(task: &Meta) -> impl fmt::Display {
    crate::text::from_fn(|f| {
        write!(f, "task {}", task.id)?;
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
            "{} spawned at {}: {:?}",
            self.title(),
            self.location(),
            self.state
        )?;
        self.waits()
            .iter()
            .try_for_each(|wait| write!(f, ", {wait}"))
    }
}
