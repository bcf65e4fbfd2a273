//! A deadline and its binding to a runtime's driver: what sleeps, time-outs and intervals share.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use std::{fmt, mem};

use filch_core::waits::{self, Age, Kind};
use filch_core::{Priority, Site, current};
use filch_driver::{Deadline, Driver, Timer, TimerState};

use super::Instant;
use crate::runtime::context::is_simulated;
use crate::runtime::driver::{with_default_driver, with_driver};
use crate::task::coop;

/// What a sleep that is too long to count stands for outside a simulation. A paused clock gets there.
const LONGEST_SLEEP: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

pub(super) struct Alarm {
    deadline: Instant,
    state: State,
}

enum State {
    Unarmed {
        phase: Phase,
        site: Site,
    },
    /// Its tag is the site.
    Armed(Timer),
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Nanos(u64);

#[derive(Clone, Copy)]
enum Phase {
    /// The deadline may be in the past.
    Unchecked,
    /// The deadline was this far ahead when it was set. Arming spares a second look at the clock: if the
    /// deadline has passed meanwhile, the driver's next turn fires it.
    Ahead(Nanos),
    Elapsed,
}

impl Alarm {
    #[inline]
    #[track_caller]
    pub(super) fn at(deadline: Instant) -> Alarm {
        Alarm {
            deadline,
            state: State::Unarmed {
                phase: Phase::Unchecked,
                site: Site::here(),
            },
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn after(duration: Duration) -> Alarm {
        let now = Instant::now();
        let mut alarm = Alarm::at(now.checked_add(duration).unwrap_or_else(|| {
            now + if is_simulated() {
                duration
            } else {
                LONGEST_SLEEP
            }
        }));
        if !duration.is_zero() {
            let nanos = Nanos(duration.as_nanos().try_into().unwrap_or(u64::MAX));
            alarm.state = State::Unarmed {
                phase: Phase::Ahead(nanos),
                site: Site::here(),
            };
        }
        alarm
    }

    pub(super) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(super) fn is_elapsed(&self) -> bool {
        match &self.state {
            State::Unarmed { phase, .. } => matches!(phase, Phase::Elapsed),
            State::Armed(timer) => timer.is_elapsed(),
        }
    }

    /// The line that made it.
    #[inline]
    fn site(&self) -> Site {
        match &self.state {
            State::Unarmed { site, .. } => *site,
            // SAFETY: a tag is zero, or what `armed` had from `to_bits`.
            State::Armed(timer) => unsafe { Site::from_bits(timer.tag) },
        }
    }

    /// A task that waits for the old deadline is woken at the new one, with no poll in between.
    pub(super) fn reset(&mut self, deadline: Instant) {
        self.deadline = deadline;
        let (phase, site) = (Phase::Unchecked, self.site());
        if let State::Armed(timer) = &self.state {
            waits::end(Kind::Timer, timer.fingerprint());
        }
        if let State::Armed(timer) = mem::replace(&mut self.state, State::Unarmed { phase, site })
            && let deadline = firing_time(deadline, is_simulated)
            && let Some(timer) = timer.reset(with_slack(deadline, deadline - Instant::now()))
        {
            self.state = State::armed(timer, site);
        }
    }

    /// Waits for the deadline, and then charges the task's budget.
    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.poll_uncharged(cx.waker()));
        ready!(coop::poll_proceed(cx)).made_progress();
        Poll::Ready(())
    }

    pub(super) fn poll_uncharged(&mut self, waker: &Waker) -> Poll<()> {
        let (site, mut age) = (self.site(), Age::New);
        match &mut self.state {
            State::Unarmed {
                phase: Phase::Elapsed,
                ..
            } => {}
            State::Unarmed { .. } => self.bind(waker),
            State::Armed(timer) => match timer.poll(waker) {
                TimerState::Armed => age = Age::Continued,
                TimerState::Elapsed => {
                    withdraw_note(timer);
                    self.state = State::Unarmed {
                        phase: Phase::Elapsed,
                        site,
                    };
                }
                TimerState::ShutDown => {
                    withdraw_note(timer);
                    self.bind(waker);
                }
            },
        }
        let State::Armed(timer) = &self.state else {
            return Poll::Ready(());
        };
        if waits::note(Kind::Timer, site, timer.fingerprint(), age, waker) {
            waits::expect_timer((self.deadline - Instant::now()).as_millis());
        }
        Poll::Pending
    }

    fn bind(&mut self, waker: &Waker) {
        let deadline = self.deadline;
        let ahead = match self.state {
            State::Unarmed {
                phase: Phase::Ahead(Nanos(nanos)),
                ..
            } => Some(Duration::from_nanos(nanos)),
            _ => None,
        };
        // The waker is cloned and dropped outside the closures, which must run no user code.
        let arm = |waker: Waker| {
            move |driver: &Driver, shard| {
                let deadline = firing_time(deadline, || driver.is_simulated());
                let length = ahead.unwrap_or_else(|| deadline - Instant::from_std(driver.now()));
                if length.is_zero() {
                    return Err((TimerState::Elapsed, waker));
                }
                driver.arm(shard, with_slack(deadline, length), waker)
            }
        };
        let armed = match with_driver(arm(waker.clone())) {
            Err((TimerState::ShutDown, waker)) => with_default_driver(arm(waker)),
            armed => armed,
        };
        let (phase, site) = (Phase::Elapsed, self.site());
        self.state = match armed {
            Ok(timer) => State::armed(timer, site),
            Err((TimerState::Elapsed, _)) => State::Unarmed { phase, site },
            Err(_) => unreachable!("the default runtime never shuts down"),
        };
    }
}

/// A simulation may put a timer off by a time that its seed decides.
#[inline]
fn firing_time(deadline: Instant, _is_simulated: impl FnOnce() -> bool) -> Instant {
    #[cfg(feature = "sim")]
    if _is_simulated() {
        return filch_sim::firing_time(deadline.into_std()).into();
    }
    deadline
}

impl State {
    #[inline]
    fn armed(mut timer: Timer, site: Site) -> State {
        timer.tag = site.to_bits();
        State::Armed(timer)
    }
}

impl Drop for Alarm {
    #[inline]
    fn drop(&mut self) {
        if let State::Armed(timer) = &self.state {
            withdraw_note(timer);
        }
    }
}

#[inline]
fn withdraw_note(timer: &Timer) {
    waits::withdraw(Kind::Timer, None, timer.fingerprint());
}

/// A deadline that may be put off by a share of `length`, unless the current task is High.
#[inline]
fn with_slack(deadline: Instant, length: Duration) -> Deadline {
    let at = deadline.into_std();
    match current::priority() {
        Some(Priority::High) => at.into(),
        _ => Deadline { at, length },
    }
}

// No user code runs under the driver's locks, so a panic leaves nothing half-changed.
impl UnwindSafe for Alarm {}
impl RefUnwindSafe for Alarm {}

impl fmt::Debug for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deadline.fmt(f)
    }
}
