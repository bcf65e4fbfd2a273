//! A deadline and its binding to a runtime's driver: what sleeps, time-outs and intervals share.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use std::{fmt, mem};

use filch_core::resource_trace::{AsyncOp, Attribute, Resource, ResourceType};
use filch_core::waits::{self, Age, Kind};
use filch_core::{Priority, Site, budget, current};
use filch_driver::{Deadline, Driver, NotArmed, Timer, TimerShard, TimerState};

use super::Instant;
use crate::runtime::context::is_simulated;
use crate::runtime::driver::{try_with_driver, with_default_driver, with_driver};

/// What a sleep that is too long to count stands for outside a simulation. A paused clock gets there.
const LONGEST_SLEEP: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// A deadline that has passed by less than this still waits for one turn of the driver, which looks at the sockets
/// first. Programs count on that, as in `timeout(Duration::ZERO, read)`, since Tokio rounds deadlines up by as much.
const JUST_PASSED: Duration = Duration::from_millis(1);

/// For how long after the start of a shutdown the runtime's blocking jobs can still use timers.
const LAST_TIMERS: Duration = Duration::from_secs(1);

pub(super) struct Alarm {
    deadline: Instant,
    /// The line that made it.
    site: Site,
    phase: Phase,
    binding: Binding,
    /// It has a size only in a build for tokio-console.
    traced: AsyncOp,
}

enum Binding {
    /// With a shard of the runtime that it belongs to, once it belongs to one.
    Unarmed(Option<TimerShard>),
    /// A poll with this waker has found it elapsed. Programs count on a `reset` to wake that again, with no poll.
    Finished(TimerShard, Waker),
    Armed(Timer),
    /// In the runtime that it belongs to, and in another that polls it. Either may be idle for good.
    ArmedTwice(Box<[Timer; 2]>),
}

/// What is known of the deadline.
#[derive(Clone, Copy)]
enum Phase {
    /// It may be in the past.
    Unchecked,
    /// It was at least this many milliseconds ahead when it was set. Arming spares a second look at the clock: if
    /// the deadline has passed meanwhile, the driver's next turn fires it.
    Ahead(u16),
    /// It was set less than [`JUST_PASSED`] ahead. It waits for a turn of the driver however late its first poll comes,
    /// so that being preempted before that poll changes nothing.
    Near,
    /// A poll has waited for it, which dumps have been told.
    Awaited,
    Elapsed,
}

impl Alarm {
    #[inline]
    #[track_caller]
    pub(super) fn at(deadline: Instant) -> Alarm {
        let alarm = Alarm {
            traced: Resource::new(ResourceType::Sleep, &[])
                .async_op("Sleep::new_timeout", "poll_elapsed"),
            deadline,
            site: Site::here(),
            phase: Phase::Unchecked,
            binding: Binding::Unarmed(try_with_driver(shard_of)),
        };
        alarm.trace_duration(deadline);
        alarm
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
        alarm.phase = match duration >= JUST_PASSED {
            true => Phase::Ahead(duration.as_millis().try_into().unwrap_or(u16::MAX)),
            false => Phase::Near,
        };
        alarm
    }

    pub(super) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(super) fn is_elapsed(&self) -> bool {
        match self.binding.timers() {
            [] => matches!(self.phase, Phase::Elapsed),
            timers => timers.iter().any(Timer::is_elapsed),
        }
    }

    /// Changes what [`deadline`](Self::deadline) says, for a caller that will `reset` it before the next poll.
    pub(super) fn announce(&mut self, deadline: Instant) {
        self.deadline = deadline;
    }

    /// Sets a new deadline and arms it. A task that waits for the old one is woken at the new one, with no poll in
    /// between.
    pub(super) fn reset(&mut self, deadline: Instant) {
        self.trace_duration(deadline);
        if let Some(timer) = self.binding.timers().first() {
            waits::end(Kind::Timer, timer.fingerprint());
            if let Binding::Armed(timer) = &mut self.binding
                && timer.try_extend(deadline.into_std())
            {
                self.deadline = deadline;
                return;
            }
            // The old deadline has hardly passed if it is still armed, so this spares a look at the clock.
            let firing = with_slack(firing_time(deadline), deadline - self.deadline);
            let timers = self.binding.timers_mut().iter_mut();
            if timers.fold(true, |all_moved, timer| timer.reset(firing) & all_moved) {
                self.deadline = deadline;
                return;
            }
        }
        let waker = self.disarm();
        (self.deadline, self.phase) = (deadline, Phase::Unchecked);
        // Without a runtime, that is left to the first poll.
        if let Binding::Unarmed(Some(_)) = self.binding {
            self.arm(waker.as_ref().unwrap_or(Waker::noop()));
        }
        match (waker, self.phase) {
            (Some(waker), Phase::Elapsed) => waker.wake(),
            (waker, _) => drop(waker),
        }
    }

