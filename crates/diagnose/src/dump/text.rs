//! The text of a dump, which fits a screen however many tasks there are.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use super::{Dump, TaskInfo, TaskState, Wait};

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
        let all = Vec::from_iter(&self.tasks);
        write!(f, "{}, and {} not yet started", Tally(&all), self.unstarted)?;
        groups(&self.tasks)
            .iter()
            .try_for_each(|tasks| write_group(f, tasks))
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
            .entry((task.location(), waits, task.stack()))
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
fn key(
    wait: &Wait,
) -> (
    filch_core::waits::Kind,
    Option<&'static std::panic::Location<'static>>,
) {
    (wait.operation, wait.site.location())
}

fn waited(task: &TaskInfo) -> Option<Duration> {
    task.waiting_for().map(Wait::elapsed)
}

fn write_group(f: &mut fmt::Formatter<'_>, tasks: &[&TaskInfo]) -> fmt::Result {
    write!(f, "\n  {}: {}:", tasks[0].location(), Tally(tasks))?;
    for (n, task) in tasks.iter().take(EXAMPLES).enumerate() {
        write!(f, "{} {}", if n > 0 { "," } else { "" }, task.title())?;
    }
    if tasks.len() > EXAMPLES {
        f.write_str(", ...")?;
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
                self.0.iter().filter(|task| task.state() == state).count(),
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
