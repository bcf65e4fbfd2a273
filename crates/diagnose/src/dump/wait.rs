//! One thing that a task waits for.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use filch_core::Site;
use filch_core::holds::Holder;
use filch_core::waits::{Kind, Mailbox, Millis, Note, Place};

use crate::endpoints::{self, Endpoints};
use filch_core::{Id, id};

/// How many of a lock's holders the text names.
const NAMED_HOLDERS: usize = 3;

/// One thing that a task waits for, from [`TaskInfo::waits`](super::TaskInfo::waits).
///
/// Its text adds a lock's holders, the task to be joined, a channel's reader, or a socket's addresses.
#[derive(Clone)]
pub struct Wait {
    pub(super) operation: Kind,
    pub(super) site: Site,
    pub(super) is_nested: bool,
    pub(super) is_inherited: bool,
    /// Whether the lock has been handed to it, so that its task is about to be woken.
    pub(super) is_granted: bool,
    subject: u64,
    pub(super) mailbox: Mailbox,
    /// The task that it joins, or that reads the channel, if that is known.
    pub(super) other_task: Option<Id>,
    pub(super) millis: u32,
    pub(super) detail: Option<Arc<Detail>>,
}

pub(super) enum Detail {
    Holders(Vec<Holder>),
    Endpoints(Endpoints),
}

/// The kinds of [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitKind {
    /// A `Mutex` or an `RwLock`, or its turn to fill a `OnceCell`.
    Lock,
    /// The end of a task or a blocking job.
    Join,
    /// A semaphore's permits.
    Semaphore,
    /// A message, room for one, or the closing of a channel.
    Channel,
    /// A `Notify`, a `Barrier` or a `SetOnce`.
    Notify,
    /// A sleep, a time-out or an interval's tick.
    Timer,
    /// A socket, a pipe or another descriptor.
    Io,
    /// A signal.
    Signal,
}

impl Wait {
    /// The task must be frozen.
    pub(super) fn new(note: &Note, now: Millis, with_addresses: bool) -> Self {
        let is_join = matches!(note.kind, Kind::Join | Kind::JoinNext);
        let mut wait = Self {
            operation: note.kind,
            site: note.site,
            is_nested: note.is_nested,
            is_inherited: note.is_inherited,
            is_granted: false,
            subject: note.subject,
            mailbox: note.mailbox().unwrap_or_default(),
            other_task: id::from_number(note.subject).filter(|_| is_join),
            millis: now.since(note.since),
            detail: None,
        };
        if with_addresses {
            wait.detail = wait.ask_endpoints().map(Detail::Endpoints).map(Arc::new);
        }
        wait
    }

    /// What kind of thing it is.
    pub fn kind(&self) -> WaitKind {
        use Kind::*;
        match self.operation {
            Lock | Read | Write | Initialize => WaitKind::Lock,
            Join | JoinNext => WaitKind::Join,
            Acquire => WaitKind::Semaphore,
            MpscSend | MpscRecv | MpscClosed | OneshotRecv | Reply | OneshotClosed
            | BroadcastRecv | BroadcastClosed | WatchChanged | WatchClosed => WaitKind::Channel,
            Notified | Barrier | SetOnce => WaitKind::Notify,
            Timer => WaitKind::Timer,
            Readable | Writable => WaitKind::Io,
            Signal => WaitKind::Signal,
        }
    }

    /// How long the task had waited for it, in real milliseconds. In a simulation it is zero.
    ///
    /// No wait reads a clock. It counts from its thread's last reading, so it can include up to seven of
    /// the polls before it.
    pub fn elapsed(&self) -> Duration {
        Duration::from_millis(self.millis.into())
    }

