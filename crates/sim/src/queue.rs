//! The order of arrival of the ready tasks, against which a recorded run measures its choices.
//!
//! The plain choice is the oldest ready task. Any other is a step of the task that was chosen, whose value is one
//! more than the number of choices for which it had waited. A script has it chosen after that many again.

use std::collections::{BTreeMap, BTreeSet};

use filch_core::Id;
use filch_scheduler::Ready;

use crate::World;
use crate::decisions::{Decisions, Key, Kind, subject};
use crate::director::title;

#[derive(Default)]
pub(crate) struct Queue {
    arrivals: u64,
    choices: u64,
    /// By their number of arrival.
    entries: BTreeMap<u64, Entry>,
    arrival_of: BTreeMap<Id, u64>,
    /// For those that a script moves ahead: the choice at which it does, and their number of arrival.
    due: BTreeSet<(u64, u64)>,
}

struct Entry {
    id: Id,
    key: Key,
    /// The number of choices before it arrived.
    since: u64,
    title: String,
}

impl Queue {
    /// Does nothing in a run that keeps no record. Returns whether a script gives the order.
    #[inline]
    pub(crate) fn add(&mut self, ready: &Ready, decisions: &Decisions) -> bool {
        let id = ready.id();
        let Some(key) = decisions.next_key(Kind::ORDER, subject(id)) else {
            return false;
        };
        let title = match ready {
            _ if !decisions.explains() => String::new(),
            Ready::Task(task) => title(task.meta()),
            Ready::Main(_) => "the main future".to_owned(),
            Ready::Thread(id) => World::with(|world| world.threads.title(*id)).unwrap_or_default(),
        };
        self.arrivals += 1;
        let since = self.choices;
        self.entries.insert(
            self.arrivals,
            Entry {
                id,
                key,
                since,
                title,
            },
        );
        self.arrival_of.insert(id, self.arrivals);
        let scripted = decisions.scripted(key);
        if let Some(wait) = scripted.and_then(|value| value.checked_sub(1)) {
            self.due.insert((since.saturating_add(wait), self.arrivals));
        }
        scripted.is_some()
    }

    /// The task that the script runs next.
    pub(crate) fn scripted_choice(&mut self) -> Option<Id> {
        while self
            .due
            .first()
            .is_some_and(|(due, _)| *due <= self.choices)
        {
            if let Some(entry) = self.entries.get(&self.due.pop_first()?.1) {
                return Some(entry.id);
            }
        }
        self.entries.values().next().map(|oldest| oldest.id)
    }

    /// Takes out the task that has been chosen, and records the step if it has passed another.
    #[inline]
    pub(crate) fn note_choice(&mut self, id: Id, decisions: &Decisions) {
        let Some((arrival, entry)) = self.remove_entry(id) else {
            return;
        };
        if let Some((_, oldest)) = self.entries.first_key_value().filter(|it| *it.0 < arrival) {
            let describe = || format!("{} runs ahead of {}", entry.title, oldest.title);
            decisions.record(entry.key, self.choices - entry.since + 1, describe);
        }
        self.choices += 1;
    }

    pub(crate) fn remove(&mut self, id: Id) {
        self.remove_entry(id);
    }

    #[inline]
    fn remove_entry(&mut self, id: Id) -> Option<(u64, Entry)> {
        self.entries.remove_entry(&self.arrival_of.remove(&id)?)
    }
}
