//! What `filch top` and `filch ps` are sent, as JSON. Times are in seconds.

use nojson::{DisplayJson, JsonFormatter, JsonParseError, RawJsonValue};

/// Structs that are written and read as JSON objects.
macro_rules! records {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl DisplayJson for $name {
            fn fmt(&self, f: &mut JsonFormatter<'_, '_>) -> std::fmt::Result {
                f.object(|f| {
                    $(f.member(stringify!($field), &self.$field)?;)*
                    Ok(())
                })
            }
        }

        impl<'text, 'raw> TryFrom<RawJsonValue<'text, 'raw>> for $name {
            type Error = JsonParseError;

            #[inline]
            fn try_from(value: RawJsonValue<'text, 'raw>) -> Result<Self, JsonParseError> {
                Ok(Self { $($field: value.to_member(stringify!($field))?.required()?.try_into()?,)* })
            }
        }
    )*};
}

records! {
    /// A process.
    struct About {
        /// The name that it was started by. Its arguments are left out, since they may be secret.
        program: String,
        /// How many runtimes it has.
        runtimes: usize,
        /// Their workers.
        workers: usize,
        /// Their unfinished tasks.
        tasks: usize,
    }

    /// What all the runtimes of a process did over about a second.
    struct Frame {
        /// How long that was.
        seconds: f64,
        /// When the tasks were counted, on the process's own clock.
        counted_at: f64,
        /// Each runtime's workers and queues.
        runtimes: Vec<RuntimeRow>,
        /// How many cycles are certain deadlocks.
        deadlocks: usize,
        /// How many others there are.
        possible_deadlocks: usize,
        /// The text of the first few, with the certain ones first.
        cycles: Vec<String>,
        /// Each spawn line that had a task or a poll.
        lines: Vec<LineRow>,
        /// The waits, by what they are for and on which line.
        waits_by_line: Vec<WaitRow>,
        /// The longest waits for sockets, by the peer's address.
        waits_by_peer: Vec<WaitRow>,
    }

    /// A runtime's workers and queues.
    struct RuntimeRow {
        /// Its id, and its name if it has one.
        title: String,
        /// By index.
        workers: Vec<WorkerRow>,
        /// Ready tasks that are in no worker's own queues.
        injected: usize,
        /// Tasks that wait for their first poll.
        not_started: usize,
        /// Blocking threads that are in a job.
        busy_blocking_threads: usize,
        /// Jobs that wait for a thread.
        queued_jobs: usize,
    }

    /// One worker.
    struct WorkerRow {
        /// How long it was awake.
        busy: f64,
        /// Tasks in its own queues.
        queued: usize,
        /// How long the poll that it is in has been seen to last.
        in_poll: f64,
    }

    /// The tasks, jobs or calls of `block_on` of one source line.
    struct LineRow {
        /// The file, the line and the column.
        location: String,
        /// The name of one of them in quotes, or what they are if they are no tasks. It may be empty.
        label: String,
        /// How many are alive.
        tasks: usize,
        /// The age of the oldest.
        oldest: f64,
        /// The polls that ended.
        polls: u64,
        /// Their time on a core.
        cpu: f64,
        /// The longest, which may still be going on.
        longest_poll: f64,
        /// The mean delay from ready to running, if any was measured.
        delay: Option<f64>,
        /// What they mostly do or wait for, with the commonest first.
        doing: Vec<Share>,
    }

    /// Some of a line's tasks.
    struct Share {
        /// What they wait for, or else their state.
        what: String,
        /// The line of that wait. It may be empty.
        location: String,
        /// How many they are, on average.
        tasks: f64,
    }

    /// The time that was spent in one kind of wait.
    struct WaitRow {
        /// What it was for, or a peer's address.
        what: String,
        /// The line of the wait, or else that of the spawn.
        location: String,
        /// The sum over all tasks.
        waited: f64,
        /// The longest wait that was seen under way.
        longest: f64,
    }
}
