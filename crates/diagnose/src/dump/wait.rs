//! One thing that a task waits for.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use filch_core::Site;
use filch_core::holds::Holder;
use filch_core::waits::{Kind, Millis, Note};

use filch_core::Id;

/// How many of a lock's holders the text names.
const NAMED_HOLDERS: usize = 3;

/// One thing that a task waits for, from [`TaskInfo::waits`](super::TaskInfo::waits).
///
/// Its text adds a lock's holders, the task to be joined, or a socket's addresses.
#[derive(Clone)]
pub struct Wait {
    pub(super) operation: Kind,
    pub(super) site: Site,
    pub(super) is_nested: bool,
    pub(super) is_inherited: bool,
    subject: u64,
    pub(super) millis: u32,
    pub(super) detail: Option<Arc<Detail>>,
}

pub(super) enum Detail {
    Holders(Vec<Holder>),
    Endpoints(String),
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
    pub(super) fn new(note: &Note, now: Millis) -> Self {
        let detail = match note.kind {
            Kind::Readable | Kind::Writable => {
                crate::endpoints::describe(note.subject).map(Detail::Endpoints)
            }
            _ => None,
        };
        Self {
            operation: note.kind,
            site: note.site,
            is_nested: note.is_nested,
            is_inherited: note.is_inherited,
            subject: note.subject,
            millis: now.since(note.since),
            detail: detail.map(Arc::new),
        }
    }

    /// What kind of thing it is.
    pub fn kind(&self) -> WaitKind {
        use Kind::*;
        match self.operation {
            Lock | Read | Write | Initialize => WaitKind::Lock,
            Join | JoinNext => WaitKind::Join,
            Acquire => WaitKind::Semaphore,
            MpscSend | MpscRecv | MpscClosed | OneshotRecv | OneshotClosed | BroadcastRecv
            | BroadcastClosed | WatchChanged | WatchClosed => WaitKind::Channel,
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

    /// The address of the lock, if it is for one.
    pub(super) fn lock(&self) -> Option<usize> {
        (self.kind() == WaitKind::Lock).then_some(self.subject as usize)
    }

    /// The task that it joins, if it is known.
    pub(super) fn joined(&self) -> Option<Id> {
        filch_core::id::from_number(self.subject).filter(|_| self.kind() == WaitKind::Join)
    }

    pub(super) fn holders(&self) -> &[Holder] {
        match self.detail.as_deref() {
            Some(Detail::Holders(holders)) => holders,
            _ => &[],
        }
    }

    /// "a Mutex at src/main.rs:4:9", which is the same for all the tasks of a group.
    pub(super) fn what(&self) -> impl fmt::Display {
        let what = match self.operation {
            Kind::Join => "a join",
            Kind::JoinNext => "a join of any task of a JoinSet",
            Kind::Lock => "a Mutex lock",
            Kind::Read => "an RwLock read lock",
            Kind::Write => "an RwLock write lock",
            Kind::Initialize => "a OnceCell's lock",
            Kind::Acquire => "a Semaphore permit",
            Kind::MpscSend => "room to send on a full mpsc channel",
            Kind::MpscRecv => "a message on an mpsc channel",
            Kind::MpscClosed => "an mpsc channel to close",
            Kind::OneshotRecv => "a message on a oneshot channel",
            Kind::OneshotClosed => "a oneshot channel to close",
            Kind::BroadcastRecv => "a message on a broadcast channel",
            Kind::BroadcastClosed => "a broadcast channel to close",
            Kind::WatchChanged => "a change on a watch channel",
            Kind::WatchClosed => "a watch channel to close",
            Kind::Barrier => "a Barrier",
            Kind::Notified => "a Notify",
            Kind::SetOnce => "a SetOnce",
            Kind::Readable => "a socket or pipe to read",
            Kind::Writable => "a socket or pipe to write",
            Kind::Signal => "a signal",
            Kind::Timer => "a timer",
        };
        crate::text::from_fn(move |f| write!(f, "{what}{}", at(self.location())))
    }

    /// What differs within a group: the holders, the joined task or the addresses.
    pub(super) fn particulars(&self) -> Option<String> {
        if let Some(Detail::Endpoints(endpoints)) = self.detail.as_deref() {
            return Some(endpoints.clone());
        }
        if let Some(task) = self.joined() {
            return Some(format!("task {task}"));
        }
        let holders = Some(self.holders()).filter(|holders| !holders.is_empty())?;
        let mut named =
            Vec::from_iter(
                holders
                    .iter()
                    .take(NAMED_HOLDERS)
                    .map(|holder| match holder.task {
                        Some(task) => format!("task {task}{}", taken_at(holder)),
                        None => format!("code outside any task{}", taken_at(holder)),
                    }),
            );
        if holders.len() > NAMED_HOLDERS {
            named.push(format!("{} more", holders.len() - NAMED_HOLDERS));
        }
        Some(format!("held by {}", named.join(" and ")))
    }
}

fn at(location: Option<&Location<'_>>) -> impl fmt::Display {
    crate::text::from_fn(move |f| location.map_or(Ok(()), |line| write!(f, " at {line}")))
}

pub(super) fn taken_at(holder: &Holder) -> impl fmt::Display {
    crate::text::from_fn(|f| {
        (holder.site.location()).map_or(Ok(()), |line| write!(f, " (taken at {line})"))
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