    /// The line of the `.lock()`, `.recv()`, `sleep(..)` or the like. For a `JoinHandle` or a oneshot
    /// receiver it is the line that polls it, unless that is through a `&mut` or a `Box`. Sockets and
    /// signals have none.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        let is_std = |file: &str| file.replace('\\', "/").contains("library/core/src/");
        self.site.location().filter(|line| !is_std(line.file()))
    }

    /// Its place in the queue, if it is for a lock or a semaphore.
    pub(super) fn place(&self) -> Option<Place> {
        matches!(self.kind(), WaitKind::Lock | WaitKind::Semaphore).then_some(Place(self.subject))
    }

    /// The [key](Mailbox::key_of) of the task that would end it by reading a channel.
    pub(super) fn reader_key(&self) -> Option<u32> {
        self.mailbox
            .reader()
            .filter(|_| self.operation != Kind::MpscRecv)
    }

    /// Whether it is of a kind that can be part of a cycle.
    #[cfg(unix)]
    pub(super) fn may_lead_to_task(&self) -> bool {
        self.place().is_some() || self.other_task.is_some() || self.reader_key().is_some()
    }

    /// Whether the two are the same operation on the same line.
    #[cfg(unix)]
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.operation, self.site) == (other.operation, other.site)
    }

    /// The OS's number for the socket or the pipe that it is for.
    pub(crate) fn descriptor(&self) -> Option<u64> {
        endpoints::descriptor(self.subject).filter(|_| self.kind() == WaitKind::Io)
    }

    /// Asks the system for the addresses of its socket.
    pub(crate) fn ask_endpoints(&self) -> Option<Endpoints> {
        endpoints::of(self.descriptor()?)
    }

    /// Those that were found when it was made.
    pub(super) fn endpoints(&self) -> Option<&Endpoints> {
        match self.detail.as_deref() {
            Some(Detail::Endpoints(endpoints)) => Some(endpoints),
            _ => None,
        }
    }

    pub(super) fn holders(&self) -> &[Holder] {
        match self.detail.as_deref() {
            Some(Detail::Holders(holders)) => holders,
            _ => &[],
        }
    }

    /// "a Mutex lock at src/main.rs:4:9", which is the same for all the tasks of a group.
    pub(super) fn what(&self) -> impl fmt::Display {
        let (line, made) = (self.location(), self.mailbox.site().location());
        crate::text::from_fn(move |f| {
            f.write_str(self.operation_name())?;
            line.map_or(Ok(()), |line| write!(f, " at {line}"))?;
            made.map_or(Ok(()), |made| write!(f, " (channel made at {made})"))
        })
    }

    /// What follows "waits for".
    pub(crate) fn operation_name(&self) -> &'static str {
        self.names().0
    }

    /// The same in a word or two.
    #[cfg(unix)]
    pub(crate) fn short_name(&self) -> &'static str {
        self.names().1
    }

    fn names(&self) -> (&'static str, &'static str) {
        match self.operation {
            Kind::Join => ("a join", "join"),
            Kind::JoinNext => ("a join of any task of a JoinSet", "JoinSet"),
            Kind::Lock => ("a Mutex lock", "Mutex"),
            Kind::Read => ("an RwLock read lock", "read lock"),
            Kind::Write => ("an RwLock write lock", "write lock"),
            Kind::Initialize => ("a OnceCell's lock", "OnceCell"),
            Kind::Acquire => ("a Semaphore permit", "permit"),
            Kind::MpscSend => ("room to send on a full mpsc channel", "mpsc full"),
            Kind::MpscRecv => ("a message on an mpsc channel", "mpsc recv"),
            Kind::MpscClosed => ("an mpsc channel to close", "mpsc close"),
            Kind::OneshotRecv => ("a message on a oneshot channel", "oneshot"),
            Kind::Reply => ("a reply on a oneshot channel", "reply"),
            Kind::OneshotClosed => ("a oneshot channel to close", "oneshot close"),
            Kind::BroadcastRecv => ("a message on a broadcast channel", "broadcast"),
            Kind::BroadcastClosed => ("a broadcast channel to close", "broadcast close"),
            Kind::WatchChanged => ("a change on a watch channel", "watch"),
            Kind::WatchClosed => ("a watch channel to close", "watch close"),
            Kind::Barrier => ("a Barrier", "Barrier"),
            Kind::Notified => ("a Notify", "Notify"),
            Kind::SetOnce => ("a SetOnce", "SetOnce"),
            Kind::Readable => ("a socket or pipe to read", "read"),
            Kind::Writable => ("a socket or pipe to write", "write"),
            Kind::Signal => ("a signal", "signal"),
            Kind::Timer => ("a timer", "timer"),
        }
    }

    /// What differs within a group: the holders, the joined task, the reader or the addresses.
    pub(super) fn particulars(&self) -> Option<String> {
        if let Some(descriptor) = self.descriptor() {
            return Some(
                self.endpoints()
                    .map_or_else(|| format!("descriptor {descriptor}"), ToString::to_string),
            );
        }
        if let Some(key) = self.reader_key() {
            let reader = self.other_task.or(id::from_number(key.into()))?;
            let asked = if self.operation == Kind::Reply {
                "it asked on a channel "
            } else {
                ""
            };
            return Some(format!("{asked}last read by {}", named(reader)));
        }
        if let Some(task) = self.other_task {
            return Some(named(task).to_string());
        }
        let holders = Some(self.holders()).filter(|holders| !holders.is_empty())?;
        let first = holders.iter().take(NAMED_HOLDERS);
        let mut named = Vec::from_iter(first.map(|holder| held_by(holder).to_string()));
        if holders.len() > NAMED_HOLDERS {
            named.push(format!("{} more", holders.len() - NAMED_HOLDERS));
        }
        Some(format!("held by {}", named.join(" and ")))
    }
}

/// "task 7" or "block_on 7".
pub(super) fn named(task: Id) -> impl fmt::Display {
    let noun = if id::is_of_block_on(task) {
        "block_on"
    } else {
        "task"
    };
    crate::text::from_fn(move |f| write!(f, "{noun} {task}"))
}

/// "task 7 (taken at src/main.rs:4:9)".
pub(super) fn held_by(holder: &Holder) -> impl fmt::Display {
    crate::text::from_fn(|f| {
        match holder.task {
            Some(task) => write!(f, "{}", named(task))?,
            None => f.write_str("code outside any task")?,
        }
        match (holder.granted_to, holder.site.location()) {
            (Some(_), Some(line)) => write!(
                f,
                " (granted to its future from {line}, which it has stopped polling)"
            )?,
            (Some(_), None) => f.write_str(" (granted to a future that it has stopped polling)")?,
            (None, Some(line)) => write!(f, " (taken at {line})")?,
            (None, None) => {}
        }
        (holder.next_task).map_or(Ok(()), |next| {
            write!(f, " or by task {next}, which was spawned next")
        })
    })
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1?} for {}", self.elapsed(), self.what())?;
        self.particulars()
            .map_or(Ok(()), |text| write!(f, ": {text}"))
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Wait({self})")
    }
}