    /// Waits for the deadline, and then charges the task's budget.
    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !budget::is_spent() {
            ready!(self.poll_uncharged(cx.waker()));
        }
        ready!(budget::charge(cx.waker()));
        self.disarm();
        if let Binding::Unarmed(Some(home)) =
            mem::replace(&mut self.binding, Binding::Unarmed(None))
        {
            self.binding = Binding::Finished(home, cx.waker().clone());
        }
        Poll::Ready(())
    }

    #[inline(always)]
    pub(super) fn poll_uncharged(&mut self, waker: &Waker) -> Poll<()> {
        let poll = self.poll_deadline(waker);
        self.traced.poll(|| poll)
    }

    #[inline(always)]
    fn trace_duration(&self, deadline: Instant) {
        if self.traced.resource().is_shown() {
            let millis = (deadline - Instant::now()).as_micros().div_ceil(1000);
            let duration = Attribute::Duration(millis.try_into().unwrap_or(u64::MAX));
            self.traced.resource().update(duration);
        }
    }

    fn poll_deadline(&mut self, waker: &Waker) -> Poll<()> {
        let state = match &mut self.binding {
            Binding::Unarmed(_) if matches!(self.phase, Phase::Elapsed) => return Poll::Ready(()),
            Binding::Finished(..) => return Poll::Ready(()),
            Binding::Unarmed(_) => None,
            Binding::Armed(timer) => Some(timer.poll(waker)),
            Binding::ArmedTwice(timers) => (timers.iter_mut().map(|timer| timer.poll(waker)))
                .find(|state| *state != TimerState::Armed)
                .or(Some(TimerState::Armed)),
        };
        match state {
            Some(TimerState::Armed) => {}
            Some(TimerState::Elapsed) => {
                self.disarm();
                self.phase = Phase::Elapsed;
            }
            Some(TimerState::ShutDown) => {
                self.disarm();
                self.phase = Phase::Unchecked;
                self.arm(waker);
            }
            None => self.arm(waker),
        }
        let Some(timer) = self.binding.timers().first() else {
            return Poll::Ready(());
        };
        // A timer that `reset` has armed has no note yet.
        let was_noted = matches!(
            mem::replace(&mut self.phase, Phase::Awaited),
            Phase::Awaited
        );
        let age = if was_noted && state == Some(TimerState::Armed) {
            Age::Continued
        } else {
            Age::New
        };
        if waits::note(Kind::Timer, self.site, timer.fingerprint(), age, waker) {
            waits::expect_timer((self.deadline - Instant::now()).as_millis());
        }
        Poll::Pending
    }

    /// Arms it, or finds that it has elapsed.
    fn arm(&mut self, waker: &Waker) {
        let Binding::Unarmed(home) = mem::replace(&mut self.binding, Binding::Unarmed(None)) else {
            unreachable!("it is armed only once");
        };
        let (shard, visited) = match home {
            Some(home) => choose_shards(home),
            None => (with_driver(shard_of), None),
        };
        let mut armed = self.arm_in(shard, waker.clone());
        let mut visited = visited.into_iter();
        for fallback in [with_driver as fn(_) -> _, with_default_driver] {
            if let Err(NotArmed {
                state: TimerState::ShutDown,
                waker,
                ..
            }) = armed
            {
                visited.next();
                self.refuse_to_hold_up_shutdown();
                armed = self.arm_in(fallback(shard_of), waker);
            }
        }
        self.binding = match armed {
            Ok(timer) => match visited
                .next()
                .map(|shard| self.arm_in(shard, waker.clone()))
            {
                Some(Ok(second)) => Binding::ArmedTwice(Box::new([timer, second])),
                _ => Binding::Armed(timer),
            },
            Err(NotArmed { shard, .. }) => {
                self.phase = Phase::Elapsed;
                Binding::Unarmed(Some(shard))
            }
        };
    }

    /// A blocking job that loops on a timer would keep its runtime's drop waiting for ever. On Tokio a panic ends it.
    #[cold]
    fn refuse_to_hold_up_shutdown(&self) {
        let waited =
            filch_scheduler::context::with_current(|runtime| runtime?.shutdown_has_waited());
        let left = self.deadline - Instant::now();
        assert!(
            waited.is_none_or(|waited| waited.saturating_add(left) <= LAST_TIMERS),
            "this blocking job's runtime is shutting down, and will not wait for its timer"
        );
    }

    #[inline]
    fn arm_in(&self, shard: TimerShard, waker: Waker) -> Result<Timer, NotArmed> {
        let deadline = firing_time(self.deadline);
        let firing = match self.phase {
            Phase::Ahead(millis) => with_slack(deadline, Duration::from_millis(millis.into())),
            _ if shard.clock_is_paused() => deadline.into_std().into(),
            phase => {
                let now = Instant::from_std(shard.now());
                let is_long_past = now - deadline >= JUST_PASSED && !matches!(phase, Phase::Near);
                // A waker with no data is that of a single poll, such as `now_or_never`, which has no next turn.
                if is_long_past || (now >= deadline && waker.data().is_null()) {
                    let state = TimerState::Elapsed;
                    return Err(NotArmed {
                        state,
                        shard,
                        waker,
                    });
                }
                return arm_for_a_later_turn(shard, deadline, now, waker);
            }
        };
        shard.arm(firing, waker)
    }

    /// Returns the waker that it kept when it finished.
    #[inline]
    fn disarm(&mut self) -> Option<Waker> {
        self.withdraw_note();
        let (home, waker) = match mem::replace(&mut self.binding, Binding::Unarmed(None)) {
            Binding::Unarmed(home) => (home, None),
            Binding::Finished(home, waker) => (Some(home), Some(waker)),
            Binding::Armed(timer) => (Some(timer.into_shard()), None),
            Binding::ArmedTwice(timers) => {
                ((*timers).into_iter().next().map(Timer::into_shard), None)
            }
        };
        self.binding = Binding::Unarmed(home);
        waker
    }

    #[inline]
    fn withdraw_note(&self) {
        if let Some(timer) = self.binding.timers().first() {
            waits::withdraw(Kind::Timer, None, timer.fingerprint());
        }
    }
}

