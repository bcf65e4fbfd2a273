//! The wait in the OS, for an event or until a deadline.

use std::io;
use std::task::Waker;
use std::time::Duration;

use super::sources::{INTERNAL, Sources};
use crate::time::Nanos;

/// The most events taken in one turn. The rest stay with the OS, which keeps them in order.
const EVENTS_PER_TURN: usize = 1024;

pub(crate) struct Poller {
    poll: mio::Poll,
    events: mio::Events,
    /// `None` where a policy refuses it. Timers then have the OS's whole milliseconds.
    #[cfg(all(target_os = "linux", not(miri)))]
    timerfd: Option<super::timerfd::TimerFd>,
}

impl Poller {
    /// Also returns the table of what it watches, and the means to end its wait.
    pub(crate) fn new() -> io::Result<(Poller, Sources, mio::Waker)> {
        let poll = mio::Poll::new()?;
        #[cfg(all(target_os = "linux", not(miri)))]
        super::descriptor_table::grow(super::sources::descriptor_of(poll.registry()));
        let sources = Sources::new(poll.registry())?;
        let waker = mio::Waker::new(poll.registry(), INTERNAL)?;
        let poller = Poller {
            #[cfg(all(target_os = "linux", not(miri)))]
            timerfd: super::timerfd::TimerFd::new(poll.registry()).ok(),
            events: mio::Events::with_capacity(EVENTS_PER_TURN),
            poll,
        };
        Ok((poller, sources, waker))
    }

    /// The time-out with which the next wait ends at `deadline` as nearly as the OS allows, or
    /// else before it.
    pub(crate) fn aim_at(&mut self, deadline: Nanos, now: Nanos) -> Duration {
        #[cfg(all(target_os = "linux", not(miri)))]
        if let Some(timerfd) = &mut self.timerfd {
            return timerfd.aim_at(deadline, now);
        }
        Duration::from_nanos(deadline - now)
    }

    /// Collects events for [`deliver`](Self::deliver). A signal ends the wait with none.
    pub(crate) fn wait(&mut self, timeout: Option<Duration>) {
        /// Longer time-outs overflow in some systems' calls.
        const LONGEST: Duration = Duration::from_secs(20 * 24 * 60 * 60);
        let timeout = timeout.map(|timeout| timeout.min(LONGEST));
        match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.events.clear(),
            Err(error) => panic!("the runtime cannot wait for events: {error}"),
        }
    }

    pub(crate) fn deliver(&self, sources: &Sources, woken: &mut Vec<Waker>) {
        if !self.events.is_empty() {
            sources.deliver(&self.events, woken);
        }
    }
}
