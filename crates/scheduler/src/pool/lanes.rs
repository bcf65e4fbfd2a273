//! The two lanes of Normal tasks, and dividing a worker's time between them.
//!
//! A task that a timer or a socket wakes starts a *request*, and waits in the *event lane*. So do the
//! tasks that it spawns or wakes, and theirs, for as long as the request's [`Credit`] lasts. All other
//! tasks are the *backlog*. A request that starts a burst therefore puts only the first few ahead.
//!
//! One event can stand for many calls, as on an HTTP/2 connection. So the tasks of a request with no credit stay
//! in the lane while that is short, for a few generations. Those that a new task spawns do not: that is how a
//! burst spreads or renews itself.
//!
//! Events go first, but while the backlog has work they get a little under half of the time.

use crate::clock::Instant;
use std::cell::Cell;

use crate::tuning::{
    EVENT_BURST, EVENT_CREDIT, EVENT_GENERATIONS, HANDED_CREDIT, LONGEST_CHARGED_POLL,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    Events,
    Backlog,
}

/// What a task in the event lane can pass on.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// What it starts with, unless it goes on with the request that its own worker is serving.
    pub(super) credit: u8,
    /// How many generations after it may stay in a short lane without credit. Only a driver's event
    /// gives any, and a yield or the way through an injector ends them.
    pub(super) generations: u8,
}

impl Allowance {
    /// Of a task that the driver wakes.
    pub(super) const EVENT: Self = Self {
        credit: EVENT_CREDIT,
        generations: EVENT_GENERATIONS,
    };

    pub(super) fn of_credit(credit: u8) -> Self {
        Self {
            credit,
            generations: 0,
        }
    }
}

/// How many more tasks a request may put in the event lane.
pub(crate) struct Credit(Cell<u8>);

impl Credit {
    pub(crate) const fn none() -> Self {
        Self(Cell::new(0))
    }

    pub(crate) fn replace(&self, credit: u8) -> u8 {
        self.0.replace(credit)
    }

    /// Pays for one task, and returns the credit that it has if another thread runs it. That is always
    /// less than there was, so that no chain of tasks stays in the lane for ever.
    #[inline]
    pub(crate) fn spend(&self) -> Option<u8> {
        let left = self.0.get().checked_sub(1)?;
        self.0.set(left);
        Some(left.min(HANDED_CREDIT))
    }

    /// Takes half for a task that yields, unless none is left.
    pub(super) fn halve(&self) -> Option<u8> {
        let credit = Some(self.0.get()).filter(|&credit| credit > 0)?;
        self.0.set(credit / 2);
        Some(credit / 2)
    }
}

/// Keeps the account between the lanes. The clock is read only while both have tasks.
#[derive(Default)]
pub(super) struct LaneShare {
    /// The nanoseconds by which events are ahead.
    lead: i64,
    /// Who has had the time while the backlog had work, and since when.
    running: Option<(Running, Instant)>,
}

#[derive(Clone, Copy)]
enum Running {
    Events,
    /// While events waited, so that all of its time is owed to them.
    Backlog,
    /// While none did, so that it only works off their lead.
    BacklogAlone,
}

impl LaneShare {
    /// The lane to poll next, given that an event is waiting.
    pub(super) fn choose(&mut self, has_backlog: bool, clock: impl FnOnce() -> Instant) -> Lane {
        if !has_backlog {
            *self = Self::default();
            return Lane::Events;
        }
        let now = clock();
        self.settle(now);
        let (lane, running) = match self.lead < EVENT_BURST.as_nanos() as i64 {
            true => (Lane::Events, Running::Events),
            false => (Lane::Backlog, Running::Backlog),
        };
        self.running = Some((running, now));
        lane
    }

    /// No event is waiting, so the time from now on is the backlog's.
    pub(super) fn end_events(&mut self, clock: impl FnOnce() -> Instant) {
        if self.running.is_some() {
            let now = clock();
            self.settle(now);
            self.running = Some((Running::BacklogAlone, now));
        }
    }

    fn settle(&mut self, now: Instant) {
        if let Some((running, since)) = self.running {
            let elapsed = (now - since).min(LONGEST_CHARGED_POLL).as_nanos() as i64;
            // A sixteenth is kept back for the ticks, which fall in the backlog's time too.
            let earned = elapsed - elapsed / 16;
            self.lead = match running {
                Running::Events => self.lead + elapsed,
                Running::Backlog => self.lead - earned,
                Running::BacklogAlone => (self.lead - earned).max(0),
            };
        }
    }
}
