//! The text of a dump, which fits a screen however many tasks there are.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

use filch_core::Site;
use filch_core::waits::Kind;

use super::{Dump, TaskInfo, TaskKind, TaskState, Wait};

/// How many tasks of each group the text names, and how many holders or addresses of each wait.
const EXAMPLES: usize = 3;
/// How many cycles it spells out.
const CYCLES: usize = 5;

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for cycle in self.cycles.iter().take(CYCLES) {
            writeln!(f, "{cycle}")?;
        }
        if self.cycles.len() > CYCLES {
            writeln!(f, "and {} more cycles", self.cycles.len() - CYCLES)?;
        }
        for kind in [TaskKind::Task, TaskKind::Blocking, TaskKind::BlockOn] {
            let all = Vec::from_iter(self.tasks.iter().filter(|task| task.kind() == kind));
            if kind == TaskKind::Task || !all.is_empty() {
                write!(f, "{}, ", Tally(kind, &all))?;
            }
        }
        write!(f, "and {} not yet started", self.unstarted)?;
        groups(&self.tasks)
            .iter()
            .try_for_each(|tasks| write_group(f, tasks))
    }
}

#[cfg(unix)]
impl Dump {
    /// The groups of its text, and then a line for each task, with the oldest first.
    pub(crate) fn groups_and_tasks(&self) -> impl fmt::Display {
        crate::text::from_fn(|f| {
            groups(&self.tasks)
                .iter()
                .try_for_each(|tasks| write_group(f, tasks))?;
            let mut tasks = Vec::from_iter(&self.tasks);
            tasks.sort_by_key(|task| Reverse(task.age()));
            tasks.first().map_or(Ok(()), |_| f.write_str("\n\n"))?;
            tasks.iter().try_for_each(|task| {
                write!(f, "  {}, {:.1?} old: ", task.title(), task.age())?;
                match task.chief_wait() {
                    Some(wait) => writeln!(f, "{wait}"),
                    None => writeln!(f, "{:?}", task.state()),
                }
            })
        })
    }
}

/// The tasks that were spawned on one line and wait for the same things, in the same functions.
fn groups(tasks: &[TaskInfo]) -> Vec<Vec<&TaskInfo>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for task in tasks {
        let mut waits = Vec::from_iter(task.waits().iter().map(key));
        waits.sort_unstable();
        waits.dedup();
        groups
            .entry((
                task.location(),
                task.kind(),
                waits,
                task.holds_wanted,
                task.stack(),
            ))
            .or_default()
            .push(task);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    for tasks in &mut groups {
        tasks.sort_by_key(|task| {
            (
                task.state() as u8,
                task.name().is_none(),
                Reverse(waited(task)),
            )
        });
    }
    // A running task may be what holds up all the rest.
    groups.sort_by_cached_key(|tasks| {
        let longest = tasks.iter().map(|task| waited(task)).max();
        (
            tasks[0].state() != TaskState::Running,
            Reverse((longest, tasks.len())),
            tasks[0].id(),
        )
    });
    groups
}

/// What the waits on one line of a group share.
fn key(wait: &Wait) -> (Kind, [Option<&'static Location<'static>>; 2]) {
    (
        wait.operation,
        [wait.site, wait.mailbox.site()].map(Site::location),
    )
}

fn waited(task: &TaskInfo) -> Option<Duration> {
    task.waiting_for().map(Wait::elapsed)
}

fn write_group(f: &mut fmt::Formatter<'_>, tasks: &[&TaskInfo]) -> fmt::Result {
    write!(
        f,
        "\n  {}: {}:",
        tasks[0].location(),
        Tally(tasks[0].kind(), tasks)
    )?;
    for (n, task) in tasks.iter().take(EXAMPLES).enumerate() {
        write!(f, "{} {}", if n > 0 { "," } else { "" }, task.title())?;
    }
    if tasks.len() > EXAMPLES {
        f.write_str(", ...")?;
    }
    if let Some(oldest) = tasks
        .iter()
        .map(|task| task.age())
        .max()
        .filter(|age| !age.is_zero())
    {
        write!(
            f,
            "; {}{oldest:.1?} old",
            if tasks.len() > 1 { "up to " } else { "" }
        )?;
    }
    if let Some(line) = tasks[0].holds_wanted.location() {
        write!(f, "; others wait for what was taken at {line}")?;
    }
    let mut waits = Vec::from_iter(tasks.iter().flat_map(|task| task.waits()));
    waits.sort_by_key(|wait| (key(wait), Reverse(wait.elapsed())));
    for alike in waits.chunk_by(|a, b| key(a) == key(b)) {
        let up_to = if alike.len() > 1 { "up to " } else { "" };
        write!(
            f,
            "\n    {up_to}{:.1?} for {}",
            alike[0].elapsed(),
            alike[0].what()
        )?;
        write_particulars(f, alike)?;
    }
    for frame in tasks[0].frames(f) {
        write!(f, "\n      {frame}")?;
    }
    Ok(())
}

/// Those of the longest waits that differ.
fn write_particulars(f: &mut fmt::Formatter<'_>, waits: &[&Wait]) -> fmt::Result {
    let mut named = Vec::new();
    for text in waits.iter().filter_map(|wait| wait.particulars()) {
        if named.contains(&text) {
            continue;
        }
        if named.len() == EXAMPLES {
            return f.write_str("; ...");
        }
        write!(f, "{} {text}", if named.is_empty() { ":" } else { ";" })?;
        named.push(text);
    }
    Ok(())
}

/// "3 tasks (1 running, 2 waiting)".
struct Tally<'a>(TaskKind, &'a [&'a TaskInfo]);

impl fmt::Display for Tally<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}{}",
            self.1.len(),
            self.0.noun(),
            if self.1.len() == 1 { "" } else { "s" }
        )?;
        let states = [
            (TaskState::Running, "running"),
            (TaskState::Ready, "ready"),
            (TaskState::Waiting, "waiting"),
        ];
        let counts = states.map(|(state, word)| {
            (
                self.1.iter().filter(|task| task.state() == state).count(),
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