impl Binding {
    #[inline]
    fn timers(&self) -> &[Timer] {
        match self {
            Binding::Unarmed(_) | Binding::Finished(..) => &[],
            Binding::Armed(timer) => std::slice::from_ref(timer),
            Binding::ArmedTwice(timers) => &**timers,
        }
    }

    #[inline]
    fn timers_mut(&mut self) -> &mut [Timer] {
        match self {
            Binding::Unarmed(_) | Binding::Finished(..) => &mut [],
            Binding::Armed(timer) => std::slice::from_mut(timer),
            Binding::ArmedTwice(timers) => &mut **timers,
        }
    }
}

/// Arms a timer even if its deadline has passed. Another worker's turn can move the shard beyond `now` meanwhile.
#[inline]
fn arm_for_a_later_turn(
    mut shard: TimerShard,
    deadline: Instant,
    mut now: Instant,
    mut waker: Waker,
) -> Result<Timer, NotArmed> {
    loop {
        match shard.arm(with_slack(deadline.max(now), deadline - now), waker) {
            Err(refused) if refused.state == TimerState::Elapsed => {
                (shard, waker) = (refused.shard, refused.waker);
                // A coarse clock may still show the time of that turn.
                now = Instant::from_std(shard.now()) + Duration::from_nanos(1);
            }
            armed => return armed,
        }
    }
}

#[inline]
fn shard_of(driver: &Driver, index: usize) -> TimerShard {
    driver.timer_shard(index).clone()
}

/// The shard in which to arm a timer whose runtime has the shard `home`, and one of the current runtime's if that is
/// another whose clock shows the same time.
#[inline]
fn choose_shards(home: TimerShard) -> (TimerShard, Option<TimerShard>) {
    let other = try_with_driver(|driver, index| {
        Some(driver.timer_shard(index))
            .filter(|current| !current.is(&home))
            .cloned()
    });
    // On a thread with no runtime, the default one steps in for a runtime that may be idle.
    let other = other.unwrap_or_else(|| {
        (!home.is_attended() && !home.clock_is_altered()).then(|| with_default_driver(shard_of))
    });
    match other {
        Some(current) if current.shares_driver_with(&home) => (current, None),
        Some(current) if !current.clock_is_altered() && !home.clock_is_altered() => {
            (home, Some(current))
        }
        _ => (home, None),
    }
}

/// A simulation may put a timer off by a time that its seed decides.
#[inline]
fn firing_time(deadline: Instant) -> Instant {
    #[cfg(feature = "sim")]
    if is_simulated() {
        return filch_sim::firing_time(deadline.into_std()).into();
    }
    deadline
}

impl Drop for Alarm {
    #[inline]
    fn drop(&mut self) {
        self.withdraw_note();
    }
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
