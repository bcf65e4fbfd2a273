//! A dump as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Write};

use filch_core::Id;
use filch_core::holds::Holder;
use nojson::{DisplayJson, JsonFormatter, json};

use super::{Cycle, Dump, TaskInfo, Wait};
use crate::text::json_string;

impl Dump {
    /// Writes it as one JSON object, with every task on its own.
    ///
    /// | Member | Holds |
    /// |---|---|
    /// | `tasks` | for each: `id`, `kind`, `name`, `location`, `priority`, `state`, `age_ms`, `waits` and `stack` |
    /// | a task's `waits` | for each: `kind`, `what`, `location`, `elapsed_ms`, `lock`, `task` (joined, or the channel's reader), `channel` (the line that made it) and `peer` |
    /// | `holders` | for each `lock` that is waited for, its holders: `task`, `location` and `is_polled` |
    /// | `not_started` | [that count](Self::not_started) |
    /// | `deadlocks` | lists of ids |
    /// | `possible_deadlocks` | for each: the ids as `tasks`, and the `doubt` |
    ///
    /// What does not apply, or is not known, is `null`.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut json = Vec::new();
    /// filch::runtime::Runtime::new()?.dump().write_json(&mut json)?;
    /// assert!(json.starts_with(br#"{"tasks":[]"#));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        self.write_json_to(&mut out)
    }

    fn write_json_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let waits = self.tasks.iter().flat_map(TaskInfo::waits);
        let locks =
            BTreeMap::from_iter(waits.filter_map(|wait| Some((lock(wait)?, wait.holders()))));
        let holders = locks
            .iter()
            .map(|(lock, holders)| (lock, list(holders, holder)));
        let (certain, possible) = self.cycles.split_at(self.deadlocks.len());
        let dump = json(|f| {
            f.object(|f| {
                f.member("tasks", list(&self.tasks, task))?;
                f.member(
                    "holders",
                    json(|f| f.object(|f| f.members(holders.clone()))),
                )?;
                f.member("not_started", self.unstarted)?;
                f.member("deadlocks", list(certain, members))?;
                f.member("possible_deadlocks", list(possible, possible_deadlock))
            })
        });
        let mut out = BufWriter::new(out);
        writeln!(out, "{dump}")?;
        out.flush()
    }
}

fn task(f: &mut JsonFormatter<'_, '_>, task: &TaskInfo) -> fmt::Result {
    f.object(|f| {
        f.member("id", number(task.id()))?;
        f.member("kind", variant(task.kind()))?;
        f.member("name", task.name().map(json_string))?;
        f.member("location", text(task.location()))?;
        f.member("priority", variant(task.priority()))?;
        f.member("state", variant(task.state()))?;
        f.member("age_ms", task.age().as_millis())?;
        f.member("waits", list(task.waits(), wait))?;
        f.member(
            "stack",
            task.stack().map(|stack| Vec::from_iter(stack.lines())),
        )
    })
}

fn wait(f: &mut JsonFormatter<'_, '_>, wait: &Wait) -> fmt::Result {
    f.object(|f| {
        f.member("kind", variant(wait.kind()))?;
        f.member("what", wait.operation_name())?;
        f.member("location", wait.location().map(text))?;
        f.member("elapsed_ms", wait.millis)?;
        f.member("lock", lock(wait))?;
        f.member("task", wait.other_task.map(number))?;
        f.member("channel", wait.mailbox.site().location().map(text))?;
        f.member(
            "peer",
            wait.endpoints().and_then(|ends| ends.peer.as_deref()),
        )
    })
}

fn holder(f: &mut JsonFormatter<'_, '_>, holder: &Holder) -> fmt::Result {
    f.object(|f| {
        f.member("task", holder.task.map(number))?;
        f.member("location", holder.site.location().map(text))?;
        f.member("is_polled", holder.granted_to.is_none())
    })
}

fn members(f: &mut JsonFormatter<'_, '_>, cycle: &Cycle) -> fmt::Result {
    f.array(|f| f.elements(cycle.members().map(number)))
}

fn possible_deadlock(f: &mut JsonFormatter<'_, '_>, cycle: &Cycle) -> fmt::Result {
    f.object(|f| {
        f.member("tasks", json(|f| members(f, cycle)))?;
        f.member("doubt", cycle.doubt.map(text))
    })
}

fn lock(wait: &Wait) -> Option<String> {
    Some(format!("{:#x}", wait.place()?.lock()))
}

fn list<T>(
    items: &[T],
    write: fn(&mut JsonFormatter<'_, '_>, &T) -> fmt::Result,
) -> impl DisplayJson {
    json(move |f| f.array(|f| f.elements(items.iter().map(|item| json(move |f| write(f, item))))))
}

/// The number that the id is displayed as.
fn number(id: Id) -> impl DisplayJson {
    json(move |f| write!(f.inner_mut(), "{id}"))
}

fn text(value: impl fmt::Display) -> impl DisplayJson {
    json(move |f| f.string(&value))
}

/// The name of an enum's variant, as it is in Rust.
fn variant(value: impl fmt::Debug) -> impl DisplayJson {
    json(move |f| f.string(format_args!("{value:?}")))
}
