//! The names of threads, and the lines at which they wait, for a report.

use std::backtrace::Backtrace;

use filch_core::Id;

use super::Threads;
use crate::{lines, linux};

impl Threads {
    pub(crate) fn title(&self, id: Id) -> String {
        self.try_title(id).unwrap_or_else(|| format!("task {id}"))
    }

    fn try_title(&self, id: Id) -> Option<String> {
        self.with(|state| {
            let thread = state.threads.get(&id)?;
            Some(match (&thread.job, &thread.turn_began) {
                (Some(title), _) => format!("the blocking job of {title}"),
                (None, Some(_)) => format!("thread {id}"),
                (None, None) => "the thread of the tasks".to_owned(),
            })
        })
    }

    /// A line for each living thread, which with `finds_lines` says where it is.
    pub(crate) fn describe(&self, finds_lines: bool) -> String {
        let living = self.with(|state| {
            let living = state.threads.iter().filter(|(_, thread)| !thread.is_dead);
            let waits = |id| state.waits.iter().any(|(waiter, _)| *waiter == id);
            Vec::from_iter(living.map(|(id, it)| (*id, it.turn_began.is_some(), waits(*id))))
        });
        let describe = |(id, is_thread, waits)| {
            let stack = finds_lines.then(|| match is_thread {
                true => self.stack_of(id),
                false => Some(Backtrace::force_capture()),
            });
            let at = stack
                .flatten()
                .map(|stack| linux::untrapped(|| lines::at(&stack)));
            let state = if waits { "waits" } else { "can go on" };
            format!("\n{} {state}{}", self.title(id), at.unwrap_or_default())
        };
        living.into_iter().map(describe).collect()
    }

    fn stack_of(&self, id: Id) -> Option<Backtrace> {
        self.with(|mut state| state.stacks = Some(Vec::new()));
        self.give_turn(id);
        self.with(|mut state| state.stacks.take()?.pop())
    }
}
