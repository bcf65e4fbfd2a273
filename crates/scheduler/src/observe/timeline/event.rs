//! What a timeline records.

use filch_core::{Id, Meta};

use super::Ticks;

/// A thread.
pub struct Track {
    /// A number that no other track has.
    pub id: u64,
    /// The thread's name.
    pub name: String,
}

/// Something that happened on a track.
#[derive(Clone)]
pub struct Event {
    /// When it happened, or began.
    pub time: Ticks,
    /// What it was.
    pub what: What,
}

/// The kinds of event.
#[derive(Clone)]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum What {
    /// A poll of a task or a blocking job. `is_woken` says that it was woken before the poll's `end`.
    Poll {
        task: Meta,
        end: Ticks,
        is_job: bool,
        is_woken: bool,
    },
    /// A spawn or a wake of `task`, `by` a task or else by the track's thread.
    Ready {
        task: Id,
        by: Option<Id>,
        is_spawn: bool,
    },
    /// A sleep of the track's thread.
    Park { end: Ticks },
    /// A steal of so many `tasks`.
    Steal { tasks: usize },
    /// The monitor saw that a poll of `task` on `worker` had outlasted a threshold.
    Stall { task: Meta, worker: usize },
}
