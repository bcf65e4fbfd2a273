//! The handles to a shard of timers, and to one of its timers.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;
use std::{fmt, mem};

use super::paged_slab::Key;
use super::shard::{OpenWheel, Shard};
use super::{Deadline, Nanos};

/// Where a timer can be armed. Threads that use different shards do not contend.
#[derive(Clone)]
pub struct TimerShard(pub(super) Arc<Shard>);

/// Why a timer was not armed, and what the attempt was given.
#[derive(Debug)]
pub struct NotArmed {
    /// It is not `Armed`.
    pub state: TimerState,
    /// The shard that was tried.
    pub shard: TimerShard,
    /// It has not been woken.
    pub waker: Waker,
}

impl TimerShard {
    /// Arms a timer that hands `waker` to the first turn at or after `deadline`. It does not read the system's clock.
    #[inline]
    pub fn arm(self, deadline: Deadline, waker: Waker) -> Result<Timer, NotArmed> {
        match self.0.insert(deadline, |_| Some(waker)) {
            Ok((deadline, key)) => Ok(Timer {
                shard: Some(self),
                deadline,
                key,
                has_key: true,
            }),
            Err((state, waker)) => Err(NotArmed {
                state,
                shard: self,
                waker: waker.expect("it was given one"),
            }),
        }
    }

    /// The time by its driver's clock.
    #[inline]
    pub fn now(&self) -> Instant {
        self.0.common.clock.instant()
    }

    /// Whether that clock may differ from the system's.
    #[inline]
    pub fn clock_is_altered(&self) -> bool {
        self.0.common.clock.is_altered()
    }

    /// Whether that clock stands still.
    #[inline]
    pub fn clock_is_paused(&self) -> bool {
        self.0.common.clock.paused_at().is_some()
    }

    /// Whether its driver has workers, which turn it for as long as it lives.
    #[inline]
    pub fn is_attended(&self) -> bool {
        self.0.common.has_workers
    }

    /// Whether both are the same shard.
    #[inline]
    pub fn is(&self, other: &TimerShard) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether both are shards of one driver.
    #[inline]
    pub fn shares_driver_with(&self, other: &TimerShard) -> bool {
        Arc::ptr_eq(&self.0.common.clock, &other.0.common.clock)
    }
}

/// An armed timer. Dropping it cancels it.
pub struct Timer {
    /// `None` only on the way to being dropped.
    shard: Option<TimerShard>,
    deadline: Nanos,
    key: Key,
    /// False after a reset that failed.
    has_key: bool,
}

/// What has become of a timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerState {
    /// It waits for its deadline.
    Armed,
    /// Its deadline has passed.
    Elapsed,
    /// Its driver has shut down, so it will not fire.
    ShutDown,
}

impl Timer {
    /// Returns the timer's state. If it is still armed, it will hand over `waker`.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> TimerState {
        if self.is_elapsed() {
            return TimerState::Elapsed;
        }
        let (wheel, key) = (&self.shard().wheel, self.key);
        match wheel.lock().holding(self.deadline) {
            Ok(wheel) => {
                if wheel.value_mut(key).will_wake(waker) {
                    return TimerState::Armed;
                }
            }
            Err(state) => return state,
        }
        // Cloned before the lock is taken, and dropped after it is released.
        let mut waker = waker.clone();
        let mut open = wheel.lock();
        match open.holding(self.deadline) {
            Ok(wheel) => mem::swap(wheel.value_mut(key), &mut waker),
            Err(state) => return state,
        }
        TimerState::Armed
    }

    /// A number that stays the same when the timer is moved, and that others are unlikely to have.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let shard = std::ptr::from_ref(self.shard()).addr() as u64;
        self.deadline ^ shard.rotate_left(16) ^ u64::from(self.key).reverse_bits()
    }

    /// Whether the timer has fired, or a paused clock has been seen past it.
    #[inline]
    pub fn is_elapsed(&self) -> bool {
        !self.has_key || self.shard().has_passed(self.deadline)
    }

    /// Moves the timer to a new deadline, keeping its waker. Returns false if it counts as elapsed instead: the waker
    /// has then been handed to a turn, or is woken here.
    #[inline]
    pub fn reset(&mut self, deadline: impl Into<Deadline>) -> bool {
        let moved = (self.shard()).insert(deadline.into(), |wheel| self.remove(wheel));
        self.has_key = moved.is_ok();
        match moved {
            Ok(place) => (self.deadline, self.key) = place,
            Err((_, waker)) => waker.into_iter().for_each(Waker::wake),
        }
        self.has_key
    }

    /// The quick way to [`reset`](Self::reset) it to a slightly later deadline, as an idle time-out is at each
    /// message. Returns false if that does not do. A paused clock fires equal deadlines in the order of their
    /// setting, so there it never does.
    #[inline]
    pub fn try_extend(&mut self, deadline: Instant) -> bool {
        let shard = self.shard();
        let deadline = shard.common.clock.to_nanos(deadline);
        let is_extended = self.has_key
            && shard.common.clock.paused_at().is_none()
            && (shard.wheel.lock().holding(self.deadline))
                .is_ok_and(|wheel| wheel.try_extend(self.key, deadline));
        if is_extended {
            self.deadline = deadline;
        }
        is_extended
    }

    /// Cancels the timer, and returns where it was armed.
    #[inline]
    pub fn into_shard(mut self) -> TimerShard {
        self.cancel().expect("only this and the drop take it")
    }

    #[inline]
    fn cancel(&mut self) -> Option<TimerShard> {
        let shard = self.shard.take()?;
        if !shard.0.has_fired(self.deadline) {
            let waker = self.remove(&mut shard.0.wheel.lock());
            drop(waker);
        }
        Some(shard)
    }

    #[inline]
    fn remove(&self, wheel: &mut OpenWheel) -> Option<Waker> {
        let wheel = wheel.holding(self.deadline).ok().filter(|_| self.has_key)?;
        Some(wheel.remove(self.key))
    }

    #[inline]
    fn shard(&self) -> &Shard {
        &self.shard.as_ref().expect("it is not being dropped").0
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").finish_non_exhaustive()
    }
}

impl fmt::Debug for TimerShard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerShard").finish_non_exhaustive()
    }
}
