//! A cycle of tasks that wait for each other, and why it may come undone.

use std::fmt;
use std::time::Duration;

use filch_core::Id;
use filch_core::holds::Holder;

use super::wait::{held_by, named};
use super::{TaskInfo, Wait, WaitKind};

/// How many members of a cycle the text names.
const NAMED_MEMBERS: usize = 20;

/// Tasks that each wait for the next, starting with the lowest id.
#[derive(Clone, Debug)]
pub(crate) struct Cycle {
    pub(super) links: Vec<Link>,
    pub(super) doubt: Option<Doubt>,
}

#[derive(Clone, Debug)]
pub(super) struct Link {
    pub(super) task: TaskInfo,
    pub(super) wait: Wait,
    /// The next task's guard. A reader may instead be queued behind the next task, which is a writer.
    pub(super) holder: Option<Holder>,
}

/// Why a cycle may come undone. Of several, the text gives the first in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    Timer,
    SameTask,
    PassedOver,
    OtherWait,
    UnlistedWait,
    OwnedGuard,
    HandedOn,
    AnyOfJoinSet,
    Receiver,
    Reply,
    Permits,
}

impl Cycle {
    pub(super) fn members(&self) -> impl Iterator<Item = Id> {
        self.links.iter().map(|link| link.task.id())
    }

    /// The tasks that it depends on: its members, those that they may have given guards to, and all holders of a
    /// semaphore that one waits for.
    pub(super) fn involved(&self) -> impl Iterator<Item = Id> {
        let waits = self.links.iter().map(|link| &link.wait);
        let holders = waits
            .filter(|wait| wait.kind() == WaitKind::Semaphore)
            .flat_map(Wait::holders);
        let heirs = self.links.iter().flat_map(|link| link.task.heirs());
        self.members()
            .chain(heirs.copied())
            .chain(holders.filter_map(|holder| holder.task))
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.doubt.is_none()
    }

    /// How long all its members have waited.
    pub(super) fn duration(&self) -> Duration {
        let waits = self.links.iter().map(|link| link.wait.elapsed());
        waits.min().unwrap_or_default()
    }

    /// Whether it looks like futures of a `join!` or a `select!` that take turns: while one waits for a lock,
    /// another has it and waits for something else.
    pub(super) fn may_be_taking_turns(&self) -> bool {
        match self.doubt {
            Some(Doubt::OtherWait | Doubt::UnlistedWait) => true,
            Some(Doubt::Timer) => self.links.len() == 1,
            _ => false,
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Timer => "a member has a timer pending",
            Self::SameTask => "the holder may be another future of the same task",
            Self::PassedOver => "a member's last poll did not reach its wait",
            Self::OtherWait => "a member also waits for something else, such as its socket",
            Self::UnlistedWait => "something that is not listed can wake or abort a member",
            Self::OwnedGuard => "an owned guard may have moved to another task",
            Self::HandedOn => {
                "a guard or a lock's future may have gone with a later spawn or message"
            }
            Self::AnyOfJoinSet => "another task of the JoinSet may end",
            Self::Receiver => "a receiver may have moved to another task",
            Self::Reply => "the reply may come from another task",
            Self::Permits => "another task may add permits",
        })
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.doubt {
            None => write!(f, "deadlock:")?,
            Some(doubt) => write!(f, "possible deadlock ({doubt}):")?,
        }
        let nexts = self.links.iter().cycle().skip(1).map(|link| link.task.id());
        for (Link { task, wait, holder }, next) in self.links.iter().zip(nexts).take(NAMED_MEMBERS)
        {
            write!(
                f,
                "\n  {}, {} at {}",
                task.title(),
                task.kind().verb(),
                task.location()
            )?;
            write!(f, "\n    waits for {}: ", wait.what())?;
            match holder {
                Some(holder) => write!(f, "held by {}", held_by(holder))?,
                None if wait.place().is_some() => write!(f, "queued behind {}", named(next))?,
                None => f.write_str(&wait.particulars().unwrap_or_default())?,
            }
        }
        match self.links.len().saturating_sub(NAMED_MEMBERS) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more tasks"),
        }
    }
}
