//! The driver, and one turn of it.

mod hosted;

use std::fmt;
#[cfg(feature = "io")]
use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::doorbell::Doorbell;
#[cfg(feature = "io")]
use crate::io::{Interest, IoCounts, Registration, Source};
use crate::io::{Poller, Sources};
use crate::time::{Clock, Deadline, NEVER, Nanos, TIMER_STEP, Timer, TimerShard, Timers, nanos};

/// How far past its time-out a wait may last, since the OS counts whole milliseconds.
const TIMEOUT_ROUNDING: Nanos = 1_000_000;

/// How many timers are looked at to avoid waking for a cancelled one.
const SCAN_LIMIT: usize = 16;

/// The timers and sources of one runtime. Clones refer to the same driver.
#[derive(Clone)]
pub struct Driver(Arc<Parts>);

struct Parts {
    /// `None` after shutdown and in a simulation.
    poller: Mutex<Option<Poller>>,
    is_simulated: bool,
    sources: Arc<Sources>,
    timers: Timers,
    doorbell: Arc<Doorbell>,
    clock: Arc<Clock>,
}

impl Driver {
    /// Makes a driver whose timers are spread over `timer_shards` locks, one for each worker and one for all
    /// other threads, and are never put off.
    pub fn new(timer_shards: usize) -> Driver {
        Driver::with_slack(timer_shards, Duration::ZERO)
    }

    /// The same, but a timer may be put off by up to `max_slack`: see [`Deadline`].
    ///
    /// It opens no descriptor until the first source is registered.
    pub fn with_slack(timer_shards: usize, max_slack: Duration) -> Driver {
        Driver::from_parts(Some(Poller::default()), timer_shards, nanos(max_slack))
    }

    fn from_parts(poller: Option<Poller>, shards: usize, max_slack: Nanos) -> Self {
        let sources = Arc::new(Sources::default());
        let doorbell = Arc::new(Doorbell::new(sources.clone()));
        let clock = Arc::new(Clock::new());
        Driver(Arc::new(Parts {
            is_simulated: poller.is_none(),
            poller: Mutex::new(poller),
            sources,
            timers: Timers::new(shards, max_slack, clock.clone(), doorbell.clone()),
            doorbell,
            clock,
        }))
    }

    /// Has `hook` called once the driver has opened its descriptors, by the thread that made it do so.
    pub fn on_first_descriptor(&self, hook: impl FnOnce() + Send + 'static) {
        self.0.sources.on_open(Box::new(hook));
    }

    /// Opens the descriptors that the first source would need.
    #[cfg(feature = "io")]
    pub fn open(&self) -> io::Result<()> {
        self.0.sources.with_registry(|_| Ok(()))
    }

    /// Does what would be slow once the process has a second thread.
    pub fn prepare_for_threads() {
        #[cfg(all(target_os = "linux", feature = "io", not(miri)))]
        crate::io::descriptor_table::grow();
    }

    /// Starts watching `source`, which must be in non-blocking mode. It counts as not ready until
    /// a turn finds otherwise.
    #[cfg(feature = "io")]
    pub fn register<S: Source>(
        &self,
        source: S,
        interest: Interest,
    ) -> io::Result<Registration<S>> {
        Registration::new(&self.0.sources, source, interest)
    }

    /// Tells `announce` the kqueue and the token with which asynchronous operations are to report their
    /// end. The queue stays open for as long as the result lives.
    #[cfg(all(target_os = "freebsd", feature = "io"))]
    pub fn watch_completions(
        &self,
        announce: impl FnOnce(std::os::fd::BorrowedFd<'_>, usize),
    ) -> io::Result<crate::Completions> {
        crate::Completions::new(&self.0.sources, announce)
    }

    /// Arms a timer that hands `waker` to the first turn at or after `deadline`. Any `shard` is
    /// valid; threads that pass different ones do not contend.
    ///
    /// This does not read the system's clock. If the driver knows without it that the deadline has
    /// passed, or has shut down, the waker comes back with the reason.
    #[inline]
    pub fn arm(
        &self,
        shard: usize,
        deadline: impl Into<Deadline>,
        waker: Waker,
    ) -> Result<Timer, (crate::TimerState, Waker)> {
        (self.timer_shard(shard).clone().arm(deadline.into(), waker))
            .map_err(|refused| (refused.state, refused.waker))
    }

    /// One of its shards of timers. Any index is valid.
    #[inline]
    pub fn timer_shard(&self, index: usize) -> &TimerShard {
        self.0.timers.shard(index)
    }

    /// Waits for an event, a due timer, an [`interrupt`](Self::interrupt) or the time-out, and
    /// appends the wakers to wake, oldest first. It may return early. Returns how many at the end are timers'.
    ///
    /// Only one thread may be in here at a time. With a time-out of zero and no source, it makes
    /// no system call.
    pub fn turn(&self, timeout: Option<Duration>, woken: &mut Vec<Waker>) -> usize {
        let parts = &*self.0;
        let mut poller = parts.poller.lock();
        let waited = poller.as_mut().is_some_and(|poller| {
            let waited = timeout != Some(Duration::ZERO) && parts.block(poller, timeout);
            if waited {
                poller.deliver(&parts.sources, woken);
            }
            waited
        });
        // Timers fire as of a time before the last look at the sockets. So an answer that came in time is not timed
        // out, even if the process has been stopped in between.
        let firing_at = parts.timers.firing_time();
        match poller.as_mut().filter(|_| parts.sources.any()) {
            Some(poller) if firing_at.is_some() => poller.deliver_all(&parts.sources, woken),
            Some(poller) if !waited => {
                poller.wait(&parts.sources, Some(Duration::ZERO));
                poller.deliver(&parts.sources, woken);
            }
            _ => {}
        }
        drop(poller);
        let before_timers = woken.len();
        if let Some(now) = firing_at {
            parts.timers.fire(now, woken);
        }
        woken.len() - before_timers
    }

    /// Ends the current turn, or else the next one that would block.
    pub fn interrupt(&self) {
        self.0.doorbell.ring();
    }

    /// The statistics of its sources.
    #[cfg(feature = "io")]
    pub fn io_counts(&self) -> IoCounts {
        self.0.sources.counts()
    }

    /// Whether any source is registered.
    #[inline]
    pub fn has_sources(&self) -> bool {
        self.0.sources.any()
    }

    /// Whether a turn may have a timer to fire, or a paused clock to catch up with. It reads no clock.
    #[inline]
    pub fn has_timers(&self) -> bool {
        self.0.timers.next_due() != NEVER || self.0.clock.paused_at().is_some()
    }

    /// Whether a turn may have a timer to fire, given the system's time. Takes no lock.
    #[inline]
    pub fn has_due_timer(&self, now: Instant) -> bool {
        let next = self.0.timers.next_due();
        next != NEVER && next <= self.0.clock.reading_at(now)
    }

    /// Hands over every waker and closes the driver's descriptors. Sources fail from here on, and
    /// timers report the shutdown. No turn may be running.
    pub fn shut_down(&self, woken: &mut Vec<Waker>) {
        self.0.sources.shut_down(woken);
        self.0.timers.shut_down(woken);
        self.0.poller.lock().take();
    }

    /// Whether this is the driver of a simulation.
    #[inline]
    pub fn is_simulated(&self) -> bool {
        self.0.is_simulated
    }

    /// The time by this driver's clock.
    #[inline]
    pub fn now(&self) -> Instant {
        self.0.clock.instant()
    }
}

#[cfg(feature = "sim")]
impl Driver {
    /// Makes a driver with a paused clock and no descriptors, whose turns never block.
    pub fn simulated() -> Driver {
        let driver = Driver::from_parts(None, 1, 0);
        driver.pause();
        driver
    }

