//! A list of a runtime's tasks, and its text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;

use filch_core::Meta;
use filch_scheduler::Census;

use crate::task::{Id, Priority};

/// How many tasks of each spawn line the text names.
const EXAMPLES: usize = 3;

/// A runtime's tasks at about one moment, from [`Handle::dump`](super::Handle::dump).
///
/// Its text has a line for each place that tasks were spawned from. Blocking jobs are not listed.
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
}

/// One task in a [`Dump`] or a [`Stall`](super::Stall).
#[derive(Clone)]
pub struct TaskInfo {
    meta: Meta,
    state: TaskState,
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

impl Dump {
    pub(super) fn new(census: Census) -> Self {
        let tasks = census.tasks.into_iter().map(|(meta, state)| {
            let state = match state {
                filch_scheduler::TaskState::Running => TaskState::Running,
                filch_scheduler::TaskState::Ready => TaskState::Ready,
                filch_scheduler::TaskState::Waiting => TaskState::Waiting,
            };
            TaskInfo::new(meta, state)
        });
        Self {
            tasks: tasks.collect(),
            unstarted: census.unstarted,
        }
    }

    /// The tasks that are running or have been suspended, by id.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// How many other tasks wait for their first poll.
    pub fn not_started(&self) -> usize {
        self.unstarted
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, and {} not yet started",
            Tally(&self.tasks.iter().collect::<Vec<_>>()),
            self.unstarted
        )?;
        let mut by_line = BTreeMap::<_, Vec<_>>::new();
        for task in &self.tasks {
            by_line.entry(task.location()).or_default().push(task);
        }
        let mut groups = Vec::from_iter(by_line);
        for (_, tasks) in &mut groups {
            tasks.sort_by_key(|task| (task.state as u8, task.name().is_none()));
        }
        // A running task may be what holds up all the rest.
        groups
            .sort_by_key(|(_, tasks)| (tasks[0].state != TaskState::Running, Reverse(tasks.len())));
        for (location, tasks) in groups {
            write!(f, "\n  {location}: {}:", Tally(&tasks))?;
            for (n, task) in tasks.iter().take(EXAMPLES).enumerate() {
                write!(f, "{} {}", if n > 0 { "," } else { "" }, task.title())?;
            }
            if tasks.len() > EXAMPLES {
                f.write_str(", ...")?;
            }
        }
        Ok(())
    }
}

/// "3 tasks (1 running, 2 waiting)".
struct Tally<'a>(&'a [&'a TaskInfo]);

impl fmt::Display for Tally<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} task{}",
            self.0.len(),
            if self.0.len() == 1 { "" } else { "s" }
        )?;
        let states = [
            (TaskState::Running, "running"),
            (TaskState::Ready, "ready"),
            (TaskState::Waiting, "waiting"),
        ];
        let counts = states.map(|(state, word)| {
            (
                self.0.iter().filter(|task| task.state == state).count(),
                word,
            )
        });
        let parts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        if parts.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", parts.join(", "))
        }
    }
}

impl TaskInfo {
    pub(crate) fn new(meta: Meta, state: TaskState) -> Self {
        Self { meta, state }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        Id(self.meta.id)
    }

    /// The name that it was [given](crate::task::Builder::name).
    pub fn name(&self) -> Option<&str> {
        self.meta.label()?.name.as_deref()
    }

    /// The source line that spawned it.
    pub fn location(&self) -> &'static Location<'static> {
        self.meta.location()
    }

    /// Its priority.
    pub fn priority(&self) -> Priority {
        Priority::from_core(self.meta.priority())
    }

    /// What it was doing.
    pub fn state(&self) -> TaskState {
        self.state
    }

    /// `task 7 "name" (High)`, with control characters escaped.
    pub(crate) fn title(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            write!(f, "task {}", self.id())?;
            if let Some(name) = self.name() {
                write!(f, " {name:?}")?;
            }
            match self.priority() {
                Priority::Normal => Ok(()),
                priority => write!(f, " ({priority:?})"),
            }
        })
    }
}

impl fmt::Debug for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} spawned at {}: {:?}",
            self.title(),
            self.location(),
            self.state
        )
    }
}
