//! The wait in the OS, for an event or until a deadline.

use std::io;
use std::task::Waker;
use std::time::Duration;

use super::sources::Sources;
use crate::time::Nanos;

/// The most events taken at a time. The rest stay with the OS, which keeps them in order.
const EVENTS_PER_WAIT: usize = 1024;

/// The turning thread's end of [`Sources`]. It has no queue until the first of those needs one.
#[derive(Default)]
pub(crate) struct Poller(Option<EventQueue>);

/// An epoll, a kqueue or a completion port.
pub(super) struct EventQueue {
    poll: mio::Poll,
    events: mio::Events,
    /// `None` where a policy refuses it. Timers then have the OS's whole milliseconds.
    #[cfg(all(target_os = "linux", not(miri)))]
    timerfd: Option<super::timerfd::TimerFd>,
}

impl Poller {
    /// The time-out with which the next wait ends at `deadline` as nearly as the OS allows, or
    /// else before it.
    pub(crate) fn aim_at(&mut self, deadline: Nanos, now: Nanos) -> Duration {
        #[cfg(all(target_os = "linux", not(miri)))]
        if let Some(timerfd) = self.0.as_mut().and_then(|queue| queue.timerfd.as_mut()) {
            return timerfd.aim_at(deadline, now);
        }
        Duration::from_nanos(deadline - now)
    }

    /// Collects events for [`deliver`](Self::deliver). It may return early with none.
    pub(crate) fn wait(&mut self, sources: &Sources, mut timeout: Option<Duration>) {
        if self.0.is_none() {
            self.0 = sources.take_queue_or_sleep(timeout);
            // An interrupt that is meant for this wait may have been sent before there was a queue.
            timeout = Some(Duration::ZERO);
        }
        if let Some(queue) = &mut self.0 {
            queue.wait(timeout);
        }
    }

    pub(crate) fn deliver(&self, sources: &Sources, woken: &mut Vec<Waker>) {
        if let Some(queue) = self.0.as_ref().filter(|queue| !queue.events.is_empty()) {
            sources.deliver(&queue.events, woken);
        }
    }

    /// Delivers every event that has come by now, without waiting.
    pub(crate) fn deliver_all(&mut self, sources: &Sources, woken: &mut Vec<Waker>) {
        // A source has one event at most, so these waits reach them all, however fast new ones come.
        for _ in 0..=sources.len() / EVENTS_PER_WAIT {
            self.wait(sources, Some(Duration::ZERO));
            self.deliver(sources, woken);
            if (self.0.as_ref()).is_none_or(|queue| queue.events.iter().count() < EVENTS_PER_WAIT) {
                break;
            }
        }
    }
}

impl EventQueue {
    pub(super) fn open() -> io::Result<EventQueue> {
        let poll = mio::Poll::new()?;
        Ok(EventQueue {
            #[cfg(all(target_os = "linux", not(miri)))]
            timerfd: super::timerfd::TimerFd::new(poll.registry()).ok(),
            events: mio::Events::with_capacity(EVENTS_PER_WAIT),
            poll,
        })
    }

    pub(super) fn registry(&self) -> &mio::Registry {
        self.poll.registry()
    }

    fn wait(&mut self, timeout: Option<Duration>) {
        /// Longer time-outs overflow in some systems' calls.
        const LONGEST: Duration = Duration::from_secs(20 * 24 * 60 * 60);
        let timeout = timeout.map(|timeout| timeout.min(LONGEST));
        match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.events.clear(),
            Err(error) => panic!("the runtime cannot wait for events: {error}"),
        }
    }
}