    /// Whether some driver's clock may differ from the system's. It is cheaper than finding a driver to ask.
    #[inline]
    pub fn is_any_clock_altered() -> bool {
        Clock::is_any_altered()
    }

    /// Whether the clock stands still.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.0.clock.paused_at().is_some()
    }

    /// Stops the clock, if it runs.
    pub fn pause(&self) {
        self.0.clock.pause();
        self.0.timers.drop_slack();
        self.interrupt();
    }

    /// Lets the clock run on from where it stands.
    pub fn resume(&self) {
        self.0.clock.resume();
        self.interrupt();
    }

    /// Moves the clock forward. The next turn fires the timers that it passes.
    pub fn advance(&self, duration: Duration) {
        self.0.clock.advance(nanos(duration));
        self.0.doorbell.ring_if_asleep_at(0);
    }

    /// Moves the clock to the earliest deadline, unless it is there already. Returns `false` if no
    /// timer can ever fire.
    pub fn advance_to_next_timer(&self) -> bool {
        self.advance_to_timer_or(NEVER)
    }

    /// The same, but if `limit` comes before every timer, it moves only that far and returns `false`.
    pub fn advance_to_timer_or(&self, limit: Nanos) -> bool {
        let timer = (self.0.timers).refresh_next_due(limit.saturating_add(1), usize::MAX);
        let next = timer.min(limit);
        if next != NEVER {
            self.advance(Duration::from_nanos(
                next.saturating_sub(self.0.clock.now()),
            ));
            self.0.clock.catch_up();
        }
        timer != NEVER && timer <= limit
    }

    /// The reading of the clock at which the earliest timer is due, or [`NEVER`].
    pub fn next_timer(&self) -> Nanos {
        self.0.timers.refresh_next_due(NEVER, usize::MAX)
    }

    /// Whether a turn may have a timer to fire.
    #[inline]
    pub fn has_due_timer_now(&self) -> bool {
        self.0.timers.next_due() <= self.reading()
    }

    /// What the clock shows.
    #[inline]
    pub fn reading(&self) -> Nanos {
        self.0.clock.now()
    }
}

impl Parts {
    /// Waits in the OS, unless there is a reason not to. Returns whether it did.
    fn block(&self, poller: &mut Poller, timeout: Option<Duration>) -> bool {
        let now = self.clock.now();
        let limit = timeout.map_or(NEVER, |timeout| {
            (now.saturating_add(TIMEOUT_ROUNDING)).saturating_add(nanos(timeout))
        });
        let expected = self.timers.refresh_next_due(limit, SCAN_LIMIT);
        let undisturbed = self.doorbell.enter(expected.min(limit));
        let next = self.timers.next_due().min(expected);
        // A paused clock may have been advanced before the bell could be heard.
        let paused_at = self.clock.paused_at();
        let blocks = undisturbed && next > paused_at.unwrap_or(now);
        if blocks && next < limit && paused_at.is_none() {
            let wake_at = next.checked_next_multiple_of(TIMER_STEP).unwrap_or(next);
            let for_timer = poller.aim_at(wake_at, now);
            poller.wait(
                &self.sources,
                Some(for_timer.min(timeout.unwrap_or(Duration::MAX))),
            );
        } else if blocks {
            poller.wait(&self.sources, timeout);
        }
        self.doorbell.leave();
        blocks
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}

#[cfg(all(test, unix, feature = "io", not(filch_loom)))]
mod tests;
